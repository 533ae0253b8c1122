cimport cython

from agui_codec.conversation.history cimport Call, History
from agui_codec.conversation.reducer cimport Reducer


@cython.final
cdef class ThreadState:
    cdef readonly Reducer reducer
    cdef readonly list interrupts
    cdef dict _pending, _of_this_run, _stopped, _seen
    cdef set _about_results
    cdef bint _are_declared, _is_running
    cdef object _frontend_tools

    cdef observe(self, event)
    cdef _add_call(self, call_id)

    @cython.locals(history=History)
    cdef _observe_snapshot(self, messages)
    cdef _finish(self, outcome)
    cdef _stop(self)
    cdef list _complete_calls(self, call_ids)

    @cython.locals(call=Call)
    cdef bint _has_result(self, interrupt) except -1


cdef dict _calls_of_last_turn(messages)
