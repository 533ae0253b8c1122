cimport cython

cdef object _ABSENT
cdef Py_ssize_t _FEW


@cython.locals(unread=list)
cpdef bint is_longer_than(value, Py_ssize_t size) except -1


@cython.final
cdef class _Differ:
    cdef readonly list operations
    cdef object _levels
    cdef dict _fingerprints_by_id, _fingerprints_by_content

    cpdef compare(self, old, new, str path)
    cdef _compare_objects(self, dict old, dict new, str path)


@cython.locals(
    old_start=Py_ssize_t, old_stop=Py_ssize_t, new_start=Py_ssize_t, new_stop=Py_ssize_t
)
cdef tuple _trimmed(list old, list new, was, now)
cdef bint _same(old, new) except -1
cdef bint _same_objects(dict old, dict new) except -1


@cython.locals(index=Py_ssize_t)
cdef bint _same_lists(list old, list new) except -1
