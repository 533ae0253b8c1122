cdef dict model_members(model)
