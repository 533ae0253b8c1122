cimport cython

cdef dict _OUTLINES


@cython.final
cdef class _Outline:
    cdef list objects, lists


@cython.locals(outline=_Outline)
cpdef check_size(event)


@cython.locals(count=Py_ssize_t, inner=_Outline)
cdef Py_ssize_t _items_in(members, _Outline outline) except -1
