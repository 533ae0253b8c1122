cimport cython

cdef int _DEEPEST_COPY
cdef object _LARGEST_PLAIN_NUMBER, _ABSENT
cdef dict _VARIANT_DIGITS


@cython.locals(digits=str)
cpdef str new_id()
cpdef copied(value)


@cython.locals(members=dict)
cdef copied_within(value, int levels)
cpdef bint is_plain(value, int levels) except -1


@cython.locals(index=Py_ssize_t)
cdef bint are_equal(left, right, int levels) except -1


@cython.locals(members=dict)
cdef bint has_members(whole, part, int levels) except -1
cdef dict _as_exact_dict(members)
