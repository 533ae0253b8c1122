from agui_codec.schema.event_kinds cimport EventView
from kernels.reading cimport Span


cdef object read_json_event(Span* text, bint is_open_ended, bint keep_raw, EventView view)
