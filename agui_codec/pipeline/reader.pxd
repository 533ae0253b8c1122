cimport cython
from libc.stdint cimport uint64_t

cimport agui_codec.schema.event_kinds as kinds
from agui_codec._base cimport reporting
from agui_codec.pipeline.chunks cimport ChunkedItem
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.wire.incremental cimport Incremental

cdef uint64_t _CHUNK_KINDS, _KINDS_THAT_ARE_READ


cdef class EventChecker(Incremental):
    cdef Pipeline _pipeline
    cdef EventDecoder _decoder

    cdef int _join(self, Pipeline pipeline, EventDecoder decoder) except -1
    cdef _lose_source(self, error)
    cdef _accept(self, chunk)
    cdef _produce(self)


cdef class EventReader(EventDecoder):
    cdef bint _has_more, _wants_continuations
    cdef uint64_t _unwanted_kinds, _watched_kinds
    cdef ChunkedItem _chunked
    cdef Pipeline _pipeline

    cdef int _set_up_reader(
        self, content_type, types, middleware, max_frame_size, on_warning, bint keep_raw
    ) except -1

    @cython.final
    cdef inline int _name_stages(self, Pipeline pipeline) except -1

    @cython.final
    cdef int _choose(self, uint64_t delivered_kinds, uint64_t built_kinds) except -1

    @cython.final
    @cython.locals(unwanted=uint64_t)
    cdef int _leave_out_unwanted(self) except -1
    cpdef push(self, chunk)
    cpdef finish(self)
    cdef _produce(self)

    @cython.final
    cdef _decode_rest(self)

    @cython.locals(pipeline=Pipeline)
    cdef _check(self, sent)

    @cython.final
    cdef inline _take_checked(self)
    cdef _end_stream(self)


@cython.locals(view=EventView, item=ChunkedItem, kind=int)
cdef ChunkedItem arm_continuations(Pipeline pipeline, EventDecoder decoder, uint64_t watched_kinds)


@cython.locals(view=EventView)
cdef bint _passed_plain_delta(Pipeline pipeline) except -1
cdef uint64_t watched_kinds_of(Pipeline pipeline) noexcept


@cython.locals(phase=int)
cdef uint64_t with_their_chunks(uint64_t chosen_kinds) noexcept


@cython.locals(reader=EventReader)
cpdef EventReader new_reader(
    content_type, types, middleware, max_frame_size, on_warning, bint keep_raw
)


@cython.locals(pipeline=Pipeline)
cdef Pipeline new_pipeline(middleware, on_warning)


@cython.locals(decoder=EventDecoder)
cdef EventDecoder new_decoder(content_type, max_frame_size, on_warning, bint keep_raw)
