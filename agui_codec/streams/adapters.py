"""Adapters from an iterable of chunks, sync or async, to events.

Each closes its source when the loop over it ends, however it ends.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar

from agui_codec._base.closing import closers
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import CodecError, InvalidEventError
from agui_codec.pipeline.checked import Checker
from agui_codec.pipeline.middleware import Middleware
from agui_codec.pipeline.stages import Pipeline
from agui_codec.streams.pump import Pump

if TYPE_CHECKING:
    from typing_extensions import Buffer, Unpack

    from agui_codec.events import Event

T_co = TypeVar("T_co", covariant=True)
_Build = Callable[[], tuple[EventDecoder, Checker | None]]


class DecoderOptions(TypedDict, total=False):
    max_frame_size: int
    on_warning: OnWarning | None
    keep_raw: bool


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    def close(self) -> None:
        """Stop reading, and close the source."""


def decode_events(
    chunks: Iterable[Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[DecoderOptions],
) -> ClosingIterator[Event | InvalidEventError]:
    """The events of a response body, exactly as they were sent."""
    return _pump(chunks, lambda: (EventDecoder(content_type, **options), None))


def adecode_events(
    chunks: AsyncIterable[Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[DecoderOptions],
) -> AsyncGenerator[Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    return _pump_async(chunks, lambda: (EventDecoder(content_type, **options), None))


def read_events(
    chunks: Iterable[Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    middleware: Iterable[Middleware] = (),
    **options: Unpack[DecoderOptions],
) -> ClosingIterator[Event]:
    """The events of a response body, through the whole pipeline."""
    return _pump(chunks, lambda: _checking(content_type, middleware, options))


def aread_events(
    chunks: AsyncIterable[Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    middleware: Iterable[Middleware] = (),
    **options: Unpack[DecoderOptions],
) -> AsyncGenerator[Event, None]:
    """`read_events` for an async source."""
    return _pump_async(chunks, lambda: _checking(content_type, middleware, options))


def _checking(
    content_type: str | None, middleware: Iterable[Middleware], options: DecoderOptions
) -> tuple[EventDecoder, Checker]:
    # One handler, so that the stream has one bound on logged warnings.
    options["on_warning"] = on_warning = handler_or_log(options.get("on_warning"))
    pipeline = Pipeline(middleware=middleware, on_warning=on_warning)
    decoder = EventDecoder(content_type, **options)
    return decoder, Checker(decoder, pipeline)


def _pump(chunks: Iterable[Buffer] | bytes, build: _Build) -> Pump:
    try:
        decoder, checker = build()
    except CodecError:
        for close in closers("close", chunks, chunks):
            close()
        raise
    return Pump(chunks, decoder, checker)


async def _pump_async(chunks: AsyncIterable[Buffer], build: _Build) -> AsyncGenerator[Any, None]:
    """Not compiled: CPython's own async generators are faster than Cython's."""
    source = aiter(chunks)
    try:
        decoder, checker = build()
        push, take = decoder.push, (checker or decoder).take
        async for chunk in source:
            push(chunk)
            while (item := take()) is not None:
                yield item
        decoder.finish()
        while (item := take()) is not None:
            yield item
        if checker is not None:
            checker.finish()
    finally:
        for close in closers("aclose", source, chunks):
            await close()
