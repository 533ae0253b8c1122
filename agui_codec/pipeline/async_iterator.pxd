cimport cython

from agui_codec.wire.incremental cimport Incremental


@cython.final
cdef class AsyncEventIterator:
    cdef object __weakref__
    cdef readonly Incremental driven
    cdef object _source, _failure, _unclosed, _next_piece, _guard
    cdef bint _is_running, _is_closed

    cdef inline int _claim(self) except -1
    cdef Incremental _begin(self)
