# cython: nonecheck=True
"""`EventReader`, which joins a decoder to a pipeline: bytes go in, and checked events come out.

Most of the cost of reading is in making dicts and in the checks. So the reader tells the native
decoder what it may spare, in two ways. The Python engine's decoder ignores both.

Most events are deltas that only add text to the item that came last. Such a *continuation* cannot
break a rule that the delta before it kept, so it skips the pipeline. After each event that does go
through the pipeline, `arm_continuations` tells the decoder which deltas would be continuations.
Relays and sessions call the same function.

With `types`, the pipeline queues only those kinds of event, and the decoder leaves the others
unbuilt. The checks then read such an event from the `EventView` alone. An event whose other fields
the checks need is built, but without its open JSON. A set of kinds is an integer with a bit for
each.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from agui_codec._base import hints, reporting
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.errors import CodecError, ConfigError
from agui_codec.pipeline.chunks import ChunkedItem
from agui_codec.pipeline.ordering import TYPES_THAT_ARE_READ
from agui_codec.pipeline.pipeline import Middleware, Pipeline
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import STREAMED
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.incremental import Incremental
from agui_codec.wire.media import SSE_MEDIA_TYPE

_CHUNK_KINDS = kinds.kinds_named([item.chunk for item in STREAMED])
_KINDS_THAT_ARE_READ = _CHUNK_KINDS | kinds.kinds_named(TYPES_THAT_ARE_READ)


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
                handlers = decoder.on_warning, pipeline.output.on_warning
                decoder.on_warning = reporting.both_handlers(*handlers)

    def _lose_source(self, error: Exception) -> None:
        self._pipeline.output.without_secrets(error)
        raise error

    def _accept(self, chunk: object) -> None:
        if self._decoder is None:
            self._pipeline._put(chunk, self._pipeline.output.index + 1)
        else:
            self._pipeline.skipped_keys = self._decoder._take_skipped_keys()
            self._pipeline._put(chunk, self._decoder.event_index)

    def _produce(self) -> Any:
        event = self._pipeline._take()
        if event is None and self._is_finished:
            if self._decoder is not None:
                self._pipeline.output.index = self._decoder.event_index
            self._pipeline.finish()
        return event


class EventReader(EventDecoder):
    """EventReader(content_type="text/event-stream", *, types=None, middleware=(),
    max_frame_size=8388608, keep_raw=True, on_warning=None)
--

    Turns the chunks of a response body into checked events, with no I/O.

    Call `push` with each chunk, and then iterate the reader for the events that are complete. At
    the end of the body, `finish` returns the rest. Iterating raises what the iterator of
    `read_events` raises, and a reader that has failed raises the same error from then on.

    Args:
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        types: The event types to give. Every event is still checked. By default it gives all.
        middleware: Functions that change, drop or add events before they are checked.
        max_frame_size: The most bytes that one frame's payload may have.
        keep_raw: False drops RAW events and `rawEvent` fields.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Raises:
        DecodeError: `content_type` is not that of an event stream.
        ConfigError: `types` has an unknown name or a `*_CHUNK` type, or `max_frame_size` is not a
            positive integer.
    """  # fmt: skip

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        types: Iterable[str] | None = None,
        middleware: Iterable[Middleware] = (),
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        keep_raw: bool = True,
        on_warning: reporting.OnWarning | None = None,
    ) -> None:
        self._set_up_reader(content_type, types, middleware, max_frame_size, on_warning, keep_raw)

    def _set_up_reader(
        self,
        content_type: str | None,
        types: Iterable[str] | None,
        middleware: Iterable[Middleware],
        max_frame_size: int,
        on_warning: reporting.OnWarning | None,
        keep_raw: bool,
    ) -> None:
        self._set_up(content_type, max_frame_size, on_warning, keep_raw)
        # The two share one handler, so that the stream has one bound on logged warnings.
        self._pipeline = new_pipeline(middleware, self.on_warning)
        self.view = self._pipeline.view
        self._name_stages(self._pipeline)
        # This says whether the pipeline may hold more. A delta then need not look at the pipeline.
        self._has_more = False
        # This is the item that a continuation belongs to, if that is a chunk.
        self._chunked: ChunkedItem | None = None
        self._wants_continuations = False
        self._unwanted_kinds = 0
        self._watched_kinds = watched_kinds_of(self._pipeline)
        if types is not None:
            wanted = _delivered_kinds(types)
            self._choose(wanted, wanted | self._watched_kinds)

    def _name_stages(self, pipeline: Pipeline) -> None:
        """Tells the decoder which objects to prefetch while it reads an event that needs them."""
        self._prefetch_for_checks(0, pipeline)
        self._prefetch_for_checks(1, pipeline.view)
        self._prefetch_for_checks(2, pipeline.output)
        self._prefetch_for_checks(3, pipeline._verifier)
        self._prefetch_for_checks(4, pipeline._verifier._flags)

    def _choose(self, delivered_kinds: int, built_kinds: int) -> None:
        """Sets the kinds of event that the caller gets, and those that the decoder must build."""
        self._pipeline.output.wanted_kinds = delivered_kinds
        self._unwanted_kinds = kinds.ALL_KINDS ^ with_their_chunks(built_kinds)
        self._leave_out_unwanted()

    def _leave_out_unwanted(self) -> None:
        # While half a character is held back, every event is looked at for the other half.
        unwanted = 0 if self._pipeline.output.holds_half_a_character() else self._unwanted_kinds
        self._leave_out(unwanted, unwanted & ~_KINDS_THAT_ARE_READ)

    def push(self, chunk: object) -> None:
        """Adds the next piece of the body.

        Args:
            chunk: Any bytes-like object, which may end anywhere. You may reuse its buffer.

        Raises:
            TypeError: The chunk is not bytes-like.
            RuntimeError: `finish` has been called, or another thread is using the reader.
        """
        # CPython calls a class's own compiled method faster than one that it inherits.
        Incremental.push(self, chunk)

    # These three methods narrow the types: only a decoder gives an error in an event's place.

    def finish(self) -> Iterator[hints.Event]:
        """Marks the end of the body.

        Returns:
            An iterator over the remaining events. It ends with `TruncatedRunError` unless the last
            event was RUN_FINISHED or RUN_ERROR.
        """
        Incremental.finish(self)
        return self

    def __iter__(self) -> Iterator[hints.Event]:
        return self

    def __next__(self) -> hints.Event:
        event: hints.Event | None = Incremental.take(self)
        if event is None:
            raise StopIteration
        return event

    def _produce(self) -> Any:
        event = self._take_checked() if self._has_more else None
        while event is None:
            sent: Any = self._decode_rest() if self._is_finished else EventDecoder._produce(self)
            if sent is None:
                return self._end_stream() if self._is_finished else None
            if not self._gave_continuation():
                event = self._check(sent)
            elif self._wants_continuations:
                return sent if self._chunked is None else self._chunked.delta_event(sent)
        return event

    def _decode_rest(self) -> object:
        """Decodes the end of the body. An error there may quote the body, so it is redacted."""
        try:
            return EventDecoder._produce(self)
        except CodecError as error:
            self._pipeline.output.without_secrets(error)
            raise

    def _pipeline_output(self) -> Any:
        """Returns the `PipelineOutput`, which can redact the owner's own warnings and errors."""
        return self._pipeline.output

    def _check(self, sent: object) -> object:
        """Checks one event, and returns the first result. Later deltas may be continuations."""
        pipeline = self._pipeline
        pipeline.skipped_keys = self._take_skipped_keys()
        pipeline._put(sent, self.event_index)
        self._chunked = arm_continuations(pipeline, self, self._watched_kinds)
        if pipeline.view.phase == kinds.DELTA:
            self._wants_continuations = pipeline.output.wanted_kinds >> pipeline.view.kind & 1 != 0
        if self._unwanted_kinds:
            self._leave_out_unwanted()
        return self._take_checked()

    def _take_checked(self) -> object:
        event = self._pipeline._take()
        self._has_more = self._pipeline.has_more
        return event

    def _end_stream(self) -> None:
        self._pipeline.output.index = self.event_index
        self._pipeline.finish()


