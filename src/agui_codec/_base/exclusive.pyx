"""The base of objects that serve one caller at a time, on the native engine."""

cimport cython


cdef class Exclusive:
    """Refuses a second caller, such as another thread or a callback, and never makes it wait."""

    cdef int _start(self) except -1:
        # A second __init__ would free what a running call still points into.
        with cython.critical_section(self):
            if self._is_initialized:
                raise TypeError("__init__ was already called")
            self._is_initialized = True
        return 0
