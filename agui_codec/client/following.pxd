cimport cython

from agui_codec._base.exclusive cimport Exclusive
from agui_codec.codec.event_decoder cimport EventDecoder
from agui_codec.conversation.folding cimport Folder
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.schema cimport event_kinds as kinds
from agui_codec.schema.view cimport EventView
from agui_codec.streams.checker cimport EventChecker


@cython.final
cdef class Gate(Exclusive):
    cdef public bint is_closed

    cdef inline bint enter(self) except -1
    cdef inline int leave(self) except -1


cdef class Follower(EventChecker):
    cdef Folder _folder
    cdef Gate _gate
    cdef object _report

    @cython.locals(view=EventView, is_plain=bint)
    cdef _produce(self)
    cdef int _fold(self, event) except -1


@cython.final
cdef class Steps(Exclusive):
    cdef object _connection, _events, _on_closed
    cdef bint _is_closed

    cdef _step(self)
    cdef _disconnect(self)
