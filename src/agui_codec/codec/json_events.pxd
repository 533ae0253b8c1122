from kernels.reading cimport Span
from agui_codec.codec.shapes cimport RecentShapes


cdef class JsonReader:
    cdef bint keep_raw
    cdef object parse_json
    cdef object refusal
    cdef RecentShapes shapes

    cdef object read(self, Span payload, Py_ssize_t* shape)
