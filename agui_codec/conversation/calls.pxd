cimport cython

from agui_codec.conversation cimport editing
from agui_codec.conversation.editing cimport DeltaBuffer, Editor
from agui_codec.conversation.history cimport Call, Entry, History


@cython.final
cdef class _OpenCall:
    cdef object parent_id, complete_arguments
    cdef bint starts_over, keeps_arguments


@cython.final
cdef class CallReducer:
    cdef History _history
    cdef Editor _editor
    cdef dict buffers, _open, _started_by_subagent, _continuable
    cdef set _started_in_run, _answered_in_run

    cdef tuple save_state(self)
    cdef restore_state(self, tuple state)

    @cython.locals(opened=_OpenCall, call=Call, tool_call=dict)
    cdef start(self, event)

    @cython.locals(opened=_OpenCall, call=Call)
    cdef DeltaBuffer open_buffer(self, event)

    @cython.locals(opened=_OpenCall, call=Call)
    cdef end(self, event)

    @cython.locals(message=dict)
    cdef add_result(self, event)
    cdef stop_subagent(self, subagent_id)
    cdef forget_dropped_calls(self)

    @cython.locals(call=Call)
    cdef end_run(self, bint was_stopped)
    cdef bint is_complete(self, Call call) except -1
    cdef _stop(self, call_ids)

    @cython.locals(parent=Entry)
    cdef _place_call(self, dict tool_call, event)

    @cython.locals(known=Entry, answered=Call)
    cdef dict _result_to_update(self, event)

    @cython.locals(call=Call)
    cdef dict _place_result(self, message_id, event)
    cdef _reopen(self, Call call, _OpenCall opened, event)
    cdef _start_over(self, Call call, _OpenCall opened, event)

    @cython.locals(call=Call)
    cdef _drop_if_replayed(self, Call answered, event)


@cython.final
cdef class _BracketScanner:
    cdef Py_ssize_t _length, _depth
    cdef bint _in_string, _is_escaped, _has_opened

    cdef bint is_unclosed(self, text) except -1
    cdef bint is_whole(self, text) except -1

    @cython.locals(unread=str, character=Py_UCS4)
    cdef _read(self, text)


cdef _BracketScanner _scanner_of(Call call)
cdef bint _looks_complete(Call call) except -1
cdef bint _is_marked(Call call) except -1
cdef bint _is_unclosed(Call call) except -1
cdef _cut_off(Call call, _OpenCall opened)
cdef _unmark(dict tool_call)
