"""The native engine's framers, which find the payloads in the chunks of a body."""

cimport cython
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


@cython.no_gc
cdef class Framer:
    """Finds frames in `chunk`, between `at` and `end`.

    `read` gives 1 and a payload that stays valid until the next call, or 0 once it has kept what
    it needs of the chunk. `read_end` does the same for the end of the body.
    """

    cdef int read(self, Span* payload) except -1:
        raise NotImplementedError

    cdef int read_end(self, Span* payload) except -1:
        raise NotImplementedError


# The length prefix

@cython.no_gc
cdef class PrefixFramer(Framer):
    def __dealloc__(self):
        buffer_free(&self.held)

    cdef int read(self, Span* payload) except -1:
        cdef Py_ssize_t size
        if self.held_was_dispatched:
            self.held_was_dispatched = False
            buffer_clear(&self.held)
        if self.at == self.end:
            return 0
        if self.held.size == 0 and self.end - self.at >= HEADER_SIZE:
            size = frame_size(self, self.at)
            if size <= self.end - self.at:
                self.at += size
                return pass_prefixed(self, self.at - size, size, payload)
        if not hold_up_to(self, HEADER_SIZE):
            return 0
        if not hold_up_to(self, frame_size(self, self.held.start)):
            return 0
        self.held_was_dispatched = True
        return pass_prefixed(self, self.held.start, self.held.size, payload)

    cdef int read_end(self, Span* payload) except -1:
        if self.held.size:
            raise cut_frame(self.next_offset)
        return 0


cdef inline Py_ssize_t frame_size(PrefixFramer framer, Cursor header) except -1:
    cdef uint32_t declared = (
        <uint32_t>header[0] << 24 | <uint32_t>header[1] << 16 | <uint32_t>header[2] << 8 | header[3]
    )
    if <int64_t>declared > <int64_t>framer.cap:
        raise declared_too_large(framer.next_offset, declared, framer.cap)
    return HEADER_SIZE + <Py_ssize_t>declared


cdef inline int hold_up_to(PrefixFramer framer, Py_ssize_t size) except -1:
    """Moves bytes from the chunk until `size` are held, and tells whether they are."""
    cdef Py_ssize_t moved = min(size - framer.held.size, framer.end - framer.at)
    if moved > 0:
        buffer_append(&framer.held, framer.at, moved)
        framer.at += moved
    return framer.held.size >= size


cdef inline int pass_prefixed(
    PrefixFramer framer, Cursor frame, Py_ssize_t size, Span* payload
) noexcept:
    payload[0] = Span(frame + HEADER_SIZE, size - HEADER_SIZE)
    framer.frame_offset = framer.next_offset
    framer.next_offset += size
    return 1


# Server-Sent Events

@cython.no_gc
cdef class SseFramer(Framer):
    def __dealloc__(self):
        buffer_free(&self.partial_line)
        buffer_free(&self.joined)

    cdef int read(self, Span* payload) except -1:
        if self.dispatched:
            start_frame(self)
        return read_plain_frame(self, payload) or read_lines(self, payload)

    cdef int read_end(self, Span* payload) except -1:
        if self.partial_line.size:
            read_partial_line(self, ends_body=True)
        if self.stray_line is not None and not self.is_sse:
            raise sse.not_sse(self.stray_line)
        return dispatch(self, payload)


cdef int read_lines(SseFramer framer, Span* payload) except -1:
    if framer.after_cr and framer.at < framer.end:
        skip_split_crlf(framer)
    while framer.at < framer.end:
        if framer.partial_line.size == 0 and is_line_end(framer.at[0]):
            pass_line_end(framer, framer.at)
            if dispatch(framer, payload):
                return 1
            start_frame(framer)
        else:
            scan_line(framer)
    own_data(framer)
    return 0


cdef inline bint read_plain_frame(SseFramer framer, Span* payload) noexcept:
    """Nearly every frame is one data line and a blank one, and lies within its chunk."""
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


cdef inline void skip_split_crlf(SseFramer framer) noexcept:
    framer.after_cr = False
    if framer.at[0] == c"\n":
        framer.at += 1
        framer.line_offset += 1


cdef inline void pass_line_end(SseFramer framer, Cursor stop) noexcept:
    """A CR ends its line at once; whether an LF follows may only be known from the next chunk."""
    framer.at = stop + 1
    if stop[0] == c"\r":
        if framer.at == framer.end:
            framer.after_cr = True
        elif framer.at[0] == c"\n":
            framer.at += 1
    framer.line_offset = framer.end_offset - (framer.end - framer.at)


