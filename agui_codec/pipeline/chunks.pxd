cimport cython

from agui_codec.schema cimport event_kinds as kinds
from agui_codec.schema cimport view as views
from agui_codec.pipeline.verification cimport Verifier
from agui_codec.schema.view cimport EventView

cdef tuple _FORMS


@cython.final
cdef class _Stream:
    cdef object item, id, lane
    cdef int kind
    cdef tuple _fixed_keys
    cdef dict _fixed, _head

    cdef bint is_continued_by(self, EventView view) except -1
    cdef int check_unchanged(self, chunk) except -1
    cdef dict start_event(self, chunk)
    cdef dict end_event(self)

    @cython.locals(event=dict)
    cdef int turn_into_delta(self, EventView view) except -1


@cython.final
cdef class ChunkExpander:
    cdef Verifier _verifier
    cdef dict _lanes
    cdef tuple _streams
    cdef EventView _made

    cdef int expand(self, EventView view) except -1
    cdef int _close_lanes_before(self, EventView view) except -1

    @cython.locals(stream=_Stream, has_content=bint)
    cdef int _expand_chunk(self, EventView view) except -1

    @cython.locals(stream=_Stream)
    cdef _Stream _continued_by(self, EventView view)

    @cython.locals(stream=_Stream)
    cdef _Stream _open(self, EventView view)
    cdef _close(self, _Stream stream)
    cdef _pass_on(self, dict event)


@cython.locals(stream=_Stream)
cdef _Stream _only_one_of(streams)
cdef bint _closes_all_lanes(int kind) noexcept
cdef bint _closes_no_lane(int kind) noexcept
cdef dict _with_members(dict event, chunk, tuple keys)
