from agui_codec._native.kernels cimport Span


cdef class ProtoReader:
    cdef bint keep_raw
    cdef Py_ssize_t items_left
    # The shapes of recent deltas, the latest to be learned first.
    cdef list shapes

    cdef object read(self, Span frame)
