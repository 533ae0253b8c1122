cimport cython

cimport agui_codec.schema.event_kinds as kinds


@cython.final
cdef class _NullPlaces:
    cdef tuple keys
    cdef dict objects, lists


cdef dict _THINKING, _NULLS_BY_TYPE
cdef _NullPlaces _MEDIA_PART


@cython.final
cdef class Compatibility:
    cdef object _warn
    cdef dict _thinking_ids
    cdef set _reported_nulls

    cdef translate(self, event, event_type)
    cdef start_run(self, event)
    cdef _without_nulls(self, members, _NullPlaces places, tuple path)
    cdef _items_without_nulls(self, items, _NullPlaces places, tuple path)
    cdef _without_null_keys(self, members, _NullPlaces places, tuple path)
    cdef _report_null(self, tuple path)


cdef bint declares_another_version(started) except -1
cdef list _upgrade_parts(parts, tuple path, warn)


@cython.locals(modern=dict)
cdef _modern(part, tuple path, warn)
cdef list _identities(part)
cdef _text(value)
