from libc.stdint cimport int64_t

from kernels.reading cimport Cursor, Span


cdef class Framer:
    cdef Py_ssize_t cap
    cdef bytes chunk
    cdef Cursor at
    cdef Cursor end
    cdef int64_t end_offset
    cdef int64_t frame_offset

    cdef int read(self, Span* payload) except -1
    cdef int read_end(self, Span* payload) except -1


cdef class Decoder:
    cdef Framer framer
    cdef object backlog
    cdef Py_ssize_t backlog_size
    cdef object failure
    cdef bint finished
    cdef bint flushed
    cdef bint running
    # The number of the latest item's shape, if it is a well-formed delta that has one; else 0.
    cdef Py_ssize_t shape
    # Events that were passed over, which still count in the index of a later one.
    cdef readonly Py_ssize_t dropped

    cdef int start(self, Framer framer) except -1
    cpdef push(self, chunk)
    cpdef object take(self)
    cdef object read_ahead(self)
    cdef object convert(self, Span payload)
