cimport cython

cimport agui_codec.schema.event_kinds as kinds
from agui_codec.pipeline.ordering cimport Verifier
from agui_codec.schema.event_kinds cimport EventView

cdef tuple _RULES


@cython.final
cdef class _ChunkRules:
    cdef object noun, id_key, start_type, delta_type, end_type
    cdef object first_key, second_key, required_key, default_role


@cython.final
cdef class ChunkedItem:
    cdef _ChunkRules rules
    cdef object id, owner, first_fixed, second_fixed
    cdef int kind

    @cython.locals(rules=_ChunkRules, event=dict)
    cdef dict open(self, EventView view)
    cdef bint is_continued_by(self, EventView view) except -1

    @cython.locals(event=dict)
    cdef dict event_of(self, event_type)

    @cython.locals(event=dict)
    cdef dict delta_event(self, delta)
    cdef int show(self, EventView view, event, int phase) except -1


@cython.final
cdef class ChunkExpander:
    cdef Verifier _verifier
    cdef dict _by_owner, _of_subagents
    cdef ChunkedItem latest
    cdef EventView _made

    cdef expand(self, EventView view)

    @cython.locals(item=ChunkedItem, has_content=bint, event=dict)
    cdef int _expand_chunk(self, EventView view) except -1

    @cython.locals(item=ChunkedItem, items=dict)
    cdef ChunkedItem _continued_by(self, EventView view)

    @cython.locals(item=ChunkedItem)
    cdef ChunkedItem _open(self, EventView view)
    cdef _close(self, ChunkedItem item)
    cdef int _pass_on(self, ChunkedItem item, event, int phase) except -1


@cython.locals(item=ChunkedItem)
cdef ChunkedItem _only_one_of(dict items)
cdef bint _closes_all_items(int kind) noexcept
cdef bint _closes_no_item(int kind) noexcept
cdef _copy_member(dict event, chunk, key)
cdef int _check_unchanged(chunk, key, first) except -1
cdef int _require(_ChunkRules rules, key, value) except -1
