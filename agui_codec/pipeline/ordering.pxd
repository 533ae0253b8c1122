cimport cython

cimport agui_codec.schema.event_kinds as kinds
from agui_codec.pipeline.output cimport PipelineOutput
from agui_codec.schema.event_kinds cimport EventView

cdef int _MESSAGE, _TOOL_CALL, _REASONING, _ACTIVITY


@cython.final
cdef class Verifier:
    cdef PipelineOutput _output
    cdef bint _is_running
    cdef int _ended_by, _last_delta_kind
    cdef object _last_delta_id
    cdef Py_ssize_t _open_count
    cdef dict _flags, _steps, _subagents, _owners

    cdef int _forget_run(self) except -1
    cdef bint is_complete(self) noexcept
    cdef bint has_failed(self) noexcept
    cdef int verify(self, EventView view) except -1
    cdef int _between_runs(self, EventView view) except -1

    @cython.locals(kind=int)
    cdef int _follow_run(self, EventView view) except -1
    cdef _start_step(self, subagent, name)
    cdef _finish_step(self, subagent, name)
    cdef _start_subagent(self, subagent, parent)
    cdef _end_subagent(self, subagent)
    cdef int _check_all_closed(self) except -1

    @cython.locals(place=int, flags=int, is_open=bint)
    cdef int _follow_item(self, EventView view) except -1

    @cython.locals(flag=int)
    cdef _claim_item(self, EventView view, int flags)

    @cython.locals(kind=int, flag=int)
    cdef int _follow_owners(self, EventView view) except -1

    @cython.locals(flag=int)
    cdef int _take_owners_from(self, messages) except -1

    @cython.locals(flags=int)
    cdef bint _has_met(self, int flag, item_id) except -1
    cdef _owner_of(self, int flag, item_id)

    @cython.locals(flags=int)
    cdef int _set_owner(self, int flag, item_id, owner) except -1
    cdef int _check_owner(self, int flag, item_id, claimed) except -1


@cython.locals(item=int)
cdef int _flag_of_item(EventView view) noexcept
