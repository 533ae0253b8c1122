"""The native engine's decoders, which turn the chunks of a body into frames or events.

This module replaces `agui_codec/wire/decoders.py`, which documents the decoders' hooks.
`framer.pyx` finds each payload, and the reader of its wire makes the event. A payload that the
reader is not sure of goes to the Python engine's own functions, so every error is worded there.

For saved JSON, the decoder takes its items from `saved/json_splitter.py` instead of from chunks.
When an item is a stretch of a chunk, it reads events from there for as long as it is sure of them.
"""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize, PyBytes_GET_SIZE
from cpython.object cimport Py_TYPE, PyObject
from libc.string cimport memchr, memcmp, memset

from agui_codec._base.reporting cimport handler_or_log
from agui_codec.wire.framer cimport (
    DATA_PREFIX_SIZE,
    pass_frame,
    payload_ahead,
    read_last_payload,
    read_payload,
    release_buffers,
)
from agui_codec.wire.json_reader cimport (
    BLANK_LINE,
    CLOSING_BRACE,
    END_OF_TEXT,
    LINE_END,
    read_json_event,
)
from agui_codec.wire.protobuf.proto_reader cimport read_proto_event
from agui_codec.wire.walk cimport OBJECT_SIZE, expect_bytes, forget_stream, forget_values
from kernels.reading cimport Cursor, has_line_separator, prefetch, utf8_text
from kernels.slots cimport fill_slot, new_instance, slot_offset

from collections import deque

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE, checked_frame_size
from agui_codec.wire import json_payload
from agui_codec.wire.incremental import owned_bytes
from agui_codec.wire.json_reader import read_json_object  # no-cython-lint
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, wire_of
from agui_codec.wire.protobuf.message_reader import read_frame


# These are the options that nearly every stream has, which then need no checking.
cdef object sse_type = SSE_MEDIA_TYPE, protobuf_type = PROTOBUF_MEDIA_TYPE
cdef object usual_size = DEFAULT_MAX_FRAME_SIZE


cdef class Decoder(Framer):
    """Queues chunks, and reads them only as far as items are asked for."""

    cdef int start(self, bint is_sse, max_frame_size) except -1:
        """Sets the decoder up. A subclass calls this before it sets anything else."""
        is_usual = max_frame_size is usual_size
        cdef Py_ssize_t cap = max_frame_size if is_usual else checked_frame_size(max_frame_size)
        self._start()
        self.cap, self.is_sse = cap, is_sse
        return 0

    cdef int stop(self) except -1:
        self.is_flushed, self.backlog, self.backlog_size = True, None, 0
        release_buffers(self)
        return 0

    cdef _fail(self, error):
        Incremental._fail(self, error)
        self.stop()

    cdef _accept(self, chunk):
        cdef bytes owned = <bytes>chunk if type(chunk) is bytes else owned_bytes(chunk)
        if self.chunk is None and self.backlog_size == 0:
            load(self, owned)
        else:
            self.backlog = self.backlog or deque()
            self.backlog.append(owned)
            self.backlog_size += 1

    cdef _produce(self):
        cdef Span payload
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


cdef inline void load(Decoder decoder, bytes chunk) noexcept:
    decoder.chunk = chunk
    decoder.at = <Cursor>PyBytes_AS_STRING(chunk)
    decoder.end = decoder.at + PyBytes_GET_SIZE(chunk)
    decoder.end_offset += PyBytes_GET_SIZE(chunk)


cdef inline int next_payload(Decoder decoder, Span* payload) except -1:
    while not read_payload(decoder, payload):
        decoder.chunk = None
        decoder.at = decoder.end = NULL
        if decoder.backlog_size:
            decoder.backlog_size -= 1
            load(decoder, decoder.backlog.popleft())
        elif decoder._is_finished and not decoder.is_flushed:
            decoder.is_flushed = True
            return read_last_payload(decoder, payload)
        else:
            return 0
    return 1


