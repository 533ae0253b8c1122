cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Entry:
    cdef dict message
    cdef Entry previous, next, last_result
    cdef int64_t block, serial


@cython.final
cdef class MessageList:
    cdef Entry _head
    cdef int64_t _count
    cdef dict _by_id, ordinary, activities, reasoning

    @cython.locals(entry=Entry)
    cdef list messages(self)
    cdef Entry find(self, message_id)
    cdef list with_id(self, message_id)
    cdef unused_id(self, wanted_id)
    cdef Entry append(self, dict message)
    cdef Entry new_entry(self, dict message)

    @cython.locals(place=Entry, following=Entry)
    cdef link_behind(self, Entry parent, Entry result)
    cdef unlink(self, Entry entry)

    @cython.locals(entry=Entry)
    cdef remove(self, list entries)
    cdef replace(self, Entry entry, dict message)
    cdef rename(self, Entry entry, message_id)
    cdef _link(self, Entry entry, Entry previous)
    cdef dict _group_of(self, dict message)
    cdef _leave_group(self, Entry entry)


@cython.final
cdef class Call:
    cdef dict tool_call, results, own_result
    cdef Entry parent
    cdef int64_t turn
    cdef object scanner


@cython.final
cdef class History:
    cdef MessageList entries
    cdef dict _calls, _waiting, _calls_by_parent, _results, _calls_by_result, _early_results
    cdef int64_t _last_user_block, _turn

    @cython.locals(call=Call, entry=Entry)
    cdef tuple save_state(self)

    @cython.locals(call=Call)
    cdef restore_state(self, tuple state)
    cdef dict message(self, message_id)
    cdef list all_calls(self)
    cdef Py_ssize_t call_count(self, call_id) except -1
    cdef Call newest_call(self, call_id)
    cdef Call waiting_call(self, call_id)
    cdef Call call_for_result(self, call_id)
    cdef Call call_in_message(self, message_id, call_id)
    cdef Call call_answered_by(self, Entry result)
    cdef Entry result(self, message_id, call_id)
    cdef bint is_in_earlier_turn(self, Entry entry) noexcept
    cdef forget_dropped_calls(self, dict by_call_id)
    cdef Entry append(self, dict message)
    cdef add_call(self, Entry parent, dict tool_call)
    cdef remove_waiting_call(self, Call call)

    @cython.locals(call=Call)
    cdef add_result(self, dict message, sent_id)

    @cython.locals(call=Call)
    cdef renew_result(self, Entry entry)
    cdef take_early_results(self, call_id)
    cdef overwrite(self, Entry entry, dict message)

    @cython.locals(message=dict)
    cdef take_snapshot(self, list snapshot)

    @cython.locals(entry=Entry)
    cdef dict _replaceable_by(self, list snapshot)

    @cython.locals(entry=Entry, call=Call)
    cdef list _calls_with_misplaced_results(self)

    @cython.locals(call=Call)
    cdef _gather_results(self, list calls)
    cdef _link_as_latest(self, Entry entry, call_id, Call call)

    @cython.locals(entry=Entry)
    cdef _reindex(self, list entries)

    @cython.locals(call=Call, newest=Call)
    cdef _index(self, Entry entry)
    cdef _index_call(self, Entry parent, dict tool_call)
    cdef _index_result(self, Entry entry, call_id, Call call)

    @cython.locals(entry=Entry, early=list)
    cdef _pair_early_results(self, call_id, bint this_turn_only)
    cdef _stop_waiting(self, call_id)


cpdef calls_of(message)


@cython.locals(history=History, call=Call, entry=Entry)
cpdef dict pair_results(messages)
cpdef _position_of(Entry entry)
