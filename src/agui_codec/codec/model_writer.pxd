from kernels.writing cimport Output


cdef bint write_json_model(Output* out, model) except -1
cdef dict model_members(model)
