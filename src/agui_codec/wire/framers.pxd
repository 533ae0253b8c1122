cimport cython
from libc.stdint cimport int64_t
from libc.string cimport memcmp

from kernels.reading cimport Buffer, Cursor, Span, blank_line_size

cdef enum:
    DATA_PREFIX_SIZE = 6  # "data: "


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


cdef class PrefixFramer(Framer):
    # The start of a frame that spans chunks, header included.
    cdef Buffer held
    cdef bint held_was_dispatched
    cdef int64_t next_offset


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
    # Until a line shows that the body is SSE, the start of its first line of text is kept.
    cdef bint is_sse
    cdef bytes stray_line
    # The offset in the body after the chunk's last LF, and the chunk's own end that it is for.
    cdef int64_t lines_end_offset
    cdef int64_t lines_end_known_at


cdef inline bint payload_ahead(SseFramer framer, Span* payload) noexcept:
    """Whether the chunk goes on with a whole data line that starts a frame.

    The span goes from its payload to the end of the chunk's whole lines, or of the largest frame.
    """
    cdef Cursor at = framer.at
    if framer.dispatched or framer.data.start or framer.partial_line.size or framer.after_cr:
        return False
    if framer.end - at < DATA_PREFIX_SIZE or memcmp(at, b"data: ", DATA_PREFIX_SIZE) != 0:
        return False
    if framer.lines_end_known_at != framer.end_offset:
        find_lines_end(framer)
    payload.start = at + DATA_PREFIX_SIZE
    payload.size = <Py_ssize_t>min(
        framer.lines_end_offset - framer.line_offset - DATA_PREFIX_SIZE, framer.cap + 2
    )
    return payload.size > 0


cdef inline void find_lines_end(SseFramer framer) noexcept:
    cdef Cursor end = framer.end
    while end > framer.at and end[-1] != c"\n":
        end -= 1
    framer.lines_end_offset = framer.end_offset - (framer.end - end)
    framer.lines_end_known_at = framer.end_offset


cdef inline void pass_frame(SseFramer framer, Span payload) noexcept:
    """A blank line follows this payload from `payload_ahead`."""
    framer.at = payload.start + payload.size
    framer.at += blank_line_size(framer.at, framer.end)
    framer.frame_offset, framer.is_sse = framer.line_offset, True
    framer.line_offset = framer.end_offset - (framer.end - framer.at)
