cimport cython


@cython.final
cdef class RelayOutput:
    cdef bint is_sse, keeps_lines, _needs_blank_line, _owes_keep_alive
    cdef bytes _first, _source
    cdef Py_ssize_t _start, _end
    cdef object _joined, _silent_since, _warn
    cdef dict _fields

    cdef take(self)
    cdef int copy_frame(self, bytes chunk, Py_ssize_t start, Py_ssize_t end) except -1
    cdef int write_frame(self, bytes frame) except -1
    cdef int write_event(self, event) except -1
    cdef int write_as_sent(self, event) except -1

    @cython.locals(is_kept=bint)
    cdef int pass_line(self, bytes line) except -1
    cdef int drop_fields(self) except -1
    cdef int _end_block(self) except -1
    cdef int _write_fields(self) except -1
    cdef int keep_alive(self) except -1
    cdef int note_silence(self) except -1
    cdef inline int _write(self, bytes piece) except -1

    @cython.locals(source=bytes, is_whole=bint)
    cdef inline int _settle_stretch(self) except -1
    cdef inline int _add(self, bytes piece) except -1
