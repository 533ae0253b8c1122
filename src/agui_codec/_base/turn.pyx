"""The part of `threading.Lock` that never waits, at the cost of a flag."""

cimport cython


@cython.final
cdef class Turn:
    cdef bint acquire(self, bint blocking) noexcept:
        cdef bint was_taken
        with cython.critical_section(self):
            was_taken, self.is_taken = self.is_taken, True
        return not was_taken

    cdef void release(self) noexcept:
        with cython.critical_section(self):
            self.is_taken = False
