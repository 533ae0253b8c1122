from kernels.reading cimport Cursor


cdef Cursor skip_value(Cursor at, Cursor end, int levels) noexcept nogil
cdef Cursor skip_key(Cursor at, Cursor end) noexcept nogil
