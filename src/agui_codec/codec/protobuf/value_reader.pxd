from kernels.reading cimport Cursor


cdef class Unsure(Exception):
    pass


cdef object read_text(Cursor at, Cursor end)
cdef object read_value(Cursor at, Cursor end, int levels)
cdef dict read_struct(Cursor at, Cursor end, int levels)
