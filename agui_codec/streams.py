"""Adapters from an iterable of chunks, sync or async, to events."""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Iterable
from typing import TYPE_CHECKING

from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.selected import EventDecoder

if TYPE_CHECKING:
    from typing_extensions import Buffer


def decode_events(
    chunks: "Iterable[Buffer] | bytes",
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
) -> Generator[Event | InvalidEventError, None, None]:
    """The events of a response body, as sent. Closes `chunks` when the loop ends."""
    return _drive(EventDecoder(content_type, max_frame_size=max_frame_size), chunks)


def adecode_events(
    chunks: "AsyncIterable[Buffer]",
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
) -> AsyncGenerator[Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    return _adrive(EventDecoder(content_type, max_frame_size=max_frame_size), chunks)


def _drive(
    decoder: EventDecoder, chunks: "Iterable[Buffer] | bytes"
) -> Generator[Event | InvalidEventError, None, None]:
    # Iterating a whole body would give integers.
    source = iter([chunks] if isinstance(chunks, bytes | bytearray | memoryview) else chunks)
    try:
        for chunk in source:
            decoder.push(chunk)
            yield from decoder
        yield from decoder.finish()
    finally:
        for owner in _distinct(source, chunks):
            if hasattr(owner, "close"):
                owner.close()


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
        for owner in _distinct(source, chunks):
            if hasattr(owner, "aclose"):
                await owner.aclose()


def _distinct(iterator: object, iterable: object) -> tuple[object, ...]:
    return (iterator,) if iterator is iterable else (iterator, iterable)
