cimport cython

cdef dict _BY_KIND, _BY_EVENT_TYPE
cdef Outline _FLAT


@cython.final
cdef class Outline:
    cdef list objects, lists


cpdef Outline outline_of(members, kind)
