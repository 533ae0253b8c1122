"""Adapters from an iterable of chunks, sync or async, to events."""

from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator
from typing import TYPE_CHECKING, Protocol, TypedDict, TypeVar

from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.framing.pump import closers
from agui_codec.selected import EventDecoder, Pump
from agui_codec.warning import OnWarning

if TYPE_CHECKING:
    from typing_extensions import Buffer, Unpack

T_co = TypeVar("T_co", covariant=True)


class DecoderOptions(TypedDict, total=False):
    max_frame_size: int
    on_warning: OnWarning | None
    keep_raw: bool


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    def close(self) -> None:
        """Stop reading, and close the source."""


def decode_events(
    chunks: "Iterable[Buffer] | bytes",
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: "Unpack[DecoderOptions]",
) -> ClosingIterator[Event | InvalidEventError]:
    """The events of a response body, as sent. Closes `chunks` when the loop ends."""
    return Pump(EventDecoder(content_type, **options), chunks)


def adecode_events(
    chunks: "AsyncIterable[Buffer]",
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: "Unpack[DecoderOptions]",
) -> AsyncGenerator[Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    return _adrive(EventDecoder(content_type, **options), chunks)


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
