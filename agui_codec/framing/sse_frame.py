"""One frame of a `text/event-stream` body."""

from __future__ import annotations

from dataclasses import dataclass

from agui_codec._base import hints
from agui_codec._base.payload import require_event


@dataclass(frozen=True, slots=True)
class SseFrame:
    """`event` belongs to this frame alone. `id` and `retry` are the latest that the stream set."""

    data: str
    event: str | None = None
    id: str | None = None
    retry: int | None = None

    def to_event(self) -> hints.Event:
        """The AG-UI event in `data`. Raises `InvalidEventError` if it holds none."""
        return require_event(self.data)
