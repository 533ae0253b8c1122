cimport cython

from agui_codec.pipeline.output cimport PipelineOutput
from agui_codec.schema cimport event_kinds as kinds
from agui_codec.schema.event_kinds cimport EventView


@cython.final
cdef class _Owners:
    cdef dict _messages, _tool_calls, _reasoning, _activities

    @cython.locals(owners=dict)
    cdef int open_item(self, EventView view) except -1
    cdef check_item(self, EventView view)
    cdef take_from(self, messages)

    @cython.locals(kind=int)
    cdef int follow(self, EventView view) except -1

    @cython.locals(item=int)
    cdef dict _of_items(self, EventView view)
    cdef dict _of_role(self, role)
    cdef dict _of_entity(self, subtype, entity_id)


@cython.final
cdef class _OpenRun:
    cdef _Owners _owners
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
    cdef PipelineOutput _output
    cdef _OpenRun _run
    cdef int _ended_by

    cdef bint is_complete(self) noexcept

    @cython.locals(run=_OpenRun)
    cdef int verify(self, EventView view) except -1
    cdef _between_runs(self, EventView view)


cdef int _check_owner(dict owners, item_id, claimed) except -1
