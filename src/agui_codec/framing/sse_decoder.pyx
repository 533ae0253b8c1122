"""`SseDecoder`, native engine."""

from cpython.ref cimport Py_INCREF, PyObject

from agui_codec.framing.decoder cimport Decoder
from agui_codec.framing.sse cimport SseFramer
from kernels.reading cimport Span, utf8_text

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.framing.sse_frame import SseFrame


cdef extern from "structmember.h":
    ctypedef struct PyMemberDef:
        Py_ssize_t offset

    ctypedef struct PyMemberDescrObject:
        PyMemberDef* d_member

    object PyType_GenericAlloc(void* frame_class, Py_ssize_t items)


cdef Py_ssize_t offset_of(str slot) except -1:
    descriptor = getattr(SseFrame, slot)
    return (<PyMemberDescrObject*>descriptor).d_member.offset


# The frozen dataclass's __init__ would cost several times as much as finding the frame.
cdef object frame_class = SseFrame
cdef Py_ssize_t[4] slots = [
    offset_of("data"), offset_of("event"), offset_of("id"), offset_of("retry")
]


cdef inline void fill_slot(frame, int place, value) noexcept:
    Py_INCREF(value)
    (<PyObject**>(<char*><PyObject*>frame + slots[place]))[0] = <PyObject*>value


cdef class SseDecoder(Decoder):
    """SseDecoder(max_frame_size=8388608)
--

    Turns the chunks of a `text/event-stream` body into `SseFrame`s.
    """

    def __init__(self, max_frame_size=DEFAULT_MAX_FRAME_SIZE):
        cdef SseFramer framer = SseFramer()
        framer.keeps_fields = True
        self.start(framer, max_frame_size)

    def next_frame(self):
        """The next complete frame, or None if it has not arrived."""
        return self.take()

    cdef object convert(self, Span payload):
        cdef SseFramer framer = <SseFramer>self.framer
        data = utf8_text(payload.start, payload.size)
        frame = PyType_GenericAlloc(<void*>frame_class, 0)
        fill_slot(frame, 0, data)
        fill_slot(frame, 1, framer.event)
        fill_slot(frame, 2, framer.id)
        fill_slot(frame, 3, framer.retry)
        return frame
