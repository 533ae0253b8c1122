# cython: nonecheck=True
"""`EventReader`, which joins a decoder to a pipeline: bytes go in, and checked events come out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from agui_codec._base import hints, reporting
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.errors import InvalidEventError
from agui_codec.pipeline.pipeline import Middleware, Pipeline
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.incremental import Incremental
from agui_codec.wire.media import SSE_MEDIA_TYPE


class EventChecker(Incremental):
    """Checks events that are pushed one at a time.

    If they come from `decoder`, it takes their indexes from there, because a decoder may drop
    events that still count. The two then also share their warning handlers.
    """

    def __init__(self, pipeline: Pipeline, decoder: EventDecoder | None) -> None:
        self._join(pipeline, decoder)

    def _join(self, pipeline: Pipeline, decoder: EventDecoder | None) -> None:
        self._start()
        self._pipeline = pipeline
        self._decoder = decoder
        if decoder is not None:
            decoder.view = pipeline.view
            if decoder.on_warning is not pipeline.output.on_warning:
                decoder.on_warning = reporting.both_handlers(
                    decoder.on_warning, pipeline.output.on_warning
                )

    def _accept(self, chunk: object) -> None:
        if self._decoder is None:
            self._pipeline._put(chunk, self._pipeline.output.index + 1)
        else:
            self._pipeline._put(chunk, self._decoder.event_index)

    def _produce(self) -> Any:
        event = self._pipeline._take()
        if event is None and self._is_finished:
            if self._decoder is not None:
                self._pipeline.output.index = self._decoder.event_index
            self._pipeline.finish()
        return event


class EventReader(EventChecker):
    """EventReader(content_type="text/event-stream", *, middleware=(), max_frame_size=8388608,
    keep_raw=True, on_warning=None)
--

    Turns the chunks of a response body into checked events, with no I/O.

    After `finish()`, iterating ends with `TruncatedRunError` unless a run has just ended.
    """  # fmt: skip

    _decoder: EventDecoder

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        middleware: Iterable[Middleware] = (),
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        keep_raw: bool = True,
        on_warning: reporting.OnWarning | None = None,
    ) -> None:
        self._set_up(content_type, middleware, max_frame_size, on_warning, keep_raw)

    def _set_up(
        self,
        content_type: str | None,
        middleware: Iterable[Middleware],
        max_frame_size: int,
        on_warning: reporting.OnWarning | None,
        keep_raw: bool,
    ) -> None:
        # The two share one handler, so that the stream has one bound on logged warnings.
        on_warning = reporting.handler_or_log(on_warning)
        self._join(
            new_pipeline(middleware, on_warning),
            new_decoder(content_type, max_frame_size, on_warning, keep_raw),
        )
        # The command line sets this to see each event as it was sent, before any check.
        self._on_decoded: Callable[[hints.Event | InvalidEventError], object] | None = None

    @property
    def frame_offset(self) -> int:
        """Where in the body the frame starts that the latest event, warning or error came from."""
        return self._decoder.frame_offset

    @property
    def frame_size(self) -> int:
        """The number of bytes in the payload of that same frame."""
        return self._decoder.frame_size

    def finish(self) -> Iterator[hints.Event]:
        """Marks the end of the body, and returns an iterator over the rest."""
        Incremental.finish(self)
        self._decoder._is_finished = True
        return self

    def __iter__(self) -> Iterator[hints.Event]:
        return self

    def _fail(self, error: BaseException | None) -> None:
        Incremental._fail(self, error)
        self._decoder._fail(error)

    def _accept(self, chunk: object) -> None:
        self._decoder._accept(chunk)

    def _produce(self) -> Any:
        event = self._pipeline._take() if self._pipeline.has_more else None
        while event is None:
            sent = self._decoder._produce()
            if sent is None:
                return EventChecker._produce(self) if self._is_finished else None
            if self._on_decoded is not None:
                self._on_decoded(sent)
            self._pipeline._put(sent, self._decoder.event_index)
            event = self._pipeline._take()
        return event


# Passing keyword arguments to the constructors would double the cost of setting up.


def new_reader(
    content_type: str | None,
    middleware: Iterable[Middleware],
    max_frame_size: int,
    on_warning: reporting.OnWarning | None,
    keep_raw: bool,
) -> EventReader:
    reader = EventReader.__new__(EventReader)
    reader._set_up(content_type, middleware, max_frame_size, on_warning, keep_raw)
    return reader


def new_pipeline(
    middleware: Iterable[Middleware], on_warning: reporting.OnWarning | None
) -> Pipeline:
    pipeline = Pipeline.__new__(Pipeline)
    pipeline._set_up(middleware, on_warning)
    return pipeline


def new_decoder(
    content_type: str | None,
    max_frame_size: int,
    on_warning: reporting.OnWarning | None,
    keep_raw: bool,
) -> EventDecoder:
    decoder = EventDecoder.__new__(EventDecoder)
    decoder._set_up(content_type, max_frame_size, on_warning, keep_raw)
    return decoder
