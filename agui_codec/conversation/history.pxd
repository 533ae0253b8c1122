cimport cython
from libc.stdint cimport int64_t

from agui_codec.conversation.arguments cimport BracketScanner
from agui_codec.conversation.editing cimport DeltaBuffer


@cython.final
cdef class Entry:
    cdef dict message
    cdef Entry previous, next, last_result
    cdef int64_t block, serial, birth, turn
    cdef Call call
    cdef DeltaBuffer buffer


@cython.final
cdef class MessageList:
    cdef Entry _head
    cdef int64_t count
    cdef dict _by_id, ordinary, activities, reasoning

    @cython.locals(entry=Entry, entries=list)
    cdef list in_order(self)

    @cython.locals(entries=list)
    cdef Entry find(self, message_id)
    cdef list with_id(self, message_id)
    cdef unused_id(self, wanted_id)
    cdef Entry append(self, dict message)

    @cython.locals(entry=Entry, namesakes=list)
    cdef Entry new_entry(self, dict message)

    @cython.locals(place=Entry, following=Entry)
    cdef link_behind(self, Entry parent, Entry result)
    cdef unlink(self, Entry entry)

    @cython.locals(entry=Entry, moved=list, place=Py_ssize_t)
    cdef put_in_order(self, list entries)

    @cython.locals(entry=Entry)
    cdef remove(self, list entries)
    cdef replace(self, Entry entry, dict message)
    cdef rename(self, Entry entry, message_id)
    cdef _link(self, Entry entry, Entry previous)
    cdef dict _group_of(self, dict message)
    cdef _leave_group(self, Entry entry)


@cython.final
cdef class Call:
    cdef readonly dict tool_call, results
    cdef readonly Entry parent
    cdef object queue, _compared
    cdef bint is_indexed
    cdef DeltaBuffer buffer
    cdef BracketScanner _scanner

    cpdef arguments(self)
    cdef rewrite(self, name, arguments)
    cpdef tuple signature(self)
    cdef bint is_marked(self) except -1
    cdef bint is_superseded(self) except -1
    cpdef bint is_unclosed(self) except -1
    cdef bint is_whole(self) except -1
    cdef bint looks_complete(self) except -1
    cdef Entry latest_result(self)

    @cython.locals(latest=Entry)
    cdef bint is_answered(self) except -1
    cdef BracketScanner _scanned(self)


@cython.final
cdef class History:
    cdef MessageList entries
    cdef dict calls, _twins, _early_results
    cdef int64_t _last_user_block, _turn

    @cython.locals(calls=list)
    cpdef Call newest_call(self, call_id)

    @cython.locals(call=Call)
    cpdef waiting_calls(self, call_id)

    @cython.locals(call=Call, waiting=Call)
    cdef Call call_for_result(self, call_id)

    @cython.locals(calls=list, other=Call, twin=Call)
    cdef Call twin_of(self, Call call)
    cdef Entry early_result(self, call_id, message_id)
    cdef bint is_in_earlier_turn(self, Entry entry) noexcept
    cdef Entry append(self, dict message)
    cdef extend(self, messages)

    @cython.locals(message=dict)
    cdef add_call(self, Entry parent, dict tool_call)
    cdef rewrite_call(self, Call call, name, arguments)

    @cython.locals(newest=Call, call=Call, is_followed=bint, is_listed=bint)
    cdef supersede(self, call_id, signatures)
    cdef remove_call(self, Call call)
    cdef add_result(self, dict message, Call call)
    cdef remove_result(self, Entry entry)

    @cython.locals(call=Call)
    cdef renew_result(self, Entry entry)
    cdef take_early_results(self, call_id)

    @cython.locals(call=Call)
    cdef overwrite(self, Entry entry, dict message)
    cdef truncate(self, Entry first)

    @cython.locals(message=dict, entry=Entry, placed=list, left=list, is_in_order=bint)
    cdef list take_snapshot(self, list snapshot)

    @cython.locals(entry=Entry, message=dict, group=dict, entries=list)
    cdef dict _replaceable_by(self, list snapshot)

    @cython.locals(earlier=Call, later=Call)
    cdef bint _has_swapped_namesakes(self) except -1

    @cython.locals(call=Call, found=list)
    cdef list _calls_with_ids_of(self, dict calls)

    @cython.locals(old=Call, heir=Call, entry=Entry, again=Entry)
    cdef list _keep_results(self, dict bereft, list rivals)

    @cython.locals(entry=Entry, call=Call)
    cdef list _calls_with_misplaced_results(self, list placed, bint is_in_order)

    @cython.locals(call=Call)
    cdef _gather_results(self, list calls)

    @cython.locals(earlier=Entry)
    cdef _link_as_latest(self, Entry entry, Call call)
    cdef _reindex(self, list entries)

    @cython.locals(entry=Entry, call=Call, message=dict)
    cdef _index_all(self, list entries)
    cdef _pair_contested(self, dict contested)
    cdef _index(self, Entry entry)

    @cython.locals(call=Call, earlier=Call, calls=list)
    cdef _index_call(self, Entry parent, dict tool_call)

    @cython.locals(passed=Call)
    cdef _pair(self, Entry entry, call_id, Call call)

    @cython.locals(entry=Entry, call=Call)
    cdef _pair_early_results(self, call_id, bint this_turn_only)

    @cython.locals(entry=Entry, calls=list, place=Py_ssize_t)
    cdef _forget_call(self, Call call)

    @cython.locals(call=Call)
    cdef _forget_result(self, Entry entry)


cpdef calls_of(message)


@cython.locals(call=Call)
cpdef Call detached_call(dict tool_call)
cpdef bint is_own_result(dict result) except -1
cpdef set_mark(dict tool_call, key, bint is_set)


@cython.locals(entry=Entry, latest=Entry)
cdef list _later_results(Call old, Call heir)
cdef tuple _likeness(Call call, bint by_message, bint by_arguments)
cdef Entry _flushed(Entry entry)
cpdef _position_of(Entry entry)
cdef bint _precedes(Entry entry, Entry other) noexcept
