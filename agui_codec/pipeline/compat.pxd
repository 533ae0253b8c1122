cimport cython

from agui_codec.pipeline.position cimport Position
from agui_codec.schema cimport view as views


@cython.final
cdef class Compatibility:
    cdef Position _position
    cdef dict _thinking_ids
    cdef object _nulls

    cdef translate(self, event)
    cdef start_run(self, event)


cdef bint declares_another_version(started) except -1
