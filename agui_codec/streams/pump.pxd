cimport cython

from agui_codec._base cimport closing
from agui_codec._base.exclusive cimport Exclusive
from agui_codec.framing.incremental cimport Incremental


@cython.final
cdef class Pump(Exclusive):
    cdef Incremental _driven
    cdef bint _is_closed, _has_ended
    cdef object _source, _pieces

    cdef int _set_up(self, source, Incremental driven) except -1
    cpdef close(self)

    @cython.locals(driven=Incremental)
    cdef inline _read(self)
    cdef int _end(self) except -1
    cdef _close_source(self)


@cython.locals(pump=Pump)
cdef Pump new_pump(source, Incremental driven)
