cimport cython
from libc.stdint cimport int64_t


@cython.final
cdef class Entry:
    cdef dict message
    cdef Entry previous, next, last_result
    cdef int64_t turn, serial


@cython.final
cdef class Entries:
    cdef Entry _head
    cdef int64_t _count
    cdef dict _by_id, tracked, activities, reasoning

    @cython.locals(entry=Entry)
    cdef list messages(self)
    cdef Entry find(self, message_id)
    cdef list with_id(self, message_id)
    cdef unused_id(self, taken_id)
    cdef Entry append(self, dict message)
    cdef Entry insert_behind(self, Entry holder, dict result)

    @cython.locals(place=Entry, following=Entry)
    cdef link_behind(self, Entry holder, Entry result)
    cdef unlink(self, Entry entry)

    @cython.locals(entry=Entry)
    cdef remove(self, list entries)

    @cython.locals(entry=Entry)
    cdef _forget_unlinked(self, message_id)
    cdef replace(self, Entry entry, dict message)
    cdef rename(self, Entry entry, message_id)
    cdef Entry _new_entry(self, dict message)
    cdef _link(self, Entry entry, Entry previous)
    cdef dict _group_of(self, dict message)
    cdef _leave_group(self, Entry entry)


cdef list in_order(entries)
cdef bint precedes(Entry first, Entry second) except -1
cpdef _position_of(Entry entry)
