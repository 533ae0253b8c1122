cimport cython
from libc.stdint cimport int64_t

from agui_codec.schema.view cimport EventView


@cython.final
cdef class Position:
    cdef object on_warning
    cdef EventView _view
    cdef int64_t index, _warned_index, _warning_count
