cimport cython

from agui_codec.schema cimport event_kinds as kinds
from agui_codec.pipeline.ordering cimport Verifier
from agui_codec.schema.event_kinds cimport EventView

cdef tuple _RULES


@cython.final
cdef class _ChunkRules:
    cdef object noun, id_key, start_type, delta_type, end_type, default_role
    cdef tuple required, fixed


@cython.final
cdef class _ChunkedItem:
    cdef _ChunkRules rules
    cdef object id, lane
    cdef int kind
    cdef tuple _fixed
    cdef dict _template

    @cython.locals(rules=_ChunkRules, event=dict)
    cdef dict open(self, EventView view)
    cdef bint is_continued_by(self, EventView view) except -1

    @cython.locals(place=Py_ssize_t)
    cdef int check_unchanged(self, chunk) except -1

    @cython.locals(event=dict)
    cdef dict event_of(self, event_type)

    @cython.locals(event=dict)
    cdef dict delta_event(self, EventView view)
    cdef int show(self, EventView view, event, int phase) except -1


@cython.final
cdef class ChunkExpander:
    cdef Verifier _verifier
    cdef dict _lanes
    cdef tuple _items
    cdef EventView _made

    cdef int expand(self, EventView view) except -1
    cdef int _close_lanes_before(self, EventView view) except -1

    @cython.locals(item=_ChunkedItem, has_content=bint)
    cdef int _expand_chunk(self, EventView view) except -1

    @cython.locals(item=_ChunkedItem, items=dict)
    cdef _ChunkedItem _continued_by(self, EventView view)

    @cython.locals(item=_ChunkedItem)
    cdef _ChunkedItem _open(self, EventView view)
    cdef _close(self, _ChunkedItem item)
    cdef int _pass_on(self, _ChunkedItem item, event, int phase) except -1


@cython.locals(item=_ChunkedItem)
cdef _ChunkedItem _only_one_of(dict items)
cdef bint _closes_all_lanes(int kind) noexcept
cdef bint _closes_no_lane(int kind) noexcept
cdef int _copy_members(dict event, chunk, tuple keys) except -1
cdef int _require(_ChunkRules rules, key, value) except -1
