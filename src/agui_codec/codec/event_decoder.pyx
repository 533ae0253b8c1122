"""`EventDecoder` and `decode_message`, native engine."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int64_t

from agui_codec.framing.decoder cimport Decoder
from agui_codec.codec.json_events cimport JsonReader
from agui_codec.codec.json_shape cimport read_next_frame
from kernels.reading cimport Cursor, Span, utf8_text
from agui_codec.framing.length_prefix cimport PrefixFramer
from agui_codec.codec.protobuf.proto_events cimport ProtoReader
from agui_codec.framing.sse cimport SseFramer

from agui_codec.codec.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.codec.protobuf.events import read_frame
from agui_codec.codec.sse_events import read_payload
from agui_codec.framing.buffers import owned_bytes
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.warning import handler_or_log


cdef class EventDecoder(Decoder):
    """Turns the chunks of a response body into events, exactly as they were sent."""

    # One of the two readers is set.
    cdef JsonReader json
    cdef ProtoReader proto
    cdef object on_warning
    # Where in the body the latest item's frame starts, and the bytes in its payload.
    cdef readonly int64_t frame_offset
    cdef readonly Py_ssize_t frame_size

    def __init__(
        self,
        content_type=SSE_MEDIA_TYPE,
        *,
        max_frame_size=DEFAULT_MAX_FRAME_SIZE,
        on_warning=None,
        bint keep_raw=True,
    ):
        is_sse = wire_of(content_type) == SSE_MEDIA_TYPE
        json, proto = (JsonReader(keep_raw), None) if is_sse else (None, ProtoReader(keep_raw))
        on_warning = handler_or_log(on_warning)
        self.start(SseFramer(max_frame_size) if is_sse else PrefixFramer(max_frame_size))
        self.json, self.proto, self.on_warning = json, proto, on_warning

    cdef object read_ahead(self):
        cdef Span payload
        if self.json is None:
            return None
        self.shape = 0
        event = read_next_frame(self.json.shapes, <SseFramer>self.framer, &payload, &self.shape)
        if event is not None:
            self.frame_offset, self.frame_size = self.framer.frame_offset, payload.size
        return event

    cdef object convert(self, Span payload):
        self.frame_offset, self.frame_size = self.framer.frame_offset, payload.size
        self.shape = 0
        if self.json is not None:
            event = self.json.read(payload, &self.shape)
        else:
            event = self.proto.read(payload, &self.shape)
        if event is None:
            event = read_generally(self, payload)
        if event is False:
            self.dropped += 1
            return None
        return event


cdef object read_generally(EventDecoder decoder, Span payload):
    offset = decoder.frame_offset
    if decoder.json is not None:
        text = utf8_text(payload.start, payload.size)
        return read_payload(text, offset, decoder.json.keep_raw, decoder.flushed)
    data = PyBytes_FromStringAndSize(<const char*>payload.start, payload.size)
    return read_frame(data, offset, decoder.proto.keep_raw, decoder.on_warning)


def decode_message(data, *, on_warning=None):
    """The event in one protobuf message, or None, with a warning, if its type is unknown."""
    cdef bytes message = data if type(data) is bytes else owned_bytes(data)
    cdef Py_ssize_t shape
    event = ProtoReader(True).read(Span(<Cursor>message, len(message)), &shape)
    return event or read_frame(message, None, True, handler_or_log(on_warning)) or None
