from libc.stdint cimport int64_t

from agui_codec._native.decoder cimport Framer
from agui_codec._native.kernels cimport Buffer


cdef class PrefixFramer(Framer):
    # The start of a frame that spans chunks, header included.
    cdef Buffer held
    cdef bint held_was_dispatched
    cdef int64_t next_offset