cdef class SseDecoder(Decoder):
    """SseDecoder(max_frame_size=8388608)
--

    Turns the chunks of a `text/event-stream` body into `SseFrame`s, whatever they hold.

    Call `push` with each chunk, and then iterate for the frames that are complete. LF, CRLF and CR
    end a line, one leading BOM is skipped, and the last frame needs no blank line after it.
    Iterating raises `DecodeError` for invalid UTF-8, and `FrameTooLargeError`.

    Args:
        max_frame_size: The most bytes that one frame's `data` may have.

    Raises:
        ConfigError: `max_frame_size` is not a positive integer.
    """

    # The frozen dataclass's __init__ would cost several times as much as finding the frame, so
    # its slots are filled directly.
    cdef object frame_class
    cdef Py_ssize_t[4] slot_offsets

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        from agui_codec.wire.sse_frame import SseFrame  # Slow to import.

        for place, name in enumerate(("data", "event", "id", "retry")):
            self.slot_offsets[<int>place] = slot_offset(getattr(SseFrame, name))
        self.frame_class = SseFrame
        self.start(True, max_frame_size)
        self.keeps_fields = True

    def next_frame(self):
        """Returns the next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        data = utf8_text(payload.start, payload.size)
        frame = new_instance(<void*>self.frame_class, 0)
        fill_slot(frame, self.slot_offsets[0], data)
        fill_slot(frame, self.slot_offsets[1], self.event)
        fill_slot(frame, self.slot_offsets[2], self.id)
        fill_slot(frame, self.slot_offsets[3], self.retry)
        return frame


cdef class FrameDecoder(Decoder):
    """FrameDecoder(max_frame_size=8388608)
