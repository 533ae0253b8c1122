cimport cython

from agui_codec._base.exclusive cimport Exclusive
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.conversation.thread cimport ThreadState
from agui_codec.pipeline.pipeline cimport Pipeline
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.pipeline.reader cimport EventChecker


@cython.final
cdef class FoldLock(Exclusive):
    cdef public bint is_closed

    cdef inline bint enter(self) except -1
    cdef inline int leave(self) except -1


cdef class FoldingChecker(EventChecker):
    cdef ThreadState _thread
    cdef FoldLock _fold_lock
    cdef object _observe

    @cython.final
    cdef inline next_from(self, sent)

    @cython.locals(view=EventView)
    cdef _produce(self)

    @cython.locals(kind=int)
    cdef int _fold(self, event) except -1


@cython.final
cdef class RunIterator(Exclusive):
    cdef FoldingChecker _checker
    cdef object _connection, _sent, _on_closed
    cdef bint _is_closed

    cdef _step(self)
    cdef _let_go(self)
    cdef _disconnect(self)
