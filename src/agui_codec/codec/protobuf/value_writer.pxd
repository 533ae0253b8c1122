from kernels.writing cimport Output


cdef bint write_value_field(Output* out, unsigned int tag, value, int levels) except -1
cdef bint write_struct_field(Output* out, unsigned int tag, dict members, int levels) except -1
