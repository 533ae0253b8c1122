from kernels.building cimport Builder
from kernels.reading cimport Cursor


cdef bint push_unescaped(Builder* values, Cursor at, Cursor end, bint may_recur) noexcept
