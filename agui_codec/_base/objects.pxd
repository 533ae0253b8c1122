cimport cython

cdef int _DEEPEST_COPY

cpdef copied(value)


@cython.locals(members=dict)
cdef copied_within(value, int levels)
