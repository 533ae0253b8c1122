from agui_codec.wire.protobuf.wire_table cimport Field
from agui_codec.wire.shape cimport Scalar, Shape
from agui_codec.schema.clean cimport Findings
from kernels.building cimport Builder
from kernels.reading cimport Cursor, Span


cdef Shape proto_shape_of(Span body, Field* arm, dict event, Findings* found)
cdef Cursor read_proto_scalar(Builder* values, Cursor at, Cursor end, Scalar* scalar) noexcept
