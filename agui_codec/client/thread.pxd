cimport cython

from agui_codec.conversation.folding cimport Folder


@cython.final
cdef class ThreadState:
    cdef readonly Folder folder
    cdef readonly list interrupts
    cdef dict _pending, _of_this_run, _stopped, _seen
    cdef set _answered_before
    cdef bint _are_declared, _is_running
    cdef object _frontend_tools

    cdef _add_call(self, call_id)
    cdef _follow_snapshot(self, messages)
    cdef _finish(self, outcome)
    cdef _stop(self)
    cdef bint _has_result(self, interrupt) except -1


cdef dict _calls_of_last_turn(messages)
