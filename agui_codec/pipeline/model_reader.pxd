cimport cython

from agui_codec.pipeline.reader cimport EventReader
from agui_codec.wire.model_builder cimport ModelBuilder


cdef class ModelReader(EventReader):
    cdef ModelBuilder _builder

    cdef _produce(self)


@cython.locals(reader=ModelReader)
cpdef ModelReader new_model_reader(
    ModelBuilder builder, content_type, types, middleware, max_frame_size, on_warning, bint keep_raw
)
