cimport cython

from agui_codec.conversation cimport deltas as joining
from agui_codec.conversation cimport intake
from agui_codec.conversation.arguments cimport Scan
from agui_codec.conversation.deltas cimport Deltas
from agui_codec.conversation.entries cimport Entry
from agui_codec.conversation.history cimport Call, History


@cython.final
cdef class _Streaming:
    cdef object parent_id, complete_arguments
    cdef bint starts_over, keeps_arguments


@cython.final
cdef class Calls:
    cdef History _history
    cdef object _reporter
    cdef dict open_calls, _streaming, _started_by_subagent, _continuable
    cdef set _started_in_run, _answered_in_run

    cdef tuple memory(self)
    cdef recall(self, tuple memory)

    @cython.locals(streaming=_Streaming, call=Call, members=dict)
    cdef start(self, event)

    @cython.locals(streaming=_Streaming, call=Call)
    cdef Deltas open(self, event)

    @cython.locals(streaming=_Streaming, call=Call)
    cdef end(self, call_id, event)

    @cython.locals(known=Entry, earlier=Call, message=dict)
    cdef add_result(self, event)
    cdef stop_subagent(self, subagent)
    cdef forget_dropped(self)

    @cython.locals(call=Call)
    cdef end_run(self, bint was_stopped)
    cdef bint is_complete(self, Call call) except -1
    cdef _stop(self, call_ids)

    @cython.locals(parent=Entry)
    cdef _place(self, dict members, event)

    @cython.locals(call=Call)
    cdef dict _place_result(self, message_id, event)
    cdef _reopen(self, Call call, _Streaming streaming, event)
    cdef _start_over(self, Call call, _Streaming streaming, event)

    @cython.locals(call=Call)
    cdef _drop_if_replayed(self, Call answered, event)


cdef Scan _scan_of(Call call)
cdef bint _looks_complete(Call call) except -1
cdef bint _is_marked(Call call) except -1
cdef bint _is_unclosed(Call call) except -1
cdef _cut_off(Call call, _Streaming streaming)
cdef _unmark(dict members)
