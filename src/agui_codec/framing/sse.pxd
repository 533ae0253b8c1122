from libc.stdint cimport int64_t
from libc.string cimport memcmp

from agui_codec.framing.decoder cimport Framer
from kernels.reading cimport Buffer, Cursor, Span

cdef enum:
    DATA_PREFIX_SIZE = 6  # "data: "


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


cdef inline Cursor data_line_ahead(SseFramer framer) noexcept:
    """Where the payload starts, if the next frame starts with a data line. Otherwise NULL."""
    if framer.joined.size or framer.data.start != NULL or framer.partial_line.size:
        return NULL
    if framer.end - framer.at < DATA_PREFIX_SIZE or memcmp(framer.at, b"data: ", 6) != 0:
        return NULL
    return framer.at + DATA_PREFIX_SIZE


cdef inline bint pass_frame(SseFramer framer, Cursor start, Cursor stop) noexcept:
    """Move past the frame, if a blank line follows this payload from `data_line_ahead`."""
    if stop - start > framer.cap:
        return False
    if framer.end - stop >= 2 and memcmp(stop, b"\n\n", 2) == 0:
        framer.at = stop + 2
    elif framer.end - stop >= 4 and memcmp(stop, b"\r\n\r\n", 4) == 0:
        framer.at = stop + 4
    else:
        return False
    framer.after_cr = False
    framer.frame_offset = framer.line_offset
    framer.line_offset = framer.end_offset - (framer.end - framer.at)
    return True
