"""`EventDecoder`, native engine."""

from agui_codec._native.decoder cimport Decoder
from agui_codec._native.json_events cimport JsonReader
from agui_codec._native.kernels cimport Span, utf8_text
from agui_codec._native.sse cimport SseFramer

from agui_codec.codec.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.codec.sse_events import read_payload
from agui_codec.limits import DEFAULT_MAX_FRAME_SIZE


cdef class EventDecoder(Decoder):
    """Turns the chunks of a response body into events, exactly as they were sent."""

    cdef JsonReader json

    def __cinit__(self):
        self.json = JsonReader()

    def __init__(self, content_type=SSE_MEDIA_TYPE, *, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        wire_of(content_type)
        self.start(SseFramer(max_frame_size))

    cdef object convert(self, Span payload):
        event = self.json.read(payload)
        if event is not None:
            return event
        text = utf8_text(payload.start, payload.size)
        return read_payload(text, self.framer.frame_offset, self.flushed)
