"""Finds the payloads in the chunks of a body, on either wire.

A payload that lies within one chunk is given in place. Only one that spans chunks, or several
`data` lines, is copied into a buffer. The Python engine's counterparts are `wire/sse.py` and
`wire/length_prefix.py`, whose functions word the errors here too.
"""

from libc.stdint cimport uint32_t
from libc.string cimport memcmp

from kernels.reading cimport (
    buffer_append,
    buffer_clear,
    buffer_free,
    find_line_end,
    is_utf8,
    utf8_text,
)

from agui_codec.wire import sse
from agui_codec.wire.incremental import cut_frame
from agui_codec.wire.length_prefix import declared_too_large

cdef enum:
    HEADER_SIZE = 4
    BOM_SIZE = 3
    NOT_DATA = -1


cdef class Framer(Incremental):
    """Every decoder has this base, so that a stream's state lies together in one object."""

    def __dealloc__(self):
        buffer_free(&self.held)
        buffer_free(&self.joined)

    cdef int _skip_line(self, bytes line) except -1:
        raise NotImplementedError


cdef int read_payload(Framer framer, Span* payload) except -1:
    """Returns 1 and a payload that is valid until the next call, or 0 when the chunk is used up."""
    if framer.dispatched:
        start_frame(framer)
    if framer.is_sse:
        return read_plain_frame(framer, payload) or read_lines(framer, payload)
    return framer.at < framer.end and read_prefixed(framer, payload)


cdef int read_last_payload(Framer framer, Span* payload) except -1:
    """Does what `read_payload` does, for what is left at the end of the body."""
    if framer.held.size and not framer.is_sse:
        raise cut_frame(framer.next_offset)
    if framer.held.size:
        read_held_line(framer, ends_body=True)
    if framer.stray_line is not None and not framer.saw_field:
        raise sse.not_sse(framer.stray_line)
    return dispatch(framer, payload)


cdef void release_buffers(Framer framer) noexcept:
    buffer_free(&framer.held)
    buffer_free(&framer.joined)
    framer.chunk = framer.stray_line = None
    framer.at = framer.end = framer.data.start = NULL


cdef inline void start_frame(Framer framer) noexcept:
    framer.dispatched = False
    buffer_clear(&framer.joined if framer.is_sse else &framer.held)
    if framer.event is not None:
        framer.event = None


# The length prefix


cdef inline int read_prefixed(Framer framer, Span* payload) except -1:
    cdef Py_ssize_t size
    if framer.held.size == 0 and framer.end - framer.at >= HEADER_SIZE:
        size = frame_size(framer, framer.at)
        if size <= framer.end - framer.at:
            framer.at += size
            return pass_prefixed(framer, framer.at - size, size, payload)
    if not hold_up_to(framer, HEADER_SIZE):
        return 0
    if not hold_up_to(framer, frame_size(framer, framer.held.start)):
        return 0
    framer.dispatched = True
    return pass_prefixed(framer, framer.held.start, framer.held.size, payload)


cdef inline Py_ssize_t frame_size(Framer framer, Cursor header) except -1:
    cdef uint32_t declared = (
        <uint32_t>header[0] << 24 | <uint32_t>header[1] << 16 | <uint32_t>header[2] << 8 | header[3]
    )
    if <int64_t>declared > <int64_t>framer.cap:
        raise declared_too_large(framer.next_offset, declared, framer.cap)
    return HEADER_SIZE + <Py_ssize_t>declared


cdef inline int hold_up_to(Framer framer, Py_ssize_t size) except -1:
    """Moves bytes from the chunk until `size` are held, and tells whether they are."""
    cdef Py_ssize_t moved = min(size - framer.held.size, framer.end - framer.at)
    if moved > 0:
        buffer_append(&framer.held, framer.at, moved)
        framer.at += moved
    return framer.held.size >= size


cdef inline int pass_prefixed(
    Framer framer, Cursor frame, Py_ssize_t size, Span* payload
) noexcept:
    payload[0] = Span(frame + HEADER_SIZE, size - HEADER_SIZE)
    framer.payload_offset = framer.next_offset
    framer.next_offset += size
    return 1


# Server-Sent Events


cdef int read_lines(Framer framer, Span* payload) except -1:
    if framer.after_cr and framer.at < framer.end:
        skip_split_crlf(framer)
    while framer.at < framer.end:
        if framer.held.size == 0 and is_line_end(framer.at[0]):
            pass_line_end(framer, framer.at)
            if dispatch(framer, payload):
                return 1
            start_frame(framer)
            if framer.reports_skipped:
                framer._skip_line(b"")
        else:
            scan_line(framer)
    own_data(framer)
    return 0


cdef inline bint read_plain_frame(Framer framer, Span* payload) noexcept:
    """Reads a frame of one data line and a blank one within the chunk, as nearly all are."""
    cdef int high = 0
    if not payload_ahead(framer, payload):
        return False
    cdef Cursor end = payload.start + payload.size, stop = find_line_end(payload.start, end, &high)
    if not blank_line_size(stop, end) or (high and not is_utf8(payload.start, stop)):
        return False
    payload.size = stop - payload.start
    pass_frame(framer, payload[0])
    framer.dispatched = framer.keeps_fields
    return True


cdef inline bint is_line_end(unsigned char byte) noexcept:
    return byte == c"\n" or byte == c"\r"


cdef inline void skip_split_crlf(Framer framer) noexcept:
    framer.after_cr = False
    if framer.at[0] == c"\n":
        framer.at += 1
        framer.next_offset += 1


