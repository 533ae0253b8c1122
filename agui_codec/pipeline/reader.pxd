cimport cython

from agui_codec._base cimport reporting
from agui_codec.pipeline.chunks cimport ChunkedItem
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.wire.incremental cimport Incremental


cdef class EventChecker(Incremental):
    cdef Pipeline _pipeline
    cdef EventDecoder _decoder

    cdef int _join(self, Pipeline pipeline, EventDecoder decoder) except -1
    cdef _accept(self, chunk)
    cdef _produce(self)


cdef class EventReader(EventDecoder):
    cdef bint _has_more
    cdef ChunkedItem _chunked
    cdef Pipeline _pipeline

    cdef int _set_up_reader(
        self, content_type, middleware, max_frame_size, on_warning, bint keep_raw
    ) except -1
    cpdef finish(self)
    cdef _produce(self)

    @cython.final
    @cython.locals(pipeline=Pipeline, item=ChunkedItem)
    cdef inline _check(self, sent)

    @cython.final
    cdef inline _take_checked(self)
    cdef _end_stream(self)


@cython.locals(reader=EventReader)
cdef EventReader new_reader(content_type, middleware, max_frame_size, on_warning, bint keep_raw)


@cython.locals(pipeline=Pipeline)
cdef Pipeline new_pipeline(middleware, on_warning)


@cython.locals(decoder=EventDecoder)
cdef EventDecoder new_decoder(content_type, max_frame_size, on_warning, bint keep_raw)
