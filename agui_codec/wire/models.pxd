cimport cython

from agui_codec.schema.outline cimport Outline

cpdef bint is_model(value) except -1


@cython.locals(inner=Outline)
cdef bint _holds_model(members, Outline outline) except -1
