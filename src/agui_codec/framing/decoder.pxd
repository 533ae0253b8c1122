cimport cython
from libc.stdint cimport int64_t

from agui_codec.framing.incremental cimport Incremental
from kernels.reading cimport Cursor, Span


@cython.no_gc
cdef class Framer:
    cdef Py_ssize_t cap
    cdef bytes chunk
    cdef Cursor at
    cdef Cursor end
    cdef int64_t end_offset
    cdef int64_t frame_offset

    cdef int read(self, Span* payload) except -1
    cdef int read_end(self, Span* payload) except -1


cdef class Decoder(Incremental):
    # None once the body has been read, or cannot be.
    cdef Framer framer
    cdef object backlog
    cdef Py_ssize_t backlog_size
    cdef bint is_flushed

    cdef int start(self, Framer framer, max_frame_size) except -1
    cdef int stop(self) except -1
    cdef object convert(self, Span payload)
