"""`SseDecoder` and its frames, Python engine."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.payload import require_event
from agui_codec.events import Event
from agui_codec.framing.decoder import Decoder
from agui_codec.framing.sse import SseFramer


@dataclass(frozen=True, slots=True)
class SseFrame:
    """`event` belongs to this frame alone. `id` and `retry` are the latest that the stream set."""

    data: str
    event: str | None = None
    id: str | None = None
    retry: int | None = None

    def to_event(self) -> Event:
        """The AG-UI event in `data`. Raises `InvalidEventError` if it holds none."""
        return require_event(self.data)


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
