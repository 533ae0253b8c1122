cimport cython

from agui_codec.schema.outline cimport Outline


@cython.locals(count=Py_ssize_t, inner=Outline)
cdef Py_ssize_t _items_in(members, Outline outline) except -1
