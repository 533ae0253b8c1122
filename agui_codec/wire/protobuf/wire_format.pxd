cimport cython
from libc.stdint cimport uint64_t

ctypedef (uint64_t, Py_ssize_t, Py_ssize_t) FoundField
ctypedef (uint64_t, Py_ssize_t) FoundNumber

cdef uint64_t VARINT, FIXED64, DELIMITED, START_GROUP, END_GROUP, FIXED32
cdef uint64_t _NULL_TAG, _NUMBER_TAG, _STRING_TAG, _BOOL_TAG, _STRUCT_TAG, _LIST_TAG
cdef uint64_t _ITEM_TAG, _KEY_TAG, _ENTRY_VALUE_TAG


@cython.locals(tag=uint64_t, wire_type=uint64_t, size=uint64_t, room=uint64_t, start=Py_ssize_t)
cdef FoundField next_field(bytes data, Py_ssize_t at, Py_ssize_t end) except *


@cython.locals(number=uint64_t, byte=uint64_t, shift=int)
cdef FoundNumber varint_at(bytes data, Py_ssize_t at, Py_ssize_t end) except *


@cython.locals(tag=uint64_t, after=Py_ssize_t)
cdef FoundNumber _tag_at(bytes data, Py_ssize_t at, Py_ssize_t end) except *


@cython.locals(wire_type=uint64_t, stop=Py_ssize_t)
cdef Py_ssize_t _value_end(bytes data, uint64_t tag, Py_ssize_t at, Py_ssize_t end) except -1


@cython.locals(open_tags=list, after=Py_ssize_t)
cdef Py_ssize_t _group_end(bytes data, uint64_t tag, Py_ssize_t at, Py_ssize_t end) except -1


@cython.locals(tag=uint64_t, start=Py_ssize_t)
cdef read_value(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, value)


@cython.locals(tag=uint64_t, start=Py_ssize_t, inner=Py_ssize_t)
cdef dict read_struct(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, dict members)


@cython.locals(tag=uint64_t, start=Py_ssize_t)
cdef list _read_list(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, list items)
cdef _number(number)
