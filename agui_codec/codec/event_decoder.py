"""`EventDecoder` and `decode_message`, Python engine."""

from collections.abc import Iterable, Iterator
from typing import Any

from agui_codec._base import hints
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.codec.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.codec.sse_events import read_payload
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.framing.buffers import owned_bytes
from agui_codec.framing.decoder import Decoder
from agui_codec.framing.length_prefix import PrefixFramer
from agui_codec.framing.sse import SseFramer
from agui_codec.schema.view import EventView
from agui_codec.wire.protobuf.message_reader import read_frame


class EventDecoder(Decoder[Event | InvalidEventError]):
    """Turns the chunks of a response body into events, exactly as they were sent."""

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        on_warning: OnWarning | None = None,
        keep_raw: bool = True,
    ) -> None:
        self._set_up(content_type, max_frame_size, on_warning, keep_raw)

    def _set_up(
        self,
        content_type: str | None,
        max_frame_size: int,
        on_warning: OnWarning | None,
        keep_raw: bool,
    ) -> None:
        super().__init__()
        self._is_sse = wire_of(content_type) == SSE_MEDIA_TYPE
        self._framer = SseFramer(max_frame_size) if self._is_sse else PrefixFramer(max_frame_size)
        self.on_warning = handler_or_log(on_warning)
        self._keep_raw = keep_raw
        # The latest item's place in the stream. Events that were dropped count too.
        self.event_index = -1
        # Where the native engine shows each clean event.
        self.view: EventView | None = None

    @property
    def frame_offset(self) -> int:
        """Where in the body the latest item's frame starts."""
        return self._framer.frame_offset

    @property
    def frame_size(self) -> int:
        """The bytes in the latest item's payload."""
        return self._framer.frame_size

    def _read(self, chunk: bytes) -> Iterator[Event | InvalidEventError]:
        return self._events(self._framer.read(chunk), ends_body=False)

    def _read_end(self) -> Iterator[Event | InvalidEventError]:
        return self._events(self._framer.read_end(), ends_body=True)

    def _events(
        self, payloads: Iterable[Any], ends_body: bool
    ) -> Iterator[Event | InvalidEventError]:
        for payload in payloads:
            offset = self._framer.frame_offset
            if self._is_sse:
                item = read_payload(payload, offset, self._keep_raw, ends_body)
            else:
                item = read_frame(payload, offset, self._keep_raw, self.on_warning)
            if item is not None:
                self.event_index += 1
                if item is not False:
                    yield item


def decode_message(data: hints.Buffer, *, on_warning: OnWarning | None = None) -> Event | None:
    """The event in one protobuf message, or None, with a warning, if its type is unknown."""
    return read_frame(owned_bytes(data), None, True, handler_or_log(on_warning)) or None
