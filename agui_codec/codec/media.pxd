cpdef str wire_of(content_type)
