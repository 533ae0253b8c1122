from cpython.ref cimport PyObject

from agui_codec.wire.walk cimport StreamState
from kernels.reading cimport Span

# What ends a payload. With any but the first, the text may go on past it.
cdef enum Ending:
    END_OF_TEXT
    BLANK_LINE
    LINE_END
    CLOSING_BRACE


cdef object read_json_event(StreamState* stream, Span* text, Ending ending, PyObject* view)
