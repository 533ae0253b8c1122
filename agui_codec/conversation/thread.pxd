cimport cython

from agui_codec._base.objects cimport copied
from agui_codec.conversation.history cimport Call
from agui_codec.conversation.reducer cimport Reducer
from agui_codec.schema cimport event_kinds as kinds


@cython.final
cdef class ThreadState:
    cdef readonly Reducer reducer
    cdef readonly object interrupted_run_id
    cdef list _interrupts
    cdef dict _offered
    cdef set _not_resumed, _settled, _awaited
    cdef bint _marks_any_tool, _is_stopped, _is_running
    cdef object _tools

    cpdef list messages(self)
    cpdef check_answered(self, tools, list new)
    cpdef begin_response(self, list added, tools)
    cpdef int observe(self, event, int kind) except -1
    cdef _restore(self, list interrupts)
    cdef _set_interrupts(self, list interrupts)
    cdef _finish(self, outcome, run_id)
    cdef _stop(self)
    cdef bint _has_withheld_calls(self) except -1
    cdef dict _candidates(self)

    @cython.locals(call=Call)
    cdef _update_marks(self, tools)
