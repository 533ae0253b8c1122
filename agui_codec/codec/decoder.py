"""`EventDecoder`, Python engine."""

from collections.abc import Iterable, Iterator

from agui_codec.codec.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.codec.sse_events import read_payload
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.framing.decoder import Decoder
from agui_codec.framing.sse import SseFramer
from agui_codec.limits import DEFAULT_MAX_FRAME_SIZE


class EventDecoder(Decoder[Event | InvalidEventError]):
    """Turns the chunks of a response body into events, exactly as they were sent."""

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    ) -> None:
        super().__init__()
        wire_of(content_type)
        self._framer = SseFramer(max_frame_size)

    def _read(self, chunk: bytes) -> Iterator[Event | InvalidEventError]:
        return self._events(self._framer.read(chunk), ends_body=False)

    def _read_end(self) -> Iterator[Event | InvalidEventError]:
        return self._events(self._framer.read_end(), ends_body=True)

    def _events(
        self, payloads: Iterable[str], ends_body: bool
    ) -> Iterator[Event | InvalidEventError]:
        for payload in payloads:
            item = read_payload(payload, self._framer.frame_offset, ends_body)
            if item is not None:
                yield item
