cimport cython

cdef Py_ssize_t _SHOWN_OF_A_NAME, _SHOWN_KEYS


cdef class BoundedWarnings:
    cdef object _show
    cdef Py_ssize_t _count
    cdef set _shown_fields


cdef class _LoggedWarnings(BoundedWarnings):
    pass


cpdef handler_or_log(on_warning)
cpdef label(name)
cdef bint is_log(on_warning) except -1


@cython.locals(log=_LoggedWarnings)
cdef bint is_full_log(on_warning) except -1


@cython.locals(text=str, step=str, count=Py_ssize_t)
cpdef str pointer(path)
