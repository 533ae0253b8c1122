from libc.stdint cimport int64_t

from agui_codec.framing.decoder cimport Framer
from kernels.reading cimport Buffer, Span


cdef class SseFramer(Framer):
    cdef bint keeps_fields
    cdef str event
    cdef str id
    cdef object retry
    cdef int64_t line_offset
    cdef Buffer partial_line
    cdef bint after_cr
    # The open frame's payload, or a NULL start. It lies in the chunk until it has to be joined.
    cdef Span data
    cdef Buffer joined
    cdef bint dispatched
