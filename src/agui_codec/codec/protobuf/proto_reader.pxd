from kernels.reading cimport Span
from agui_codec.codec.shapes cimport RecentShapes
from agui_codec.codec.protobuf.wire_table cimport Field, Message


cdef class ProtoReader:
    cdef bint keep_raw
    cdef Message envelope
    cdef Field base_field
    cdef Py_ssize_t items_left
    cdef RecentShapes shapes

    cdef object read(self, Span frame, Py_ssize_t* shape)
