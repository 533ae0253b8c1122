"""What every native decoder shares: push, iterate, finish, and stay failed."""

cimport cython
from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_GET_SIZE

from agui_codec._base.turn cimport Turn

import sys
from collections import deque

from agui_codec.framing import faults
from agui_codec.framing.buffers import owned_bytes
from agui_codec._base.limits import checked_frame_size


cdef class Framer:
    """Finds frames in `chunk`, between `at` and `end`.

    `read` gives 1 and a payload that stays valid until the next call, or 0 once it has kept what
    it needs of the chunk. `read_end` does the same for the end of the body.
    """

    def __init__(self, max_frame_size):
        self.cap = checked_frame_size(max_frame_size)

    cdef int read(self, Span* payload) except -1:
        raise NotImplementedError

    cdef int read_end(self, Span* payload) except -1:
        raise NotImplementedError


cdef class Decoder:
    """A subclass calls `start` before it sets anything else, and implements `convert`."""

    cdef int start(self, Framer framer) except -1:
        # A second __init__ would free bytes that a running call still points into.
        with cython.critical_section(self):
            if self.framer is not None or self.failure is not None:
                raise TypeError("the decoder's __init__ was already called")
            self.framer = framer
        return 0

    cpdef push(self, chunk):
        """Add the next piece of the body. It may end anywhere."""
        enter(self)
        try:
            if self.finished:
                raise faults.pushed_after_finish()
            enqueue(self, <bytes>chunk if type(chunk) is bytes else owned_bytes(chunk))
        finally:
            leave(self)

    def finish(self):
        """Mark the end of the body, and return an iterator over the rest."""
        enter(self)
        self.finished = True
        leave(self)
        return self

    def new_turn(self):
        """The engine's cheapest lock, for whatever drives this decoder."""
        return Turn()

    def __iter__(self):
        return self

    def __next__(self):
        item = self.take()
        if item is None:
            raise StopIteration
        return item

    cpdef object take(self):
        """The next item, or None if it has not arrived."""
        enter(self)
        # Unlike `except`, `finally` costs nothing while all goes well.
        cdef bint has_failed = True
        try:
            item = self.read_ahead()
            if item is None:
                item = produce(self)
            has_failed = False
            return item
        finally:
            if has_failed:
                fail(self, sys.exc_info()[1])
            leave(self)

    cdef object read_ahead(self):
        """The next item, where a subclass can read it faster than the framer finds it."""
        return None

    cdef object convert(self, Span payload):
        """The item in a frame, or None to pass over it."""
        raise NotImplementedError


cdef inline int enter(Decoder decoder) except -1:
    """Claim the decoder. Callbacks, finalizers and threads must not move bytes that are in use."""
    cdef bint was_running
    with cython.critical_section(decoder):
        was_running = decoder.running
        decoder.running = True
    if was_running:
        raise faults.already_running()
    if decoder.failure is not None:
        leave(decoder)
        raise decoder.failure.with_traceback(None)
    if decoder.framer is None:
        leave(decoder)
        raise TypeError("the decoder's __init__ was not called")
    return 0


cdef inline void leave(Decoder decoder) noexcept:
    with cython.critical_section(decoder):
        decoder.running = False


cdef int fail(Decoder decoder, error) except -1:
    decoder.failure = error
    decoder.backlog = None
    decoder.framer = None
    return 0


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


cdef inline object produce(Decoder decoder):
    cdef Span payload
    while next_payload(decoder, &payload):
        item = decoder.convert(payload)
        if item is not None:
            return item
    return None


cdef inline int next_payload(Decoder decoder, Span* payload) except -1:
    while not decoder.framer.read(payload):
        decoder.framer.chunk = None
        decoder.framer.at = decoder.framer.end = NULL
        if decoder.backlog_size:
            decoder.backlog_size -= 1
            load(decoder.framer, decoder.backlog.popleft())
        elif decoder.finished and not decoder.flushed:
            decoder.flushed = True
            return decoder.framer.read_end(payload)
        else:
            return 0
    return 1
