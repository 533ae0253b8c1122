cimport cython

from agui_codec.wire.decoders cimport EventDecoder


@cython.final
cdef class ModelBuilder:
    cdef object _validate
    cdef object _root
    cdef list _fillers_by_kind

    cpdef build(self, plain)
    cdef int build_continuations_of(self, EventDecoder decoder) except -1
