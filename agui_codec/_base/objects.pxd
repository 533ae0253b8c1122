cimport cython

cdef int _DEEPEST_COPY

cpdef copied(value)


@cython.locals(members=dict)
cdef _copied(value, int levels)
