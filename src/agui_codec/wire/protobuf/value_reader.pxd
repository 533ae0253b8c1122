from kernels.building cimport Builder
from kernels.reading cimport Cursor


cdef bint read_value(Builder* values, Cursor at, Cursor end, int levels) noexcept
cdef bint read_struct(Builder* values, Cursor at, Cursor end, int levels) noexcept
