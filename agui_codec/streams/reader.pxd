cimport cython

from agui_codec._base cimport warning
from agui_codec.codec.event_decoder cimport EventDecoder
from agui_codec.framing.incremental cimport Incremental
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.streams.checker cimport EventChecker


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
