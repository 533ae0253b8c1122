cimport cython
from libc.stdint cimport int64_t

from agui_codec.conversation cimport entries as ordering
from agui_codec.conversation.entries cimport Entries, Entry


@cython.final
cdef class Call:
    cdef dict members, own_result, results
    cdef Py_ssize_t user_count
    cdef Entry holder
    cdef bint is_answered
    cdef object scan


@cython.final
cdef class History:
    cdef Entries entries
    cdef dict _calls, _waiting, _held, _results, _answers, _early_results
    cdef int64_t _last_user_turn
    cdef Py_ssize_t _user_count

    @cython.locals(call=Call, entry=Entry)
    cdef tuple memory(self)

    @cython.locals(call=Call)
    cdef recall(self, tuple memory)
    cdef forget_dropped(self, dict by_call_id)
    cdef dict message(self, message_id)
    cdef list calls_with(self, call_id)
    cdef Call newest_call(self, call_id)
    cdef Call waiting_call(self, call_id)
    cdef Call call_for_result(self, call_id)
    cdef list all_calls(self)
    cdef Call call_within(self, message_id, call_id)
    cdef Entry result(self, message_id, call_id)
    cdef Call call_answered_by(self, Entry result)
    cdef bint is_before_last_user_message(self, Entry entry) noexcept
    cdef Entry append(self, dict message)
    cdef take_early_result(self, call_id)
    cdef add_call(self, Entry holder, dict members)

    @cython.locals(call=Call)
    cdef add_result(self, dict message, sent_id)

    @cython.locals(call=Call)
    cdef renew_result(self, Entry entry)
    cdef remove_waiting_call(self, Call call)
    cdef overwrite(self, Entry entry, dict message)

    @cython.locals(message=dict)
    cdef take_snapshot(self, list snapshot)

    @cython.locals(entry=Entry, call=Call)
    cdef _place_results(self)
    cdef _make_latest(self, Call call, Entry entry)

    @cython.locals(call=Call)
    cdef _gather_results(self, list calls)

    @cython.locals(entry=Entry)
    cdef dict _replaceable_by(self, list snapshot)

    @cython.locals(entry=Entry)
    cdef _index(self, list entries)

    @cython.locals(entry=Entry, early=list)
    cdef _pair_early_results(self, call_id, bint this_turn_only)
    cdef _index_one(self, Entry entry)
    cdef _index_call(self, Entry holder, dict members)
    cdef Call _call_before(self, call_id)
    cdef _index_result(self, Entry entry, Call call)
    cdef _stop_waiting(self, call_id)


@cython.locals(history=History, call=Call, entry=Entry)
cpdef dict results_by_call(messages)
