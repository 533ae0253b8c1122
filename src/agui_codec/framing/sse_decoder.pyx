"""`SseDecoder` and its frames, native engine."""

cimport cython

from agui_codec.framing.decoder cimport Decoder
from kernels.reading cimport Span, ascii_text, is_ascii, utf8_text
from agui_codec.framing.sse cimport SseFramer

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.payload import require_event


@cython.final
@cython.no_gc
cdef class SseFrame:
    """`event` belongs to this frame alone. `id` and `retry` are the latest that the stream set."""

    cdef readonly str data
    cdef readonly str event
    cdef readonly str id
    cdef readonly object retry

    def __init__(self, data, event=None, id=None, retry=None):
        self.data, self.event, self.id, self.retry = data, event, id, retry

    def to_event(self):
        """The AG-UI event in `data`. Raises `InvalidEventError` if it holds none."""
        return require_event(self.data)

    def __reduce__(self):
        return SseFrame, (self.data, self.event, self.id, self.retry)

    def __eq__(self, other):
        if type(other) is not SseFrame:
            return NotImplemented
        return self.__reduce__() == other.__reduce__()

    def __hash__(self):
        return hash(self.__reduce__()[1])

    def __repr__(self):
        return "SseFrame(data=%r, event=%r, id=%r, retry=%r)" % self.__reduce__()[1]


cdef class SseDecoder(Decoder):
    """Turns the chunks of a `text/event-stream` body into `SseFrame`s."""

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        cdef SseFramer framer = SseFramer(max_frame_size)
        framer.keeps_fields = True
        self.start(framer)

    def next_frame(self):
        """The next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        cdef SseFramer framer = <SseFramer>self.framer
        cdef SseFrame frame = SseFrame.__new__(SseFrame)
        if is_ascii(payload.start, payload.start + payload.size):
            frame.data = <str>ascii_text(payload.start, payload.size)
        else:
            frame.data = <str>utf8_text(payload.start, payload.size)
        frame.event, frame.id, frame.retry = framer.event, framer.id, framer.retry
        return frame