def arm_continuations(
    pipeline: Pipeline, decoder: EventDecoder, watched_kinds: int
) -> ChunkedItem | None:
    """Tells the decoder which deltas may skip the pipeline, now that it has checked an event.

    If that event was a delta, further deltas of its item may, unless a stage holds part of it back
    or their kind is among the `watched_kinds` that a middleware must see. The decoder may also
    leave out unknown fields from now on, except in the watched kinds.

    Returns the item that is being streamed as chunks, if there is one.
    """
    view = pipeline.view
    item = None if pipeline._chunks is None else pipeline._chunks.latest
    kind = view.kind if item is None else item.kind
    if not _passed_plain_delta(pipeline) or watched_kinds >> kind & 1:
        decoder._expect_no_continuation()
    elif item is None:
        decoder._expect_continuations(kind, view.item_id, None, None)
    else:
        decoder._expect_continuations(kind, item.id, item.first_fixed, item.second_fixed)
    decoder._skip_fields(kinds.ALL_KINDS ^ watched_kinds, pipeline._quiet_keys())
    return item


def _passed_plain_delta(pipeline: Pipeline) -> bool:
    view = pipeline.view
    if view.phase != kinds.DELTA or view.event is None or view.subagent is not None:
        return False
    return pipeline._failure is None and not pipeline.output.holds_half_a_character()


def watched_kinds_of(pipeline: Pipeline) -> int:
    """Returns the kinds of event that a pipeline's own middleware sees: all of them, or none."""
    return kinds.ALL_KINDS if pipeline._middleware else 0


def with_their_chunks(chosen_kinds: int) -> int:
    """Adds the kinds of the chunks that may stand for a chosen start or delta."""
    # The kinds of an item's start and delta are numbered just below that of its chunk.
    for phase in (kinds.START, kinds.DELTA):
        chosen_kinds |= _CHUNK_KINDS & chosen_kinds << (kinds.CHUNK - phase)
    return chosen_kinds


def _delivered_kinds(types: Iterable[str]) -> int:
    wanted = kinds.kinds_named(types)
    if wanted & _CHUNK_KINDS:
        raise ConfigError(
            "types names a *_CHUNK event, but chunks are given as start, delta and end events"
        )
    return wanted


# Passing keyword arguments to the constructors would double the cost of setting up.


def new_reader(
    content_type: str | None,
    types: Iterable[str] | None,
    middleware: Iterable[Middleware],
    max_frame_size: int,
    on_warning: reporting.OnWarning | None,
    keep_raw: bool,
) -> EventReader:
    reader = EventReader.__new__(EventReader)
    reader._set_up_reader(content_type, types, middleware, max_frame_size, on_warning, keep_raw)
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
