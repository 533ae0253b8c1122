from libc.stdint cimport int64_t

from agui_codec._native.decoder cimport Framer
from agui_codec._native.kernels cimport Buffer, Span


cdef class SseFramer(Framer):
    # An SseFields, or None where only data matters.
    cdef object fields
    cdef int64_t line_offset
    cdef Buffer partial_line
    cdef bint after_cr
    # The open frame's payload, or a NULL start. It lies in the chunk until it has to be joined.
    cdef Span data
    cdef Buffer joined
    # Whether `fields` has an event name that the next frame must not inherit.
    cdef bint fields_are_set
    cdef bint dispatched
