# cython: binding=True
"""Adapters from an iterable, sync or async, of chunks or events.

Each closes its source when the loop over it ends, however it ends.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from typing import Any, Protocol, TypedDict, TypeVar

from agui_codec._base import hints
from agui_codec._base.closing import closers
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.warning import OnWarning
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import InvalidEventError
from agui_codec.framing.incremental import Failed
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.streams import pump as pumps
from agui_codec.streams import reader as readers
from agui_codec.streams.async_pump import AsyncPump
from agui_codec.streams.checking import checker_for
from agui_codec.streams.reader import EventReader

T_co = TypeVar("T_co", covariant=True)


class DecoderOptions(TypedDict, total=False):
    max_frame_size: int
    on_warning: OnWarning | None
    keep_raw: bool


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    """What the sync adapters give."""

    def close(self) -> None:
        """Stop reading, and close the source."""


def decode_events(
    chunks: Iterable[hints.Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[hints.Event | InvalidEventError]:
    """The events of a response body, exactly as they were sent."""
    try:
        decoder = readers.new_decoder(content_type, max_frame_size, on_warning, keep_raw)
        return pumps.new_pump(chunks, decoder)
    except Exception:
        _close(chunks)
        raise


def read_events(
    chunks: Iterable[hints.Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[hints.Event]:
    """The events of a response body, through the whole pipeline."""
    try:
        reader = readers.new_reader(content_type, middleware, max_frame_size, on_warning, keep_raw)
        return pumps.new_pump(chunks, reader)
    except Exception:
        _close(chunks)
        raise


def check_events(
    events: Iterable[object],
    *,
    middleware: Iterable[Middleware] = (),
    on_warning: OnWarning | None = None,
) -> ClosingIterator[hints.Event]:
    """Events as sent, from any carrier, through the whole pipeline."""
    try:
        return pumps.new_pump(events, checker_for(events, middleware, on_warning))
    except Exception:
        _close(events)
        raise


def adecode_events(
    chunks: AsyncIterable[hints.Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> AsyncGenerator[hints.Event | InvalidEventError, None]:
    """`decode_events` for an async source."""
    options = {"max_frame_size": max_frame_size, "on_warning": on_warning, "keep_raw": keep_raw}
    return _async_pump(chunks, EventDecoder, content_type, **options)


def aread_events(
    chunks: AsyncIterable[hints.Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> AsyncGenerator[hints.Event, None]:
    """`read_events` for an async source."""
    options = {"max_frame_size": max_frame_size, "on_warning": on_warning, "keep_raw": keep_raw}
    return _async_pump(chunks, EventReader, content_type, middleware=middleware, **options)


def acheck_events(
    events: AsyncIterable[object],
    *,
    middleware: Iterable[Middleware] = (),
    on_warning: OnWarning | None = None,
) -> AsyncGenerator[hints.Event, None]:
    """`check_events` for an async source."""
    return _async_pump(events, checker_for, events, middleware, on_warning)


def _close(source: object) -> None:
    for close in closers("close", source, source):
        close()


def _async_pump(
    source: AsyncIterable[object],
    build: Callable[..., object],
    *arguments: object,
    **options: object,
) -> AsyncGenerator[Any, None]:
    try:
        driven = build(*arguments, **options)
    except Exception as error:
        # Raised by the first step, since closing the source has to be awaited.
        driven = Failed(error)
    return AsyncPump(source, driven)
