cimport cython

cimport agui_codec.schema.event_kinds as kinds


@cython.final
cdef class Compatibility:
    cdef object _warn
    cdef dict _thinking_ids
    cdef set _reported_nulls

    cdef translate(self, event, event_type)
    cdef start_run(self, event)
    cdef _without_nulls(self, members, places, tuple path)
    cdef _items_without_nulls(self, items, places, tuple path)


cdef bint declares_another_version(started) except -1
cdef list _upgrade_parts(parts, tuple path, warn)


@cython.locals(modern=dict)
cdef _modern(part, tuple path, warn)
cdef list _identities(part)
cdef _text(value)
