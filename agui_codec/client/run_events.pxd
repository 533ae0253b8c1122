cimport cython

from agui_codec._base.exclusive cimport Exclusive
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.conversation.reducer cimport Reducer
from agui_codec.pipeline.pipeline cimport Pipeline
from agui_codec.schema cimport event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView
from agui_codec.pipeline.reader cimport EventChecker


@cython.final
cdef class FoldLock(Exclusive):
    cdef public bint is_closed

    cdef inline bint enter(self) except -1
    cdef inline int leave(self) except -1


cdef class FoldingChecker(EventChecker):
    cdef Reducer _reducer
    cdef FoldLock _fold_lock
    cdef object _observe

    @cython.locals(view=EventView, is_plain=bint)
    cdef _produce(self)
    cdef int _fold(self, event) except -1


@cython.final
cdef class RunIterator(Exclusive):
    cdef object _connection, _events, _on_closed
    cdef bint _is_closed

    cdef _step(self)
    cdef _disconnect(self)
