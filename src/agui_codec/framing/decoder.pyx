"""What every native decoder shares."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE

from agui_codec._base.limits cimport checked_frame_size

from collections import deque

from agui_codec.framing.buffers import owned_bytes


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


cdef class Decoder(Incremental):
    """A subclass calls `start` before it sets anything else, and implements `convert`."""

    cdef int start(self, Framer framer, max_frame_size) except -1:
        framer.cap = checked_frame_size(max_frame_size)
        self._start()
        self.framer = framer
        return 0

    cdef int stop(self) except -1:
        self.framer = self.backlog = None
        return 0

    cdef _fail(self, error):
        Incremental._fail(self, error)
        self.stop()

    cdef _accept(self, chunk):
        if self.framer is None:
            raise TypeError("__init__ was not called")
        enqueue(self, <bytes>chunk if type(chunk) is bytes else owned_bytes(chunk))

    cdef _produce(self):
        cdef Span payload
        if self.framer is None:
            return None
        while next_payload(self, &payload):
            item = self.convert(payload)
            if item is not None:
                return item
        if self.is_flushed:
            self.stop()
        return None

    cdef object convert(self, Span payload):
        """The item in a frame, or None to pass over it."""
        raise NotImplementedError


cdef inline int enqueue(Decoder decoder, bytes chunk) except -1:
    if decoder.framer.chunk is None and decoder.backlog_size == 0:
        load(decoder.framer, chunk)
        return 0
    if decoder.backlog is None:
        decoder.backlog = deque()
    decoder.backlog.append(chunk)
    decoder.backlog_size += 1
    return 0


cdef inline void load(Framer framer, bytes chunk) noexcept:
    framer.chunk = chunk
    framer.at = <Cursor>PyBytes_AS_STRING(chunk)
    framer.end = framer.at + PyBytes_GET_SIZE(chunk)
    framer.end_offset += PyBytes_GET_SIZE(chunk)


cdef inline int next_payload(Decoder decoder, Span* payload) except -1:
    while not decoder.framer.read(payload):
        decoder.framer.chunk = None
        decoder.framer.at = decoder.framer.end = NULL
        if decoder.backlog_size:
            decoder.backlog_size -= 1
            load(decoder.framer, decoder.backlog.popleft())
        elif decoder._is_finished and not decoder.is_flushed:
            decoder.is_flushed = True
            return decoder.framer.read_end(payload)
        else:
            return 0
    return 1
