from agui_codec._native.kernels cimport Span
from agui_codec._native.shapes cimport RecentShapes


cdef class ProtoReader:
    cdef bint keep_raw
    cdef Py_ssize_t items_left
    cdef RecentShapes shapes

    cdef object read(self, Span frame, Py_ssize_t* shape)
