from cpython.ref cimport PyObject

from agui_codec.wire.walk cimport StreamState
from kernels.reading cimport Span


cdef object read_json_event(StreamState* stream, Span* text, bint is_open_ended, PyObject* view)