cdef inline void pass_line_end(Framer framer, Cursor stop) noexcept:
    """Moves past a line end. After a chunk's final CR, an LF may start the next chunk."""
    framer.at = stop + 1
    if stop[0] == c"\r":
        if framer.at == framer.end:
            framer.after_cr = True
        elif framer.at[0] == c"\n":
            framer.at += 1
    framer.next_offset = framer.end_offset - (framer.end - framer.at)


cdef inline bint dispatch(Framer framer, Span* payload) noexcept:
    payload[0] = framer.data
    framer.dispatched = framer.data.start != NULL
    framer.data.start = NULL
    return framer.dispatched


cdef inline int scan_line(Framer framer) except -1:
    cdef int high = 0
    cdef Cursor stop = find_line_end(framer.at, framer.end, &high)
    cdef Span line = Span(framer.at, stop - framer.at)
    if stop == framer.end:
        framer.at = stop
        return hold(framer, line)
    if framer.held.size:
        hold(framer, line)
        read_held_line(framer, ends_body=False)
    else:
        read_line(framer, line, high, False)
    pass_line_end(framer, stop)
    return 0


cdef int hold(Framer framer, Span piece) except -1:
    """Keeps a piece of a line that spans chunks, but no more of it than proves it too long."""
    cdef Py_ssize_t room = framer.cap + BOM_SIZE + DATA_PREFIX_SIZE + 1 - framer.held.size
    buffer_append(&framer.held, piece.start, min(piece.size, room))
    cdef Span line = without_bom(framer, Span(framer.held.start, framer.held.size))
    # An unfinished "data" may yet become another name.
    return check_size(framer, line, data_value_start(line) if line.size > 4 else NOT_DATA)


cdef int read_held_line(Framer framer, bint ends_body) except -1:
    read_line(framer, Span(framer.held.start, framer.held.size), True, ends_body)
    own_data(framer)
    buffer_clear(&framer.held)
    return 0


cdef inline int read_line(Framer framer, Span line, bint high, bint ends_body) except -1:
    cdef Span content = without_bom(framer, line)
    cdef Py_ssize_t value_start = data_value_start(content)
    check_size(framer, content, value_start)
    if not (framer.next_offset or line.start[0] or framer.keeps_fields):
        raise sse.looks_like_protobuf()
    if high and not is_utf8(line.start, line.start + line.size):
        refuse_utf8(framer, line, ends_body)
    if value_start != NOT_DATA:
        add_data(framer, Span(content.start + value_start, content.size - value_start))
    elif framer.keeps_fields:
        read_field(framer, utf8_text(content.start, content.size))
    elif framer.reports_skipped or not framer.saw_field:
        read_other_line(framer, (<const char*>content.start)[:content.size])
    return 0


cdef int read_other_line(Framer framer, bytes line) except -1:
    if not framer.saw_field and line.strip():
        framer.saw_field = sse.is_field_or_comment(line)
        framer.stray_line = framer.stray_line or line[:sse.STRAY_LINE_SIZE]
    return framer._skip_line(line) if framer.reports_skipped else 0


cdef int read_field(Framer framer, str line) except -1:
    fields = sse.with_field(line, framer.event, framer.id, framer.retry)
    framer.event, framer.id, framer.retry = fields
    return 0


cdef inline Span without_bom(Framer framer, Span line) noexcept:
    if framer.next_offset == 0 and line.size >= BOM_SIZE:
        if memcmp(line.start, b"\xef\xbb\xbf", BOM_SIZE) == 0:
            return Span(line.start + BOM_SIZE, line.size - BOM_SIZE)
    return line


cdef inline Py_ssize_t data_value_start(Span line) noexcept:
    if line.size < 4 or memcmp(line.start, b"data", 4) != 0:
        return NOT_DATA
    if line.size == 4:
        return 4
    if line.start[4] != c":":
        return NOT_DATA
    return 6 if line.size > 5 and line.start[5] == c" " else 5


cdef inline int check_size(Framer framer, Span line, Py_ssize_t value_start) except -1:
    cdef bint has_data = framer.data.start != NULL
    cdef Py_ssize_t size = line.size - DATA_PREFIX_SIZE
    if value_start != NOT_DATA:
        size = line.size - value_start + (framer.data.size + 1 if has_data else 0)
    if size > framer.cap:
        offset = framer.payload_offset if has_data else framer.next_offset
        raise sse.frame_too_large(offset, framer.cap)
    return 0


cdef int refuse_utf8(Framer framer, Span line, bint ends_body) except -1:
    try:
        utf8_text(line.start, line.size)
    except UnicodeDecodeError as error:
        raise sse.bad_utf8(error, framer.next_offset, ends_body) from None
    return 0


cdef inline int add_data(Framer framer, Span value) except -1:
    if framer.data.start == NULL:
        framer.data, framer.saw_field = value, True
        framer.payload_offset = framer.next_offset
        return 0
    own_data(framer)
    buffer_append(&framer.joined, <Cursor>b"\n", 1)
    buffer_append(&framer.joined, value.start, value.size)
    framer.data = Span(framer.joined.start, framer.joined.size)
    return 0


cdef inline int own_data(Framer framer) except -1:
    """Copies the open frame's payload out of the chunk or the line that it was read from."""
    if framer.data.start != NULL and framer.data.start != framer.joined.start:
        buffer_append(&framer.joined, framer.data.start, framer.data.size)
        framer.data.start = framer.joined.start
    return 0
