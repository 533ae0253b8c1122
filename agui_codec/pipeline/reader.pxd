cimport cython

from agui_codec._base cimport reporting
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.wire.incremental cimport Incremental


cdef class EventChecker(Incremental):
    cdef Pipeline _pipeline
    cdef EventDecoder _decoder

    cdef int _join(self, Pipeline pipeline, EventDecoder decoder) except -1
    cdef _accept(self, chunk)
    cdef _produce(self)


cdef class EventReader(EventChecker):
    cdef public object _on_decoded

    cdef int _set_up(
        self, content_type, middleware, max_frame_size, on_warning, bint keep_raw
    ) except -1
    cpdef finish(self)
    cdef _fail(self, error)
    cdef _accept(self, chunk)
    cdef _produce(self)


@cython.locals(reader=EventReader)
cdef EventReader new_reader(content_type, middleware, max_frame_size, on_warning, bint keep_raw)


@cython.locals(pipeline=Pipeline)
cdef Pipeline new_pipeline(middleware, on_warning)


@cython.locals(decoder=EventDecoder)
cdef EventDecoder new_decoder(content_type, max_frame_size, on_warning, bint keep_raw)
