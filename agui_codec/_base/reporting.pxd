cdef class BoundedWarnings:
    cdef object _show
    cdef Py_ssize_t _count


cdef class _LoggedWarnings(BoundedWarnings):
    pass


cpdef handler_or_log(on_warning)
