cimport cython


@cython.final
cdef class BracketScanner:
    cdef Py_ssize_t _length, _depth
    cdef bint _in_string, _is_escaped, _has_opened

    cdef bint is_unclosed(self, text) except -1
    cpdef bint is_in_string(self, text) except -1
    cdef bint is_whole(self, text) except -1

    @cython.locals(unread=str, character=Py_UCS4)
    cdef _read(self, text)
