cimport cython

from agui_codec.pipeline.position cimport Position
from agui_codec.schema.view cimport EventView


@cython.final
cdef class Delivery:
    cdef Position _position
    cdef object _next, _joiner
    cdef list _later
    cdef Py_ssize_t _later_taken

    cdef int deliver(self, EventView view) except -1
    cdef take(self)
    cdef list take_all(self)
    cdef bint holds_half_a_character(self) noexcept
    cdef inline int _add(self, event) except -1
    cdef _take_later(self)
    cdef _join_halves(self, event)
