from agui_codec._native.kernels cimport Span


cdef class JsonReader:
    cdef bint keep_raw
    # The shapes of recent deltas, the latest to be learned first.
    cdef list shapes

    cdef object read(self, Span payload)
