from agui_codec.wire.shape cimport Shape
from agui_codec.schema.clean cimport Findings
from kernels.reading cimport Span


cdef Shape json_shape_of(Span payload, dict event, Findings* found)
