from kernels.building cimport Builder
from kernels.reading cimport Cursor


cdef struct Reader:
    Cursor start
    Cursor end
    bint skipped_event_member
    Builder values


cdef Cursor read_members(Reader* reader, Cursor at, int levels, bint keep_raw) noexcept
cdef Cursor read_scalar(Reader* reader, Cursor at, bint may_recur) noexcept
