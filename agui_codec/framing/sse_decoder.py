"""`SseDecoder`, Python engine."""

from collections.abc import Iterable, Iterator

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.framing.decoder import Decoder
from agui_codec.framing.sse import SseFramer
from agui_codec.framing.sse_frame import SseFrame


class SseDecoder(Decoder[SseFrame]):
    """Turns the chunks of a `text/event-stream` body into `SseFrame`s."""

    def __init__(self, max_frame_size: int = DEFAULT_MAX_FRAME_SIZE) -> None:
        super().__init__()
        self._framer = SseFramer(max_frame_size, keeps_fields=True)

    def next_frame(self) -> SseFrame | None:
        """The next complete frame, or None if it has not arrived."""
        return self.take()

    def _read(self, chunk: bytes) -> Iterator[SseFrame]:
        return self._frames(self._framer.read(chunk))

    def _read_end(self) -> Iterator[SseFrame]:
        return self._frames(self._framer.read_end())

    def _frames(self, payloads: Iterable[str]) -> Iterator[SseFrame]:
        framer = self._framer
        return (SseFrame(data, framer.event, framer.id, framer.retry) for data in payloads)
