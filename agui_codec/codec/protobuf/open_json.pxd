cimport cython
from libc.stdint cimport uint64_t

from agui_codec.codec.protobuf cimport wire_fields

cdef uint64_t _NULL_TAG, _NUMBER_TAG, _STRING_TAG, _BOOL_TAG, _STRUCT_TAG, _LIST_TAG
cdef uint64_t _ITEM_TAG, _KEY_TAG, _ENTRY_VALUE_TAG


@cython.locals(tag=uint64_t, start=Py_ssize_t)
cdef read_value(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, value)


@cython.locals(tag=uint64_t, start=Py_ssize_t, inner=Py_ssize_t)
cdef dict read_struct(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, dict members)


@cython.locals(tag=uint64_t, start=Py_ssize_t)
cdef list _read_list(bytes data, Py_ssize_t at, Py_ssize_t end, int levels, list items)
cdef _number(number)
