cimport cython
from libc.stdint cimport int64_t

from agui_codec.pipeline.pipeline cimport Pipeline


@cython.final
cdef class BodyEncoder:
    cdef readonly bint has_failed, is_between_runs
    cdef readonly bytes keep_alive
    cdef readonly object error
    cdef bint _is_sse, _has_sent_error, _is_stripped
    cdef object _describe_error, _logged
    cdef Pipeline _pipeline
    cdef int64_t _index
    cdef object _event_type

    cdef _frame_or_failure(self, event)
    cdef _frame(self, given)
