"""One JSON payload to one event, where the native engine is sure of the answer."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from libc.string cimport memcmp

from agui_codec._native.json_shape cimport MAX_MEMBERS, Member, Shape, learn_shape, read_with_shape
from agui_codec._native.json_skip cimport skip_value
from agui_codec._native.json_tokens cimport (
    ASCII_STRING,
    Token,
    scan_key,
    scan_scalar,
    skip_space,
    token_value,
)
from agui_codec._native.kernels cimport Cursor, count_openers, shared_name

import msgspec

from agui_codec import limits

cdef enum:
    # Enough for a message, its reasoning and parallel tool calls to interleave.
    MAX_SHAPES = 4
    NOT_FLAT = -1

cdef int max_depth = limits.MAX_DEPTH
cdef object parse_json = msgspec.json.decode


cdef class JsonReader:
    def __cinit__(self):
        self.shapes = []

    cdef object read(self, Span payload):
        """The event, or None to leave the payload, which is valid UTF-8, to the general path."""
        cdef Py_ssize_t i
        for i in range(PyList_GET_SIZE(self.shapes)):
            event = read_with_shape(<Shape>PyList_GET_ITEM(self.shapes, i), payload)
            if event is not None:
                return event
        return read_unfamiliar(self, payload)


cdef object read_unfamiliar(JsonReader reader, Span payload):
    cdef Member[MAX_MEMBERS] members
    cdef int count = scan_flat_object(payload.start, payload.start + payload.size, members)
    event = read_nested(payload) if count == NOT_FLAT else build_flat(members, count)
    if not is_event(event):
        return None
    if len(<dict>event) == count and "delta" in <dict>event:
        remember(reader, learn_shape(payload, members, count, event))
    return event


cdef int remember(JsonReader reader, Shape shape) except -1:
    if shape is not None:
        reader.shapes.insert(0, shape)
        del reader.shapes[MAX_SHAPES:]
    return 0


cdef inline bint is_event(value) except -1:
    if type(value) is not dict:
        return False
    event_type = (<dict>value).get("type")
    return type(event_type) is str and len(<str>event_type) > 0


cdef int scan_flat_object(Cursor at, Cursor end, Member* members) noexcept:
    """The number of members, if the payload is one small object of scalars."""
    cdef int count
    at = skip_space(at, end)
    if at == end or at[0] != c"{":
        return NOT_FLAT
    for count in range(MAX_MEMBERS):
        at = scan_key(skip_space(at + 1, end), end, &members[count].key)
        if at == NULL or members[count].key.kind != ASCII_STRING:
            break
        at = scan_scalar(at, end, &members[count].value)
        if at == NULL:
            break
        at = skip_space(at, end)
        if at < end and at[0] == c"}" and skip_space(at + 1, end) == end:
            return count + 1
        if at == end or at[0] != c",":
            break
    return NOT_FLAT


cdef dict build_flat(Member* members, int count):
    cdef dict event = {}
    cdef Member* member
    for member in members[:count]:
        if member.value.kind == ASCII_STRING and is_type_key(&member.key):
            event["type"] = name_of(&member.value)
        else:
            event[name_of(&member.key)] = token_value(&member.value)
    return event


cdef inline bint is_type_key(Token* key) noexcept:
    return key.end - key.start == 6 and memcmp(key.start, b'"type"', 6) == 0


cdef inline object name_of(Token* string):
    return shared_name(string.start + 1, string.end - string.start - 2)


cdef object read_nested(Span payload):
    cdef Cursor end = payload.start + payload.size
    # msgspec recurses, so depth is settled first. Few payloads get past the count.
    if count_openers(payload.start, end) > <size_t>max_depth:
        if skip_value(skip_space(payload.start, end), end, max_depth) == NULL:
            return None
    try:
        return parse_json(PyBytes_FromStringAndSize(<const char*>payload.start, payload.size))
    except (msgspec.DecodeError, ValueError):
        return None
