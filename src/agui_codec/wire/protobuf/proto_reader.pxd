from agui_codec.schema.event_kinds cimport EventView
from kernels.reading cimport Span


cdef object read_proto_event(Span frame, bint keep_raw, EventView view)
