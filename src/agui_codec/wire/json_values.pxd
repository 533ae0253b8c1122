from kernels.building cimport Builder
from kernels.reading cimport Cursor


cdef Cursor read_members(
    Builder* values, Cursor at, Cursor end, int levels, bint* skipped_event
) noexcept
cdef Cursor read_scalar(Builder* values, Cursor at, Cursor end) noexcept
cdef Cursor read_delta(Builder* values, Cursor at, Cursor end, int levels) noexcept
