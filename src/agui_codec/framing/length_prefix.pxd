from libc.stdint cimport int64_t

from agui_codec.framing.decoder cimport Framer
from kernels.reading cimport Buffer


cdef class PrefixFramer(Framer):
    # The start of a frame that spans chunks, header included.
    cdef Buffer held
    cdef bint held_was_dispatched
    cdef int64_t next_offset
