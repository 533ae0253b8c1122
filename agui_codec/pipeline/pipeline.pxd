cimport cython
from libc.stdint cimport int64_t

from agui_codec._base cimport reporting
from agui_codec._base.exclusive cimport Exclusive
from agui_codec.schema cimport clean
cimport agui_codec.schema.event_kinds as kinds
from agui_codec.pipeline cimport compat
cimport agui_codec.pipeline.enforcement as enforcement
from agui_codec.pipeline.chunks cimport ChunkExpander
from agui_codec.pipeline.compat cimport Compatibility
from agui_codec.pipeline.output cimport PipelineOutput
from agui_codec.pipeline.ordering cimport Verifier
from agui_codec.schema.event_kinds cimport EventView


cdef class Pipeline(Exclusive):
    cdef PipelineOutput output
    cdef tuple _middleware
    cdef EventView view
    cdef Compatibility _compatibility
    cdef Verifier _verifier
    cdef ChunkExpander _chunks
    cdef object _failure
    cdef bint has_more
    cdef str _dropped_error
    cdef tuple skipped_keys, _logged_keys

    cpdef feed(self, event)
    cpdef finish(self)
    cdef int _put(self, event, int64_t index) except -1

    @cython.locals(output=PipelineOutput)
    cdef _take(self)

    @cython.final
    cdef inline int _forget_event(self) except -1

    @cython.final
    cdef inline int _raise_failure(self) except -1

    @cython.final
    @cython.locals(is_shown=bint)
    cdef inline int _process(self, event) except -1
    cdef int _pass_through(self, event, Py_ssize_t place) except -1

    cdef int _set_up(self, middleware, on_warning) except -1
    cdef _start_run(self, event)
    cdef Compatibility _compatibility_stage(self)
    cdef _translated(self, event)
    cdef bint _enforce(self, event) except -1
    cdef _warn_of_skipped(self, tuple keys)

    @cython.final
    cdef tuple _quiet_keys(self)

    @cython.final
    cdef inline int _order(self) except -1

    cdef _note_type(self, event)


cdef _as_events(produced)
