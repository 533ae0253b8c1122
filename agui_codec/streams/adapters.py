# cython: binding=True
"""Adapters from an iterable, sync or async, of chunks or events.

Each closes its source when the loop over it ends, however it ends.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, Protocol, TypedDict, TypeVar

from agui_codec._base.closing import closers
from agui_codec._base.warning import OnWarning
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import InvalidEventError
from agui_codec.framing.incremental import Failed, Incremental
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.streams.async_pump import AsyncPump
from agui_codec.streams.checking import checker_for
from agui_codec.streams.pump import Pump
from agui_codec.streams.reader import EventReader

if TYPE_CHECKING:
    from typing_extensions import Buffer, Unpack

    from agui_codec.events import Event

T_co = TypeVar("T_co", covariant=True)


class DecoderOptions(TypedDict, total=False):
    max_frame_size: int
    on_warning: OnWarning | None
    keep_raw: bool


class CheckerOptions(TypedDict, total=False):
    middleware: Iterable[Middleware]
    on_warning: OnWarning | None


class ReaderOptions(DecoderOptions, total=False):
    middleware: Iterable[Middleware]


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    def close(self) -> None:
        """Stop reading, and close the source."""


def decode_events(
    chunks: Iterable[Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[DecoderOptions],
) -> ClosingIterator[Event | InvalidEventError]:
    """The events of a response body, exactly as they were sent."""
    return _pump(chunks, EventDecoder, content_type, options)


def adecode_events(
    chunks: AsyncIterable[Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[DecoderOptions],
) -> AsyncGenerator[Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    return _async_pump(chunks, EventDecoder, content_type, options)


def read_events(
    chunks: Iterable[Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[ReaderOptions],
) -> ClosingIterator[Event]:
    """The events of a response body, through the whole pipeline."""
    return _pump(chunks, EventReader, content_type, options)


def aread_events(
    chunks: AsyncIterable[Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    **options: Unpack[ReaderOptions],
) -> AsyncGenerator[Event, None]:
    """`read_events` for an async source."""
    return _async_pump(chunks, EventReader, content_type, options)


def check_events(
    events: Iterable[object], **options: Unpack[CheckerOptions]
) -> ClosingIterator[Event]:
    """Events as sent, from any carrier, through the whole pipeline."""
    return _pump(events, checker_for, events, options)


def acheck_events(
    events: AsyncIterable[object], **options: Unpack[CheckerOptions]
) -> AsyncGenerator[Event, None]:
    """`check_events` for an async source."""
    return _async_pump(events, checker_for, events, options)


def _pump(source: Any, build: Callable[..., Incremental], subject: object, options: Any) -> Pump:
    try:
        driven = build(subject, **options)
    except Exception:
        for close in closers("close", source, source):
            close()
        raise
    return Pump(source, driven)


def _async_pump(
    source: Any, build: Callable[..., Incremental], subject: object, options: Any
) -> AsyncGenerator[Any, None]:
    try:
        driven = build(subject, **options)
    except Exception as error:
        # Raised by the first step, since closing the source has to be awaited.
        driven = Failed(error)
    pump: Any = AsyncPump(source, driven)
    return pump
