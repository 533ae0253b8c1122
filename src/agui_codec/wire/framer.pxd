from libc.stdint cimport int64_t
from libc.string cimport memcmp

from agui_codec.wire.incremental cimport Incremental
from kernels.reading cimport Buffer, Cursor, Span, blank_line_size

cdef enum:
    DATA_PREFIX_SIZE = 6  # "data: "


cdef class Framer(Incremental):
    # The rest of the chunk lies between `at` and `end`. The offsets count from the body's start.
    cdef bytes chunk
    cdef Cursor at
    cdef Cursor end
    cdef int64_t end_offset
    cdef int64_t payload_offset
    # This is where the next line starts, or on protobuf the next frame.
    cdef int64_t next_offset
    cdef Py_ssize_t cap
    cdef bint is_sse
    cdef bint dispatched
    # If this is set, `_skip_line` gets each line of SSE that is no part of a payload.
    cdef bint reports_skipped
    # This holds the start of a line, or on protobuf of a frame, that spans chunks.
    cdef Buffer held

    # The rest is for SSE alone.
    cdef bint after_cr
    cdef bint keeps_fields
    # Until a line shows that the body is SSE, the start of its first line of text is kept.
    cdef bint saw_field
    # The open frame's payload, or a NULL start. It lies in the chunk until it has to be joined.
    cdef Span data
    cdef Buffer joined
    # The offset in the body after the chunk's last LF, and the chunk's own end that it is for.
    cdef int64_t lines_end_offset
    cdef int64_t lines_end_known_at
    cdef bytes stray_line
    cdef str event
    cdef str id
    cdef object retry

    cdef int _skip_line(self, bytes line) except -1


cdef int read_payload(Framer framer, Span* payload) except -1
cdef int read_last_payload(Framer framer, Span* payload) except -1
cdef void release_buffers(Framer framer) noexcept


cdef inline bint payload_ahead(Framer framer, Span* payload) noexcept:
    """Tells whether the chunk goes on with a whole data line that starts a frame.

    The span goes from its payload to the end of the chunk's whole lines, or of the largest frame.
    """
    cdef Cursor at = framer.at
    if framer.dispatched or framer.data.start or framer.held.size or framer.after_cr:
        return False
    if framer.end - at < DATA_PREFIX_SIZE or memcmp(at, b"data: ", DATA_PREFIX_SIZE) != 0:
        return False
    if framer.lines_end_known_at != framer.end_offset:
        find_lines_end(framer)
    payload.start = at + DATA_PREFIX_SIZE
    payload.size = <Py_ssize_t>min(
        framer.lines_end_offset - framer.next_offset - DATA_PREFIX_SIZE, framer.cap + 2
    )
    return payload.size > 0


cdef inline void find_lines_end(Framer framer) noexcept:
    cdef Cursor end = framer.end
    while end > framer.at and end[-1] != c"\n":
        end -= 1
    framer.lines_end_offset = framer.end_offset - (framer.end - end)
    framer.lines_end_known_at = framer.end_offset


cdef inline void pass_frame(Framer framer, Span payload) noexcept:
    """Moves past a payload from `payload_ahead`, and past the blank line that follows it."""
    framer.at = payload.start + payload.size
    framer.at += blank_line_size(framer.at, framer.end)
    framer.payload_offset, framer.saw_field = framer.next_offset, True
    framer.next_offset = framer.end_offset - (framer.end - framer.at)
