cimport cython

from agui_codec.pipeline.position cimport Position
from agui_codec.schema.view cimport EventView


@cython.final
cdef class Delivery:
    cdef Position _position
    cdef object first, _joiner
    cdef list _later
    cdef Py_ssize_t later_count

    cdef int deliver(self, EventView view) except -1
    cdef int advance(self) except -1
    cdef list take_all(self)
    cdef bint holds_half_a_character(self) noexcept
    cdef inline int _add(self, event) except -1
    cdef _join_halves(self, event)
