cimport cython


@cython.final
cdef class AsyncioHandoff:
    cdef public bint _asyncio_future_blocking
    cdef readonly tuple waiter
    cdef object _loop
