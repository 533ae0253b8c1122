cimport cython
from libc.stdint cimport int64_t, uint64_t

cimport agui_codec._base.reporting as reporting
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView


@cython.final
cdef class PipelineOutput:
    cdef object first, _joiner, on_warning
    cdef list _later, _redactors
    cdef Py_ssize_t later_count
    cdef uint64_t wanted_kinds
    cdef EventView _view
    cdef int64_t index, _warned_index, _warning_count

    cdef int deliver(self, EventView view) except -1
    cdef int advance(self) except -1
    cdef list take_all(self)
    cdef bint holds_half_a_character(self) noexcept
    cdef inline int _add(self, event) except -1
    cdef _join_halves(self, EventView view)
    cdef tuple adopt_redactors(self, tuple middleware)
    cpdef without_secrets(self, error)
    cdef str _describe(self, str where, note)
