from cpython.ref cimport PyObject

from agui_codec.wire.walk cimport StreamState
from kernels.reading cimport Span


cdef object read_proto_event(StreamState* stream, Span frame, PyObject* view)
