"""Canonical Value and Struct bytes to open JSON. `levels` is how deep containers may still go."""

from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from agui_codec.wire.protobuf.proto_input cimport scan_field, scan_length
from agui_codec.wire.protobuf.wire_table cimport (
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
from kernels.building cimport (
    Py_False,
    Py_None,
    Py_True,
    close_dict,
    close_list,
    height_of,
    push_float,
    push_integer,
    push_shared,
    push_text,
)

from agui_codec._base import limits

cdef double max_exact = limits.MAX_EXACT_INTEGER


cdef bint read_value(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    cdef Cursor body, body_end = NULL
    if end - at == 9 and at[0] == NUMBER_TAG:
        return read_number(values, at + 1)
    if end - at == 2 and at[0] == NULL_TAG and at[1] == 0:
        return push_shared(values, Py_None)
    if end - at == 2 and at[0] == BOOL_TAG and at[1] <= 1:
        return push_shared(values, Py_True if at[1] else Py_False)
    body = scan_length(at + 1, end, &body_end) if at < end else NULL
    if body == NULL or body_end != end:
        return False
    if at[0] == STRING_TAG:
        return push_text(values, body, end)
    if at[0] == STRUCT_TAG:
        return read_struct(values, body, end, levels)
    return at[0] == LIST_TAG and read_list(values, body, end, levels)


cdef inline bint read_number(Builder* values, Cursor at) noexcept:
    cdef uint64_t bits = 0
    cdef double number
    cdef int i
    for i in range(8):
        bits |= <uint64_t>at[i] << (8 * i)
    memcpy(&number, &bits, 8)
    if fabs(number) <= max_exact and number == <double><int64_t>number:
        return push_integer(values, <int64_t>number)
    return push_float(values, number) if isfinite(number) else push_shared(values, Py_None)


cdef bint read_struct(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    cdef Cursor entry_end = NULL
    cdef Py_ssize_t height = height_of(values)
    if levels <= 0:
        return False
    while at < end:
        at = scan_field(at, end, ITEM_TAG, &entry_end)
        if at == NULL or not read_entry(values, at, entry_end, levels - 1):
            return False
        at = entry_end
    return close_dict(values, height)


cdef inline bint read_entry(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    cdef Cursor value_end = NULL, key_end = at
    cdef Cursor key = scan_field(at, end, KEY_TAG, &key_end)
    cdef Cursor value = scan_field(key_end, end, ENTRY_VALUE_TAG, &value_end)
    if value == NULL or value_end != end:
        return False
    # An empty key is left out.
    if not push_text(values, key_end if key == NULL else key, key_end):
        return False
    return read_value(values, value, end, levels)


cdef bint read_list(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    cdef Cursor item_end = NULL
    cdef Py_ssize_t height = height_of(values)
    if levels <= 0:
        return False
    while at < end:
        at = scan_field(at, end, ITEM_TAG, &item_end)
        if at == NULL or not read_value(values, at, item_end, levels - 1):
            return False
        at = item_end
    return close_list(values, height)
