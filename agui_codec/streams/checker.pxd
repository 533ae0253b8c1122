from agui_codec.codec.event_decoder cimport EventDecoder
from agui_codec.framing.incremental cimport Incremental
from agui_codec.pipeline.pipeline cimport Pipeline


cdef class EventChecker(Incremental):
    cdef Pipeline _pipeline
    cdef EventDecoder _decoder

    cdef int _join(self, Pipeline pipeline, EventDecoder decoder) except -1
    cdef _accept(self, chunk)
    cdef _produce(self)
