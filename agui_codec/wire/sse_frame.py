"""`SseFrame`, in a module of its own because `dataclasses` is slow to import."""

from __future__ import annotations

from dataclasses import dataclass

from agui_codec._base import hints
from agui_codec.errors import InvalidEventError
from agui_codec.wire.json_payload import parse_event


@dataclass(frozen=True, slots=True)
class SseFrame:
    """One frame of a `text/event-stream` body.

    `event` belongs to this frame alone. `id` and `retry` are the latest that the stream set.
    """

    data: str
    event: str | None = None
    id: str | None = None
    retry: int | None = None

    def to_event(self) -> hints.Event:
        """Returns the AG-UI event in `data`, or raises `InvalidEventError` if it holds none."""
        event = parse_event(self.data)
        if isinstance(event, InvalidEventError):
            raise event
        return event
