from kernels.writing cimport Output


cdef bint write_proto_event(Output* out, dict event) except -1
