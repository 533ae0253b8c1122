cimport cython

from agui_codec._base.exclusive cimport Exclusive


cdef class Incremental(Exclusive):
    cdef bint _is_finished
    cdef object _failure

    cpdef push(self, chunk)
    cpdef finish(self)

    @cython.locals(has_failed=bint)
    cpdef take(self)

    @cython.final
    cdef inline int _claim(self) except -1
    cdef int _start(self) except -1
    cdef _fail(self, error)
    cdef _lose_source(self, error)
    cdef _accept(self, chunk)
    cdef _produce(self)
