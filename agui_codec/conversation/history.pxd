cimport cython
from libc.stdint cimport int64_t

from agui_codec.conversation.arguments cimport BracketScanner
from agui_codec.conversation.editing cimport DeltaBuffer


@cython.final
cdef class Entry:
    cdef public dict message
    cdef public object group
    cdef public int64_t block, position, birth
    cdef public Entry holder
    cdef public DeltaBuffer buffer


@cython.final
cdef class Call:
    cdef public dict tool_call, results
    cdef public Entry parent
    cdef public tuple place
    cdef public DeltaBuffer buffer
    cdef public BracketScanner scanner

    cpdef arguments(self)
    cpdef bint has_mark(self, key) except -1
    cpdef set_mark(self, key, bint is_set)
    cpdef bint is_unclosed(self) except -1
    cpdef bint looks_complete(self) except -1
    cpdef Entry latest_result(self)
    cdef BracketScanner _scanned(self)


@cython.final
cdef class History:
    cdef readonly list calls
    cdef readonly dict calls_by_id
    cdef readonly Entry turn
    cdef int64_t count, _last_block, _turn_count
    cdef dict _entries, _by_id, _groups, _early_results
    cdef bint _is_sorted

    cpdef list in_order(self)
    cpdef Entry find(self, message_id)
    cpdef bint is_in_turn(self, Entry entry) except -1
    cpdef id_for(self, message_id, kind)
    cpdef unused_id(self, wanted_id)

    @cython.locals(calls=list)
    cpdef Call newest_call(self, call_id)
    cpdef list calls_of_turn(self, call_id)

    @cython.locals(call=Call)
    cpdef list last_calls(self)

    @cython.locals(calls=list, low=Py_ssize_t, high=Py_ssize_t, middle=Py_ssize_t)
    cpdef Call call_for_result(self, call_id)
    cpdef Entry append(self, dict message)
    cpdef add(self, dict message)
    cpdef add_call(self, Entry parent, Call call)
    cpdef Entry add_result(self, dict message, Call call)
    cpdef make_latest(self, Entry result, Call call)
    cpdef regroup(self, Entry entry)
    cpdef remove(self, Entry entry)

    @cython.locals(entry=Entry, placed=list)
    cpdef list take_snapshot(self, list snapshot, activity_types)

    @cython.locals(entry=Entry, message=dict, same=list)
    cdef dict _replaced_by(self, list snapshot, activity_types)
    cdef dict _grouped(self)

    @cython.locals(previous=Entry, entry=Entry)
    cdef bint _keep_order_of_calls(self, list placed) except -1

    @cython.locals(entry=Entry, call=Call)
    cdef bint _gather_results(self, list placed, bint is_in_order) except -1

    @cython.locals(call=Call)
    cdef list _keep_results(self, list old_calls, set dropped)

    @cython.locals(entry=Entry)
    cdef Entry _new_entry(self, dict message)
    cdef _move_to_end(self, Entry entry)
    cdef _move(self, Entry entry, int64_t block)

    @cython.locals(entry=Entry)
    cdef _reindex(self, list entries)
    cdef _index(self, Entry entry)

    @cython.locals(calls=list)
    cdef _index_call(self, Entry parent, Call call)


cpdef kind_of(dict message)
cdef _pair(Entry result, Call call)
