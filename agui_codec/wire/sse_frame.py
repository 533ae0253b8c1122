"""`SseFrame`, in a module of its own because `dataclasses` is slow to import."""

from __future__ import annotations

from dataclasses import dataclass

from agui_codec._base import hints
from agui_codec.errors import InvalidEventError
from agui_codec.wire.json_payload import parse_event


@dataclass(frozen=True, slots=True)
class SseFrame:
    """One frame of a `text/event-stream` body, as `SseDecoder` gives it. It is a frozen dataclass.

    Attributes:
        data: The values of the frame's `data` lines, joined by LF.
        event: The frame's own `event` field, or None if it has none.
        id: The latest `id` that the stream has set, in this frame or an earlier one, or None.
        retry: The latest `retry` that the stream has set, in milliseconds, or None.
    """

    data: str
    event: str | None = None
    id: str | None = None
    retry: int | None = None

    def to_event(self) -> hints.Event:
        """Parses `data` as an AG-UI event.

        Returns:
            The event as it was sent. It is not checked against the protocol.

        Raises:
            InvalidEventError: `data` is not a JSON object with a `type`.
        """
        event = parse_event(self.data)
        if isinstance(event, InvalidEventError):
            raise event
        return event
