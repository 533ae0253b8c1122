cimport cython


@cython.final
cdef class Slot:
    cdef readonly object name
    cdef object tag, key, type
    cdef tuple path, names
    cdef bint repeated, is_raw
    cdef int levels
    cdef Slots slots


@cython.final
cdef class Slots:
    cdef dict by_tag, defaults
    cdef object arm_key, nest
