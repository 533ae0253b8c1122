"""The native engine's decoders, which turn the chunks of a body into frames or events."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.ref cimport Py_INCREF, PyObject

from agui_codec._base.reporting cimport handler_or_log
from agui_codec.wire.caches cimport forget_streams
from agui_codec.wire.framers cimport PrefixFramer, SseFramer, pass_frame, payload_ahead
from agui_codec.wire.json_reader cimport read_json_event
from agui_codec.wire.protobuf.proto_reader cimport read_proto_event
from kernels.reading cimport Cursor, utf8_text

from collections import deque

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE, checked_frame_size
from agui_codec.wire.incremental import owned_bytes
from agui_codec.wire.json_payload import read_payload
from agui_codec.wire.json_reader import read_json_object  # no-cython-lint
from agui_codec.wire.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.wire.protobuf.message_reader import read_frame


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        Py_ssize_t offset

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    object PyType_GenericAlloc(void* frame_class, Py_ssize_t items)


# These are the options that nearly every stream has, which then need no checking.
cdef object usual_type = SSE_MEDIA_TYPE, usual_size = DEFAULT_MAX_FRAME_SIZE


cdef class Decoder(Incremental):
    """A subclass calls `start` before it sets anything else, and implements `convert`."""

    cdef int start(self, Framer framer, max_frame_size) except -1:
        is_usual = max_frame_size is usual_size
        framer.cap = max_frame_size if is_usual else checked_frame_size(max_frame_size)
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
        """Returns the item in a frame, or None to pass over it."""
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


cdef class SseDecoder(Decoder):
    """SseDecoder(max_frame_size=8388608)
--

    Turns the chunks of a `text/event-stream` body into `SseFrame`s.
    """

    # The frozen dataclass's __init__ would cost several times as much as finding the frame, so
    # its slots are filled directly.
    cdef object frame_class
    cdef Py_ssize_t[4] slot_offsets

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        from agui_codec.wire.sse_frame import SseFrame  # Slow to import.

        for place, name in enumerate(("data", "event", "id", "retry")):
            slot = getattr(SseFrame, name)
            self.slot_offsets[<int>place] = (<PyMemberDescrObject*>slot).d_member.offset
        self.frame_class = SseFrame
        cdef SseFramer framer = SseFramer()
        framer.keeps_fields = True
        self.start(framer, max_frame_size)

    def next_frame(self):
        """Returns the next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        cdef SseFramer framer = <SseFramer>self.framer
        data = utf8_text(payload.start, payload.size)
        frame = PyType_GenericAlloc(<void*>self.frame_class, 0)
        fill_slot(frame, self.slot_offsets[0], data)
        fill_slot(frame, self.slot_offsets[1], framer.event)
        fill_slot(frame, self.slot_offsets[2], framer.id)
        fill_slot(frame, self.slot_offsets[3], framer.retry)
        return frame


cdef inline void fill_slot(frame, Py_ssize_t offset, value) noexcept:
    Py_INCREF(value)
    (<PyObject**>(<char*><PyObject*>frame + offset))[0] = <PyObject*>value


cdef class FrameDecoder(Decoder):
    """FrameDecoder(max_frame_size=8388608)
--

    Turns the chunks of a length-prefixed body into the bytes of each frame.
    """

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        self.start(PrefixFramer(), max_frame_size)

    def next_frame(self):
        """Returns the next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        return PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)


cdef class EventDecoder(Decoder):
    """EventDecoder(content_type="text/event-stream", *, max_frame_size=8388608,
    on_warning=None, keep_raw=True)
--

    Turns the chunks of a response body into events, exactly as they were sent.
    """

    def __init__(
        self,
        content_type=SSE_MEDIA_TYPE,
        *,
        max_frame_size=DEFAULT_MAX_FRAME_SIZE,
        on_warning=None,
        bint keep_raw=True,
    ):
        self._set_up(content_type, max_frame_size, on_warning, keep_raw)

    cdef int _set_up(self, content_type, max_frame_size, on_warning, bint keep_raw) except -1:
        cdef bint is_sse = content_type is usual_type or wire_of(content_type) == SSE_MEDIA_TYPE
        on_warning = handler_or_log(on_warning)
        framer = SseFramer.__new__(SseFramer) if is_sse else PrefixFramer.__new__(PrefixFramer)
        self.start(framer, max_frame_size)
        self.is_sse, self.keep_raw, self.on_warning = is_sse, keep_raw, on_warning
        self.event_index = -1
        return 0

    def __dealloc__(self):
        if self.framer is not None:
            forget_streams()

    cdef int stop(self) except -1:
        Decoder.stop(self)
        return forget_streams()

    cdef _produce(self):
        """Reading a JSON object also finds the end of its line, which saves the framer's pass."""
        cdef Span payload
        if self.is_sse and self.keep_raw and self.framer is not None:
            if payload_ahead(<SseFramer>self.framer, &payload):
                event = read_json_event(&payload, True, True, self.view)
                if event is not None:
                    pass_frame(<SseFramer>self.framer, payload)
                    self.frame_offset, self.frame_size = self.framer.frame_offset, payload.size
                    self.event_index += 1
                    return event
        return Decoder._produce(self)

    cdef object convert(self, Span payload):
        self.frame_offset, self.frame_size = self.framer.frame_offset, payload.size
        if self.is_sse:
            event = read_json_event(&payload, False, self.keep_raw, self.view)
        else:
            event = read_proto_event(payload, self.keep_raw, self.view)
        if event is None:
            event = read_generally(self, payload)
        self.event_index += event is not None
        return None if event is False else event


cdef object read_generally(EventDecoder decoder, Span payload):
    offset = decoder.frame_offset
    if decoder.is_sse:
        text = utf8_text(payload.start, payload.size)
        return read_payload(text, offset, decoder.keep_raw, decoder.is_flushed)
    data = PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)
    return read_frame(data, offset, decoder.keep_raw, decoder.on_warning)


def decode_message(data, *, on_warning=None):
    """Returns the event in one protobuf message. An unknown type gives None and a warning."""
    cdef bytes message = data if type(data) is bytes else owned_bytes(data)
    event = read_proto_event(Span(<Cursor>message, len(message)), keep_raw=True, view=None)
    forget_streams()
    return event or read_frame(message, None, True, handler_or_log(on_warning)) or None
