"""Objects that serve one caller at a time, native engine."""

cimport cython


cdef class Exclusive:
    """A second caller, another thread or a callback of the first, is refused and never waits."""

    cdef int _start(self) except -1:
        # A second __init__ would free what a running call still points into.
        with cython.critical_section(self):
            if self._is_initialized:
                raise TypeError("__init__ was already called")
            self._is_initialized = True
        return 0
