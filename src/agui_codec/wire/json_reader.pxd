from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.walk cimport StreamState
from kernels.reading cimport Span


cdef object read_json_event(StreamState* stream, Span* text, bint is_open_ended, EventView view)
