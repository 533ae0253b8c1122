"""Framing by a 4-byte big-endian length, native engine."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport uint32_t

from agui_codec.framing.decoder cimport Decoder
from kernels.reading cimport Cursor, Span, buffer_append, buffer_clear, buffer_free

from agui_codec.framing import faults
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE

cdef enum:
    HEADER_SIZE = 4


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
                return dispatch(self, self.at - size, size, payload)
        if not hold_up_to(self, HEADER_SIZE):
            return 0
        if not hold_up_to(self, frame_size(self, self.held.start)):
            return 0
        self.held_was_dispatched = True
        return dispatch(self, self.held.start, self.held.size, payload)

    cdef int read_end(self, Span* payload) except -1:
        if self.held.size:
            raise faults.cut_frame(self.next_offset)
        return 0


cdef class FrameDecoder(Decoder):
    """FrameDecoder(max_frame_size=8388608)
--

    Turns the chunks of a length-prefixed body into the bytes of each frame.
    """

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        self.start(PrefixFramer(), max_frame_size)

    def next_frame(self):
        """The next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        return PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)


cdef inline Py_ssize_t frame_size(PrefixFramer framer, Cursor header) except -1:
    cdef uint32_t declared = (
        <uint32_t>header[0] << 24 | <uint32_t>header[1] << 16 | <uint32_t>header[2] << 8 | header[3]
    )
    if <int64_t>declared > <int64_t>framer.cap:
        raise faults.declared_too_large(framer.next_offset, declared, framer.cap)
    return HEADER_SIZE + <Py_ssize_t>declared


cdef inline int hold_up_to(PrefixFramer framer, Py_ssize_t size) except -1:
    """Move bytes from the chunk until `size` are held, and say whether they are."""
    cdef Py_ssize_t moved = min(size - framer.held.size, framer.end - framer.at)
    if moved > 0:
        buffer_append(&framer.held, framer.at, moved)
        framer.at += moved
    return framer.held.size >= size


cdef inline int dispatch(
    PrefixFramer framer, Cursor frame, Py_ssize_t size, Span* payload
) noexcept:
    payload[0] = Span(frame + HEADER_SIZE, size - HEADER_SIZE)
    framer.frame_offset = framer.next_offset
    framer.next_offset += size
    return 1
