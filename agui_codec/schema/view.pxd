cimport cython

from agui_codec.schema cimport event_kinds as kinds


@cython.final
cdef class EventView:
    cdef object event, type, item_id, delta, subagent
    cdef int kind, phase
    cdef bint has_metadata, has_raw_event, may_have_surrogate

    cdef show(self, event)


@cython.locals(exact=dict)
cdef member(members, key)
