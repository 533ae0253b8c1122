cimport cython

from agui_codec._base.objects cimport copied
from agui_codec.conversation.history cimport Call, Entry, History
from agui_codec.conversation.reducer cimport Reducer
from agui_codec.schema cimport event_kinds as kinds


@cython.final
cdef class ThreadState:
    cdef readonly Reducer reducer
    cdef readonly list interrupts
    cdef readonly object interrupted_run_id
    cdef dict _pending
    cdef set _about_results
    cdef bint _are_declared, _is_stopped, _is_running
    cdef object _frontend_tools, _interrupted

    cpdef list messages(self)

    @cython.locals(call=Call)
    cpdef bint is_answerable(self, call_id) except -1

    @cython.locals(call=Call)
    cdef list _answerable_calls(self, call_ids)
    cpdef check_answered(self, frontend_tools, list new)
    cpdef begin_response(self, list added, frontend_tools)
    cpdef int observe(self, event, int kind) except -1
    cdef _restore(self, interrupts)
    cdef _finish(self, outcome, run_id)
    cdef _stop(self)
    cdef _keep(self, list interrupts)
    cdef _update_marks(self)
    cdef dict _pending_ids(self)

    @cython.locals(call=Call, latest=Entry)
    cdef bint _has_result(self, interrupt) except -1


@cython.locals(call=Call)
cdef bint _looks_complete(tool_call) except -1
cdef bint _has_user_message(list messages) except -1
