cimport cython


cdef class Exclusive:
    cdef object __weakref__
    cdef bint _is_initialized
    cdef bint _is_claimed

    cdef int _start(self) except -1

    @cython.final
    cdef inline bint _try_to_claim(self) except -1:
        cdef bint was_claimed
        if not self._is_initialized:
            raise TypeError("__init__ was not called")
        with cython.critical_section(self):
            was_claimed, self._is_claimed = self._is_claimed, True
        return not was_claimed

    @cython.final
    cdef inline void _release(self) noexcept:
        with cython.critical_section(self):
            self._is_claimed = False
