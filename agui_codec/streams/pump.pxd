cimport cython

from agui_codec._base cimport closing
from agui_codec._base.exclusive cimport Exclusive
from agui_codec.framing.incremental cimport Incremental


@cython.final
cdef class Pump(Exclusive):
    cdef Incremental _driven
    cdef bint _is_closed, _has_ended
    cdef object _source, _pieces

    cpdef close(self)

    @cython.locals(driven=Incremental)
    cdef inline _read(self)
    cdef int _end(self) except -1
    cdef _close_source(self)
