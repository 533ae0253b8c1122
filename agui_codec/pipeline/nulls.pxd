cimport cython


@cython.final
cdef class ToleratedNulls:
    cdef object _warn
    cdef set _reported

    cdef _from_object(self, members, places, tuple path)
    cdef _from_list(self, items, places, tuple path)