cdef inline bint dispatch(SseFramer framer, Span* payload) noexcept:
    payload[0] = framer.data
    framer.dispatched = framer.data.start != NULL
    framer.data.start = NULL
    return framer.dispatched


cdef inline void start_frame(SseFramer framer) noexcept:
    framer.dispatched = False
    buffer_clear(&framer.joined)
    if framer.event is not None:
        framer.event = None


cdef inline int scan_line(SseFramer framer) except -1:
    cdef int high = 0
    cdef Cursor stop = find_line_end(framer.at, framer.end, &high)
    cdef Span line = Span(framer.at, stop - framer.at)
    if stop == framer.end:
        framer.at = stop
        return hold(framer, line)
    if framer.partial_line.size:
        hold(framer, line)
        read_partial_line(framer, ends_body=False)
    else:
        read_line(framer, line, high, False)
    pass_line_end(framer, stop)
    return 0


cdef int hold(SseFramer framer, Span piece) except -1:
    """Keeps a piece of a line that spans chunks, but no more of it than proves it too long."""
    cdef Py_ssize_t room = framer.cap + BOM_SIZE + DATA_PREFIX_SIZE + 1 - framer.partial_line.size
    buffer_append(&framer.partial_line, piece.start, min(piece.size, room))
    cdef Span line = without_bom(framer, Span(framer.partial_line.start, framer.partial_line.size))
    # An unfinished "data" may yet become another name.
    return check_size(framer, line, data_value_start(line) if line.size > 4 else NOT_DATA)


cdef int read_partial_line(SseFramer framer, bint ends_body) except -1:
    read_line(framer, Span(framer.partial_line.start, framer.partial_line.size), True, ends_body)
    own_data(framer)
    buffer_clear(&framer.partial_line)
    return 0


cdef inline int read_line(SseFramer framer, Span line, bint high, bint ends_body) except -1:
    cdef Span content = without_bom(framer, line)
    cdef Py_ssize_t value_start = data_value_start(content)
    check_size(framer, content, value_start)
    if high and not is_utf8(line.start, line.start + line.size):
        refuse_utf8(framer, line, ends_body)
    if value_start != NOT_DATA:
        add_data(framer, Span(content.start + value_start, content.size - value_start))
    elif framer.keeps_fields:
        read_field(framer, utf8_text(content.start, content.size))
    elif not framer.is_sse:
        read_stray_line(framer, (<const char*>content.start)[:content.size])
    return 0


cdef int read_stray_line(SseFramer framer, bytes line) except -1:
    if line.strip():
        framer.is_sse = sse.is_field_or_comment(line)
        framer.stray_line = framer.stray_line or line[:sse.STRAY_LINE_SIZE]
    return 0


cdef int read_field(SseFramer framer, str line) except -1:
    fields = sse.with_field(line, framer.event, framer.id, framer.retry)
    framer.event, framer.id, framer.retry = fields
    return 0


cdef inline Span without_bom(SseFramer framer, Span line) noexcept:
    if framer.line_offset == 0 and line.size >= BOM_SIZE:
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


cdef inline int check_size(SseFramer framer, Span line, Py_ssize_t value_start) except -1:
    cdef bint has_data = framer.data.start != NULL
    cdef Py_ssize_t size = line.size - DATA_PREFIX_SIZE
    if value_start != NOT_DATA:
        size = line.size - value_start + (framer.data.size + 1 if has_data else 0)
    if size > framer.cap:
        offset = framer.frame_offset if has_data else framer.line_offset
        raise sse.frame_too_large(offset, framer.cap)
    return 0


cdef int refuse_utf8(SseFramer framer, Span line, bint ends_body) except -1:
    try:
        utf8_text(line.start, line.size)
    except UnicodeDecodeError as error:
        raise sse.bad_utf8(error, framer.line_offset, ends_body) from None
    return 0


cdef inline int add_data(SseFramer framer, Span value) except -1:
    if framer.data.start == NULL:
        framer.data, framer.is_sse = value, True
        framer.frame_offset = framer.line_offset
        return 0
    own_data(framer)
    buffer_append(&framer.joined, <Cursor>b"\n", 1)
    buffer_append(&framer.joined, value.start, value.size)
    framer.data = Span(framer.joined.start, framer.joined.size)
    return 0


cdef inline int own_data(SseFramer framer) except -1:
    """Copies the open frame's payload out of the chunk or the line that it was read from."""
    if framer.data.start != NULL and framer.data.start != framer.joined.start:
        buffer_append(&framer.joined, framer.data.start, framer.data.size)
        framer.data.start = framer.joined.start
    return 0
