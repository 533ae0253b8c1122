"""One dispatched Server-Sent Event, on either engine."""

from typing import NamedTuple

from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.payload import parse_event


class SseFrame(NamedTuple):
    """`event` belongs to this frame alone. `id` and `retry` are the latest that the stream set."""

    data: str
    event: str | None = None
    id: str | None = None
    retry: int | None = None

    def to_event(self) -> Event:
        """The AG-UI event in `data`. Raises `InvalidEventError` if it holds none."""
        event = parse_event(self.data)
        if isinstance(event, InvalidEventError):
            raise event
        return event
