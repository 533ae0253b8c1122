cimport cython

from agui_codec._base.exclusive cimport Exclusive
cimport agui_codec.pipeline.reader as readers
from agui_codec.wire.incremental cimport Incremental


@cython.final
cdef class EventIterator(Exclusive):
    cdef Incremental _driven
    cdef bint _is_closed
    cdef object _source, _pieces

    cdef int _set_up(self, source, Incremental driven) except -1
    cpdef close(self)

    @cython.locals(driven=Incremental)
    cdef inline _read(self)
    cdef int _end(self) except -1
    cdef _close_source(self)


@cython.locals(iterator=EventIterator)
cdef EventIterator _new_iterator(source, Incremental driven)


@cython.locals(iterator=EventIterator)
cpdef decoder_behind(events)
