cimport cython


@cython.final
cdef class AsyncPump:
    cdef object __weakref__
    cdef readonly object driven
    cdef object _unclosed, _steps, _step
