"""Open JSON to google.protobuf.Value and Struct. `levels` is how deep containers may still go."""

from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport isfinite

from kernels.writing cimport (
    close_field,
    open_field,
    put_double_field,
    put_string_field,
    put_varint_field,
)
from agui_codec.codec.protobuf.wire_table cimport (
    BOOL_TAG,
    ENTRY_VALUE_TAG,
    ITEM_TAG,
    KEY_TAG,
    LIST_TAG,
    NULL_TAG,
    NUMBER_TAG,
    STRING_TAG,
    STRUCT_TAG,
)

from agui_codec._base import limits

cdef long long max_exact = limits.MAX_EXACT_INTEGER


cdef bint write_value_field(Output* out, unsigned int tag, value, int levels) except -1:
    cdef Py_ssize_t body = open_field(out, tag)
    return write_value(out, value, levels) and close_field(out, body) == 0


cdef inline bint write_value(Output* out, value, int levels) except -1:
    if type(value) is str:
        return put_string_field(out, STRING_TAG, value)
    if type(value) is dict:
        return write_struct_field(out, STRUCT_TAG, <dict>value, levels)
    if type(value) is list:
        return write_list(out, <list>value, levels)
    if type(value) is int:
        return write_integer(out, value)
    if type(value) is float and isfinite(PyFloat_AS_DOUBLE(value)):
        put_double_field(out, NUMBER_TAG, PyFloat_AS_DOUBLE(value))
    elif value is None or type(value) is float:
        put_varint_field(out, NULL_TAG, 0)
    elif value is True or value is False:
        put_varint_field(out, BOOL_TAG, value is True)
    else:
        return False
    return True


cdef inline bint write_integer(Output* out, value) except -1:
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    put_double_field(out, NUMBER_TAG, <double>number)
    return not overflow and -max_exact <= number <= max_exact


cdef bint write_struct_field(Output* out, unsigned int tag, dict members, int levels) except -1:
    cdef Py_ssize_t entry, body = open_field(out, tag)
    if levels <= 0:
        return False
    for key, value in members.items():
        entry = open_field(out, ITEM_TAG)
        if type(key) is not str or (len(<str>key) and not put_string_field(out, KEY_TAG, key)):
            return False
        if not write_value_field(out, ENTRY_VALUE_TAG, value, levels - 1):
            return False
        close_field(out, entry)
    return close_field(out, body) == 0


cdef bint write_list(Output* out, list items, int levels) except -1:
    cdef Py_ssize_t body = open_field(out, LIST_TAG)
    if levels <= 0:
        return False
    for item in items:
        if not write_value_field(out, ITEM_TAG, item, levels - 1):
            return False
    return close_field(out, body) == 0
