from libc.stdint cimport uint8_t, uint32_t

from kernels.reading cimport Span
from agui_codec.codec.shapes cimport MAX_LITERAL_SIZE, Shape
from agui_codec.codec.protobuf.wire_table cimport Field


cdef class ProtoShape(Shape):
    cdef uint32_t arm_tag
    cdef uint8_t type_number
    cdef uint8_t delta_tag
    cdef bint has_timestamp
    # The fields between the base and the delta, and then those after the delta.
    cdef uint8_t[MAX_LITERAL_SIZE] literal
    cdef Py_ssize_t before_size
    cdef Py_ssize_t after_size


cdef Shape learn_shape(Span frame, Field arm, dict event)
