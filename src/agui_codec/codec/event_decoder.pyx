"""`EventDecoder` and `decode_message`, native engine."""

from cpython.bytes cimport PyBytes_FromStringAndSize

from agui_codec._base.warning cimport handler_or_log
from agui_codec.codec.caches cimport forget_streams
from agui_codec.codec.json_reader cimport read_json_event
from agui_codec.codec.media cimport wire_of
from agui_codec.codec.protobuf.proto_reader cimport read_proto_event
from agui_codec.framing.length_prefix cimport PrefixFramer
from agui_codec.framing.sse cimport SseFramer, pass_frame, payload_ahead
from kernels.reading cimport Cursor, Span, utf8_text

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.wire.protobuf.message_reader import read_frame
from agui_codec.codec.sse_events import read_payload
from agui_codec.framing.buffers import owned_bytes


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
        cdef bint is_sse = wire_of(content_type) == SSE_MEDIA_TYPE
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
    """The event in one protobuf message, or None, with a warning, if its type is unknown."""
    cdef bytes message = data if type(data) is bytes else owned_bytes(data)
    event = read_proto_event(Span(<Cursor>message, len(message)), keep_raw=True, view=None)
    forget_streams()
    return event or read_frame(message, None, True, handler_or_log(on_warning)) or None
