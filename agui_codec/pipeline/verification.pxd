cimport cython

from agui_codec.schema cimport event_kinds as kinds
from agui_codec.pipeline.delivery cimport Delivery
from agui_codec.pipeline.owners cimport Owners
from agui_codec.schema.view cimport EventView


@cython.final
cdef class _Run:
    cdef Owners _owners
    cdef tuple _open
    cdef int _last_delta_kind
    cdef object _last_delta_id
    cdef dict _steps, _subagents

    cdef inline int follow_item(self, EventView view) except -1

    @cython.locals(kind=int)
    cdef int follow(self, EventView view) except -1

    @cython.locals(ids=dict)
    cdef int _update_open_items(self, EventView view) except -1
    cdef _start_step(self, subagent, name)
    cdef _finish_step(self, subagent, name)
    cdef _start_subagent(self, subagent, parent)
    cdef _end_subagent(self, subagent)
    cdef _check_all_closed(self)


@cython.final
cdef class Verifier:
    cdef Delivery _delivery
    cdef _Run _run
    cdef int _ended_by

    cdef bint is_complete(self) noexcept

    @cython.locals(run=_Run)
    cdef int verify(self, EventView view) except -1
    cdef _between_runs(self, EventView view)
