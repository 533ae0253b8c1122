"""Adapters from an iterable of chunks, sync or async, to events."""

from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, TypeVar

from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.framing.pump import closers
from agui_codec.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.selected import EventDecoder, Pump

if TYPE_CHECKING:
    from typing_extensions import Buffer

T_co = TypeVar("T_co", covariant=True)


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    def close(self) -> None:
        """Stop reading, and close the source."""


def decode_events(
    chunks: "Iterable[Buffer] | bytes",
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
) -> ClosingIterator[Event | InvalidEventError]:
    """The events of a response body, as sent. Closes `chunks` when the loop ends."""
    return Pump(EventDecoder(content_type, max_frame_size=max_frame_size), chunks)


def adecode_events(
    chunks: "AsyncIterable[Buffer]",
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
) -> AsyncGenerator[Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    return _adrive(EventDecoder(content_type, max_frame_size=max_frame_size), chunks)


async def _adrive(
    decoder: EventDecoder, chunks: "AsyncIterable[Buffer]"
) -> AsyncGenerator[Event | InvalidEventError, None]:
    source = aiter(chunks)
    try:
        async for chunk in source:
            decoder.push(chunk)
            for event in decoder:
                yield event
        for event in decoder.finish():
            yield event
    finally:
        for close in closers("aclose", source, chunks):
            await close()
