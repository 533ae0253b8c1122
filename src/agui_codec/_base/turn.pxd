cimport cython


@cython.final
cdef class Turn:
    cdef bint is_taken

    cdef bint acquire(self, bint blocking) noexcept
    cdef void release(self) noexcept
