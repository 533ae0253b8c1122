# cython: binding=True
"""The functions that read a whole source, sync or async, and the iterators that they return.

Each function makes a decoder, a reader or a checker, none of which does I/O, and wraps it in an
iterator that pulls from the source only when the caller asks for an event. The iterator closes its
source when the loop over it ends, however it ends. It is a class and not a generator, since a
generator that is closed before its first step would leave the source open.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Iterator
from typing import Any, Protocol, TypedDict, TypeVar

from agui_codec._base import hints
from agui_codec._base.exclusive import Exclusive
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning
from agui_codec.errors import InvalidEventError
from agui_codec.pipeline import reader as readers
from agui_codec.pipeline.async_iterator import AsyncEventIterator, closers
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import EventChecker
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.incremental import Incremental, already_running
from agui_codec.wire.media import SSE_MEDIA_TYPE

T_co = TypeVar("T_co", covariant=True)
_NOTHING: Iterator[object] = iter(())


class DecoderOptions(TypedDict, total=False):
    """The options that a transport passes on to its decoder.

    Attributes:
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.
    """

    max_frame_size: int
    on_warning: OnWarning | None
    keep_raw: bool


class ClosingIterator(Iterator[T_co], Protocol[T_co]):
    """An iterator that can be closed, such as the one that `read_events` returns."""

    def close(self) -> None:
        """Stops reading, and closes the source."""


def decode_events(
    chunks: Iterable[hints.Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[hints.Event | InvalidEventError]:
    """Returns an iterator over the events of a response body as they were sent, with no checks.

    This is for proxies and debugging, and most programs want `read_events`. On SSE, an event is
    what `json.loads` would give, with its unknown types and fields. A payload that is no event does
    not end the stream: an `InvalidEventError` is yielded in its place. Keep-alives are skipped.

    Args:
        chunks: The body, whole or in pieces of any size. It is closed when the loop ends.
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Returns:
        An iterator that can be closed. It raises `DecodeError` for bytes that are not of the wire,
        `FrameTooLargeError`, and `TruncatedRunError` if the body ends inside a frame.

    Raises:
        DecodeError: `content_type` is not that of an event stream.
        ConfigError: `max_frame_size` is not a positive integer.
    """
    return drive(
        chunks, lambda: readers.new_decoder(content_type, max_frame_size, on_warning, keep_raw)
    )


def read_events(
    chunks: Iterable[hints.Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    types: Iterable[str] | None = None,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[hints.Event]:
    """Returns an iterator over the events of a response body, checked by the whole pipeline.

    Each event is a new dict with the protocol's camelCase keys. Chunk events are expanded, and each
    delta holds whole characters. A body may hold several runs, and RUN_ERROR is an ordinary event.

    Args:
        chunks: The body, whole or in pieces of any size. Pass bytes and never lines, since
            `iter_lines()` splits at characters that agents send. The source is closed when the
            loop ends, however that ends.
        content_type: The response's `Content-Type`. Letter case, parameters and repeats are
            ignored. A header that is None, empty or generic (`text/plain`, `*/*` or an octet
            stream) means SSE.
        types: The event types to give. The others are still checked, but mostly not built, which
            is faster. With `middleware`, this chooses among its results. By default it gives all.
        middleware: Functions that change, drop or add events before they are checked. Each takes
            an event as it was sent, and returns an event or an iterable of events.
        max_frame_size: The most bytes that one frame's payload may have. A chunk may be larger.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields without building them. A dropped
            event still counts in an error's `index`, but its fields and its place are not checked.
            Dropped JSON must still be valid, while dropped protobuf bytes are not read at all.

    Returns:
        An iterator that can be closed. It gives every event before a fault, and then raises
        `ProtocolError` for an event that is malformed or out of order, `InvalidEventError` for a
        payload that is no event, `DecodeError` for bytes that are not of the wire, or
        `TruncatedRunError` if the body ends before its run does.

    Raises:
        DecodeError: `content_type` names both wires, or only another type, such as `text/html`.
        ConfigError: `types` has an unknown name or a `*_CHUNK` type, or `max_frame_size` is not a
            positive integer.
    """
    # This spells `drive` out, since the closure would add 2% to the time of a short run.
    try:
        reader = readers.new_reader(
            content_type, types, middleware, max_frame_size, on_warning, keep_raw
        )
        return _new_iterator(chunks, reader)
    except Exception:
        _close(chunks)
        raise


def check_events(
    events: Iterable[object],
    *,
    middleware: Iterable[Middleware] = (),
    on_warning: OnWarning | None = None,
) -> ClosingIterator[hints.Event]:
    """Returns an iterator that checks events which are already decoded, as `read_events` would.

    Args:
        events: Dicts or official models, from a WebSocket, a queue or a database. They are never
            changed. The source is closed when the loop ends.
        middleware: Functions that change, drop or add events before they are checked.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Returns:
        An iterator of dicts that can be closed. It gives every event before a fault, and then
        raises `ProtocolError`, or `TruncatedRunError` if the source ends before its run does.
    """
    return drive(events, lambda: _checker_for(events, middleware, on_warning))


def adecode_events(
    chunks: AsyncIterable[hints.Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> AsyncGenerator[hints.Event | InvalidEventError, None]:
    """Does what `decode_events` does, for an async source.

    Args:
        chunks: The body, in pieces of any size. It is closed as by `aread_events`.
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Returns:
        An async iterator. It raises what `decode_events` and its iterator raise.
    """
    return adrive(
        chunks, lambda: readers.new_decoder(content_type, max_frame_size, on_warning, keep_raw)
    )


def aread_events(
    chunks: AsyncIterable[hints.Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    types: Iterable[str] | None = None,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> AsyncGenerator[hints.Event, None]:
    """Does what `read_events` does, for an async source.

    Args:
        chunks: The body, in pieces of any size. It is closed when the loop ends. After a `break`,
            the event loop closes it a moment later, and `contextlib.aclosing` does so at once.
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        types: The event types to give. Every event is still checked. By default it gives all.
        middleware: Plain functions that change, drop or add events before they are checked.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Returns:
        An async iterator. It raises what `read_events` and its iterator raise. An unusable option
        is raised by its first step, since closing the source has to be awaited.
    """
    return adrive(
        chunks,
        lambda: readers.new_reader(
            content_type, types, middleware, max_frame_size, on_warning, keep_raw
        ),
    )


def acheck_events(
    events: AsyncIterable[object],
    *,
    middleware: Iterable[Middleware] = (),
    on_warning: OnWarning | None = None,
) -> AsyncGenerator[hints.Event, None]:
    """Does what `check_events` does, for an async source.

    Args:
        events: Dicts or official models. The source is closed as by `aread_events`.
        middleware: Plain functions that change, drop or add events before they are checked.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Returns:
        An async iterator of dicts. It raises what the iterator of `check_events` raises.
    """
    return adrive(events, lambda: _checker_for(events, middleware, on_warning))


class EventIterator(Exclusive):
    """Feeds a source to a decoder, a reader or a checker, and gives what comes out.

    It closes the source when it ends, fails, is closed or is dropped. It is the only user of the
    object that it drives, so it skips that object's own guard against a second caller.
    """

    _is_closed: bool
    _driven: Incremental | None

    def __init__(self, source: Iterable[object], driven: Incremental) -> None:
        self._set_up(source, driven)

    def _set_up(self, source: Iterable[object], driven: Incremental) -> None:
        # `__del__` reads this even if the rest fails.
        self._driven = None
        self._start()
        self._is_closed = False
        # Iterating a whole body would give integers.
        is_whole_body = isinstance(source, (bytes, bytearray, memoryview))
        self._source = (source,) if is_whole_body else source
        self._pieces = iter(self._source)
        self._driven = driven

    def __iter__(self) -> EventIterator:
        return self

    def __next__(self) -> Any:
        if not self._try_to_claim():
            raise already_running()
        item = None
        try:
            item = self._read()
        finally:
            if item is None or self._is_closed:
                self._end()
            else:
                self._release()
        if item is None:
            raise StopIteration
        return item

    def close(self) -> None:
        """Stops reading, and closes the source."""
        # If it is running, in another thread or above a callback, that call does the closing.
        self._is_closed = True
        if self._try_to_claim():
            self._end()

    def __del__(self) -> None:
        if self._driven is not None:
            self.close()

    def _read(self) -> object:
        driven = self._driven
        if driven is None:
            return None
        item: object = driven._produce()
        while item is None and not driven._is_finished:
            try:
                piece = next(self._pieces, self)
            except Exception as error:
                piece = self
                driven._lose_source(error)
            if piece is self:
                driven._is_finished = True
            else:
                driven._accept(piece)
            item = driven._produce()
        return item

    def _end(self) -> None:
        try:
            if self._driven is not None:
                self._close_source()
        finally:
            self._release()

    def _close_source(self) -> None:
        is_in_memory = type(self._source) is list or type(self._source) is tuple
        methods = () if is_in_memory else closers("close", self._pieces, self._source)
        self._driven, self._pieces, self._source = None, _NOTHING, _NOTHING
        for close in methods:
            close()


def _new_iterator(source: Iterable[object], driven: Incremental) -> EventIterator:
    """Makes the iterator. In compiled code, this costs half as much as calling the class."""
    iterator = EventIterator.__new__(EventIterator)
    iterator._set_up(source, driven)
    return iterator


def decoder_behind(events: object) -> EventDecoder | None:
    """Returns the decoder of an iterator that `decode_events` or `adecode_events` returned."""
    driven: object = None
    if isinstance(events, EventIterator):
        iterator = events
        driven = iterator._driven
    elif isinstance(events, AsyncEventIterator):
        driven = events.driven
    return driven if type(driven) is EventDecoder else None


def _checker_for(
    events: object, middleware: Iterable[Middleware], on_warning: OnWarning | None
) -> EventChecker:
    return EventChecker(readers.new_pipeline(middleware, on_warning), decoder_behind(events))


def _close(source: object) -> None:
    for close in closers("close", source, source):
        close()


def drive(source: Iterable[object], build: Callable[[], Incremental]) -> ClosingIterator[Any]:
    """Returns an iterator over what `build` makes, and closes the source if that fails."""
    try:
        return _new_iterator(source, build())
    except Exception:
        _close(source)
        raise


def adrive(
    source: AsyncIterable[object], build: Callable[[], Incremental]
) -> AsyncGenerator[Any, None]:
    """Does what `drive` does, for an async source."""
    try:
        driven = build()
    except Exception as error:
        # The first step raises it, since closing the source has to be awaited.
        return AsyncEventIterator(source, error)
    return AsyncEventIterator(source, driven)
