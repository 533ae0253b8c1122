from agui_codec._native.output cimport Output


cdef bint write_proto_event(Output* out, dict event) except -1
