cimport cython


@cython.locals(used=list)
cpdef _nest_content(tuple allowed, dict fields)
cdef tuple _allowed_for(dict message)
