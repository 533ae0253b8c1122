from libc.stdint cimport int64_t

from agui_codec.schema.event_kinds cimport EventView
from agui_codec.wire.framers cimport Framer
from agui_codec.wire.incremental cimport Incremental
from kernels.reading cimport Span


cdef class Decoder(Incremental):
    # None once the body has been read, or cannot be.
    cdef Framer framer
    cdef object backlog
    cdef Py_ssize_t backlog_size
    cdef bint is_flushed

    cdef int start(self, Framer framer, max_frame_size) except -1
    cdef int stop(self) except -1
    cdef object convert(self, Span payload)


cdef class EventDecoder(Decoder):
    cdef bint is_sse
    cdef bint keep_raw
    cdef object on_warning
    # Where a clean event is shown, which spares a pipeline its own look at it.
    cdef EventView view
    # The latest item's place in the stream. Events that were dropped count too.
    cdef int64_t event_index
    cdef readonly int64_t frame_offset
    """Where in the body the latest item's frame starts."""
    cdef readonly Py_ssize_t frame_size
    """The number of bytes in the latest item's payload."""

    cdef _produce(self)
    cdef int _set_up(self, content_type, max_frame_size, on_warning, bint keep_raw) except -1
