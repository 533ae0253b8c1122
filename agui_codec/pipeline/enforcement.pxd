cimport cython

from agui_codec.schema.outline cimport Outline, outline_of


@cython.final
cdef class _Unknown:
    cdef object _key, _value


@cython.final
cdef class _Stripper:
    cdef list losses

    cdef strip(self, value, kind, tuple path)
    cdef _union(self, members, union, tuple path)

    @cython.locals(count=Py_ssize_t)
    cdef list _list(self, items, kind, tuple path)

    @cython.locals(count=Py_ssize_t)
    cdef _record(self, members, record, tuple path)
    cdef _lose_member(self, Py_ssize_t count_before, tuple path, unknown)
    cdef bint _has_room(self) except -1


cdef int check_size(event) except -1


@cython.locals(stripper=_Stripper)
cdef _strip_and_report(members, kind, warn)


@cython.locals(count=Py_ssize_t, inner=Outline)
cdef Py_ssize_t _items_in(members, Outline outline) except -1
