cimport cython

from agui_codec.conversation cimport editing
from agui_codec.conversation.editing cimport DeltaBuffer, Editor
from agui_codec.conversation.history cimport Call, Entry, History


@cython.final
cdef class CallReducer:
    cdef History _history
    cdef Editor _editor
    cdef readonly dict of_run
    cdef dict buffers, known, _held, _echoes, _earlier, _by_subagent, _answered
    cdef bint _is_running

    cpdef Call streamed(self, call_id)

    @cython.locals(call=Call)
    cdef start(self, dict event)
    cdef DeltaBuffer open_buffer(self, dict event)
    cdef end(self, dict event)
    cdef add_result(self, dict event)

    @cython.locals(call=Call)
    cdef take_snapshot(self, list messages, activity_types, dict event)
    cpdef mark_open_calls(self)
    cdef begin_run(self)
    cdef end_run(self, bint was_stopped)
    cdef take_outcome(self, outcome)
    cdef DeltaBuffer _open_buffer(self, Call call, call_id)
    cdef _note_progress(self, call_id, progress)
    cdef _begin(self, Call call, dict start)

    @cython.locals(count=Py_ssize_t)
    cdef bint _is_echo(self, likeness, start) except -1
    cdef _settle(self, call_id)
    cdef _place(self, Call call, dict start)
    cdef Entry _new_parent(self, dict start, free_id)
    cdef _notify_end(self, Call call)

    @cython.locals(call=Call)
    cdef list _note_known_calls(self)
    cdef Entry _result_to_update(self, dict event, Call call)
    cdef Entry _new_result(self, dict event, Call call)