--

    Turns the chunks of a length-prefixed body into the bytes of each frame.

    Call `push` with each chunk, and then iterate for the frames that are complete, each of which
    suits `decode_message`. Iterating raises `FrameTooLargeError`, and `TruncatedRunError` if the
    body ends inside a frame.

    Args:
        max_frame_size: The most bytes that one frame may have, without its prefix.

    Raises:
        ConfigError: `max_frame_size` is not a positive integer.
    """

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        self.start(False, max_frame_size)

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

    Call `push` with each chunk, and then iterate for the events that are complete. It gives and
    raises what the iterator of `decode_events` does.

    Args:
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Raises:
        DecodeError: `content_type` is not that of an event stream.
        ConfigError: `max_frame_size` is not a positive integer.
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
        if content_type is not sse_type and content_type is not protobuf_type:
            content_type = wire_of(content_type)
        cdef bint is_sse = content_type is not protobuf_type and content_type == sse_type
        on_warning = handler_or_log(on_warning)
        self.start(is_sse, max_frame_size)
        self.on_warning, self.event_index = on_warning, -1
        self.stream.keep_raw = keep_raw
        self._expect_no_continuation()
        self._leave_out(0, 0)
        return 0

    def _read_saved(self, items):
        self.saved, self._is_finished = items, True

    def __dealloc__(self):
        forget_stream(&self.stream)

    cdef int stop(self) except -1:
        forget_stream(&self.stream)
        return Decoder.stop(self)

    cdef _accept(self, chunk):
        # Among many streams, this one's state has left the processor's cache since its last turn.
        prefetch(<void*>self, Py_TYPE(self).tp_basicsize)
        Decoder._accept(self, chunk)
        prefetch(self.stream.continued[0], OBJECT_SIZE)

    cdef _produce(self):
        self.stream.is_continuation = False
        if self.saved is not None:
            return read_saved(self)
        if is_drained(self):
            self.chunk = event = None
            self.at = self.end = NULL
        else:
            expect_bytes(&self.stream, self.end - self.at)
            event = read_line_ahead(self) if self.is_sse else None
            if event is None or event is False:
                event = Decoder._produce(self)
        if event is None:
            forget_values(&self.stream)
        return event

    cdef object convert(self, Span payload):
        self.frame_offset, self.frame_size = self.payload_offset, payload.size
        self.payload_start = payload.start
        event = read_natively(self, payload)
        if event is None and self.stream.unwanted_kinds:
            event = read_whole(self, payload)
        if event is None:
            event = read_in_python(self, payload)
        self.event_index += event is not None
        if event is not None and event is not False:
            return event
        if self.reports_skipped:
            self._skip_payload(self._payload())
        return None

    def _report_ignored_lines(self, report):
        self.on_ignored_line, self.reports_skipped = report, self.is_sse

    cdef int _skip_line(self, bytes line) except -1:
        # Some producers write these for every event, so they are worth sparing a Python call.
        if line.startswith((b"event:", b"id:")):
            return 0
        if self.event_index >= 0 or self.data.start != NULL:
            self.on_ignored_line(line, self.next_offset)
        return 0

    cdef int _skip_payload(self, bytes payload) except -1:
        return 0

    cdef bytes _payload(self):
        return PyBytes_FromStringAndSize(<const char*>self.payload_start, self.frame_size)

    cdef Py_ssize_t _plain_frame_start(self) noexcept:
        if self.chunk is None:
            return -1
        cdef Py_ssize_t size = PyBytes_GET_SIZE(self.chunk)
        cdef int64_t start = self.frame_offset - (self.end_offset - size)
        if start < 0 or start + self._plain_frame_size() > size:
            return -1
        cdef Cursor frame = self.end - size + start
        if self.is_sse and not is_plain_sse(self, frame):
            return -1
        return <Py_ssize_t>start


cdef inline bint is_plain_sse(EventDecoder decoder, Cursor frame) noexcept:
    """Tells whether the latest frame is `data: `, one line that no client splits, and two LFs."""
    cdef Cursor start = decoder.payload_start, end = start + decoder.frame_size
    # A payload of several lines has been joined outside the chunk, and so fails the first test.
    if start != frame + DATA_PREFIX_SIZE or memcmp(frame, b"data: ", DATA_PREFIX_SIZE):
        return False
    # Few chunks have a line separator, and one long search costs less than many short ones.
    if decoder.searched_chunk_end != decoder.end_offset:
        decoder.searched_chunk_end = decoder.end_offset
        decoder.chunk_has_separator = has_line_separator(start, decoder.end)
    if decoder.chunk_has_separator and has_line_separator(start, end):
        return False
    return memcmp(end, b"\n\n", 2) == 0


cdef inline bint is_drained(EventDecoder decoder) noexcept:
    """Tells whether all input has been read, as is usual when a live stream is asked again."""
    if decoder.at != decoder.end or decoder.backlog_size or decoder._is_finished:
        return False
    return not decoder.dispatched and decoder.data.start == NULL


cdef inline object read_line_ahead(EventDecoder decoder):
    """Reads the next `data` line as an event. That finds its end too, and spares the framer."""
    cdef Span payload
    if not payload_ahead(decoder, &payload):
        return None
    event = read_json_event(&decoder.stream, &payload, BLANK_LINE, <PyObject*>decoder.view)
    if event is not None:
        pass_frame(decoder, payload)
        decoder.frame_offset, decoder.frame_size = decoder.payload_offset, payload.size
        decoder.payload_start = payload.start
        decoder.event_index += 1
    return event


cdef inline object read_natively(EventDecoder decoder, Span payload):
    if decoder.is_sse:
        return read_json_event(&decoder.stream, &payload, END_OF_TEXT, <PyObject*>decoder.view)
    return read_proto_event(&decoder.stream, payload, <PyObject*>decoder.view)


cdef object read_whole(EventDecoder decoder, Span payload):
    """Reads an unwanted event again, in full, since the stages must see one that is not clean."""
    unwanted_kinds, decoder.stream.unwanted_kinds = decoder.stream.unwanted_kinds, 0
    try:
        return read_natively(decoder, payload)
    finally:
        decoder.stream.unwanted_kinds = unwanted_kinds


cdef object read_in_python(EventDecoder decoder, Span payload):
    offset, keep_raw = decoder.frame_offset, decoder.stream.keep_raw
    if decoder.is_sse:
        text = utf8_text(payload.start, payload.size)
        return json_payload.read_payload(text, offset, keep_raw, decoder.is_flushed)
    data = PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)
    return read_frame(data, offset, keep_raw, decoder.on_warning)


# Saved JSON


cdef object read_saved(EventDecoder decoder):
    while True:
        event = None if decoder.end_stretch is None else read_in_stretch(decoder)
        if event is None:
            event = next(decoder.saved, None)
        if event is None:
            decoder.stop()
            return None
        if isinstance(event, tuple):
            begin_stretch(decoder, event)
            continue
        decoder.event_index += 1
        if event is not False:
            return event


cdef int begin_stretch(EventDecoder decoder, stretch) except -1:
    cdef bytes chunk = stretch.chunk
    cdef Py_ssize_t start = stretch.start
    if not 0 <= start <= len(chunk):
        raise ValueError("the stretch starts outside its chunk")
    decoder.is_in_array, decoder.end_stretch = stretch.is_in_array, stretch.end
    load(decoder, chunk)
    decoder.stretch_start = decoder.at = decoder.at + start
    decoder.index_before_stretch = decoder.event_index
    expect_bytes(&decoder.stream, decoder.end - decoder.at)
    return 0


cdef inline object read_in_stretch(EventDecoder decoder):
    """Returns the next event. At anything else, it ends the stretch and returns None."""
    cdef Cursor at = after_space(decoder.at, decoder.end)
    if decoder.is_in_array and decoder.at != decoder.stretch_start:
        at = after_space(at + 1, decoder.end) if at < decoder.end and at[0] == c"," else decoder.end
    cdef Span payload = Span(at, min(decoder.end - at, decoder.cap))
    ending = CLOSING_BRACE if decoder.is_in_array else LINE_END
    event = read_json_event(&decoder.stream, &payload, ending, <PyObject*>decoder.view)
    if event is None:
        end_stretch, decoder.end_stretch = decoder.end_stretch, None
        count = decoder.event_index - decoder.index_before_stretch
        line_ends = count_line_ends(decoder.stretch_start, decoder.at)
        end_stretch(decoder.at - decoder.stretch_start, count, line_ends)
    else:
        decoder.at = payload.start + payload.size
    return event


cdef Py_ssize_t count_line_ends(Cursor at, Cursor end) noexcept:
    """Counts LFs. `bytes.count` takes a byte at a time, and would slow reading by a third."""
    cdef Py_ssize_t count = 0
    at = <Cursor>memchr(at, c"\n", end - at)
    while at != NULL:
        at, count = <Cursor>memchr(at + 1, c"\n", end - at - 1), count + 1
    return count


cdef inline Cursor after_space(Cursor at, Cursor end) noexcept:
    while at < end and at[0] in b" \t\r\n":
        at += 1
    return at


def decode_message(data, *, on_warning=None):
    """Returns the event in one protobuf message, with no checks.

    Args:
        data: The message, without its length prefix.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Returns:
        The event, or None for a keep-alive. An event type that is newer than this package gives
        None too, with a warning.

    Raises:
        DecodeError: The bytes are no AG-UI event.
    """
    cdef bytes message = data if type(data) is bytes else owned_bytes(data)
    cdef StreamState stream
    memset(&stream, 0, sizeof(stream))
    stream.keep_raw, stream.continued_kind = True, -1
    try:
        event = read_proto_event(&stream, Span(<Cursor>message, len(message)), <PyObject*>None)
    finally:
        forget_stream(&stream)
    return event or read_frame(message, None, True, handler_or_log(on_warning)) or None
