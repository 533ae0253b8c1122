from kernels.building cimport Builder
from kernels.reading cimport Cursor


cdef bint push_unescaped(Builder* builder, Cursor at, Cursor end) noexcept
