"""Canonical Value and Struct bytes to open JSON. `levels` is how deep containers may still go."""

from cpython.ref cimport PyObject
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from kernels.reading cimport ascii_text, is_ascii, shared_name, utf8_text
from agui_codec.codec.protobuf.proto_input cimport scan_field, scan_length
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
from agui_codec.schema.walk import VOCABULARY

cdef dict vocabulary_owner = VOCABULARY
# Borrowed, so that threads do not contend for its reference count.
cdef PyObject* vocabulary = <PyObject*>vocabulary_owner
cdef double max_exact = limits.MAX_EXACT_INTEGER


cdef class Unsure(Exception):
    """The bytes are not in canonical form, so the general path reads the frame."""


cdef object read_text(Cursor at, Cursor end):
    return ascii_text(at, end - at) if is_ascii(at, end) else utf8_text(at, end - at)


cdef object read_value(Cursor at, Cursor end, int levels):
    cdef Cursor body, body_end = NULL
    if end - at == 9 and at[0] == NUMBER_TAG:
        return read_number(at + 1)
    if end - at == 2 and at[0] == NULL_TAG and at[1] == 0:
        return None
    if end - at == 2 and at[0] == BOOL_TAG and at[1] <= 1:
        return at[1] == 1
    body = scan_length(at + 1, end, &body_end) if at < end else NULL
    if body != NULL and body_end == end:
        if at[0] == STRING_TAG:
            return read_text(body, end)
        if at[0] == STRUCT_TAG:
            return read_struct(body, end, levels)
        if at[0] == LIST_TAG:
            return read_list(body, end, levels)
    raise Unsure


cdef inline object read_number(Cursor at):
    cdef uint64_t bits = 0
    cdef double number
    cdef int i
    for i in range(8):
        bits |= <uint64_t>at[i] << (8 * i)
    memcpy(&number, &bits, 8)
    if fabs(number) <= max_exact and number == <double><int64_t>number:
        return <int64_t>number
    return <object>number if isfinite(number) else None


cdef dict read_struct(Cursor at, Cursor end, int levels):
    cdef Cursor entry_end = NULL
    cdef dict members = {}
    if levels <= 0:
        raise Unsure
    while at < end:
        at = scan_field(at, end, ITEM_TAG, &entry_end)
        if at == NULL:
            raise Unsure
        read_entry(at, entry_end, members, levels - 1)
        at = entry_end
    return members


cdef inline int read_entry(Cursor at, Cursor end, dict members, int levels) except -1:
    cdef Cursor value_end = NULL, key_end = at
    cdef Cursor key = scan_field(at, end, KEY_TAG, &key_end)
    cdef Cursor value = scan_field(key_end, end, ENTRY_VALUE_TAG, &value_end)
    if value == NULL or value_end != end:
        raise Unsure
    name = "" if key == NULL else shared_name(key, key_end - key, vocabulary)
    members[name] = read_value(value, end, levels)
    return 0


cdef list read_list(Cursor at, Cursor end, int levels):
    cdef Cursor item_end = NULL
    cdef list items = []
    if levels <= 0:
        raise Unsure
    while at < end:
        at = scan_field(at, end, ITEM_TAG, &item_end)
        if at == NULL:
            raise Unsure
        items.append(read_value(at, item_end, levels - 1))
        at = item_end
    return items
