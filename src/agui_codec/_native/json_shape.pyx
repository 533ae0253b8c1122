"""The shape of a JSON delta: runs of bytes that repeat, with a scalar between each two."""

from cpython.dict cimport PyDict_Copy, PyDict_SetItem
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memcmp, memcpy

from agui_codec._native.json_tokens cimport (
    CONTAINER,
    ESCAPED_STRING,
    INTEGER,
    scan_scalar,
    token_value,
)
from agui_codec._native.kernels cimport Cursor, same_bytes

cdef enum:
    # Any integer of this many digits is below 2^53.
    MAX_SAFE_DIGITS = 15


cdef class JsonShape(Shape):
    cdef object read(self, Span payload, Py_ssize_t* number):
        cdef Token[MAX_VARIABLES] values
        cdef int i
        if not match(self, payload.start, payload.start + payload.size, values):
            return None
        event = PyDict_Copy(self.template)
        for i in range(self.variable_count):
            key = <object>PyTuple_GET_ITEM(self.variable_keys, i)
            PyDict_SetItem(event, key, token_value(&values[i]))
        if self.varies_plainly and are_plain(self, values, event):
            number[0] = self.number
        return event


cdef Shape learn_shape(Span payload, Member* members, int count, dict event):
    """None if the event does not fit in a shape. Its keys must be distinct."""
    cdef JsonShape shape = JsonShape.__new__(JsonShape)
    cdef Cursor at = payload.start
    cdef Py_ssize_t used = 0
    cdef int i = 0
    keys = []
    shape.template = PyDict_Copy(event)
    for key in event:
        if members[i].value.kind == CONTAINER:
            return None
        if not is_constant(&members[i].key):
            used = add_run(shape, used, at, members[i].value.start)
            if used < 0 or shape.variable_count == MAX_VARIABLES:
                return None
            at = members[i].value.end
            shape.variable_count += 1
            shape.template[key] = None
            keys.append(key)
        i += 1
    shape.variable_keys = tuple(keys)
    shape.delta_place = keys.index("delta")
    shape.varies_plainly = len(keys) == 1 + ("timestamp" in keys)
    return shape if add_run(shape, used, at, payload.start + payload.size) >= 0 else None


cdef inline bint are_plain(JsonShape shape, Token* values, event) except -1:
    cdef Token* delta = &values[shape.delta_place]
    cdef Token* timestamp = &values[1 - shape.delta_place]
    if shape.variable_count == 2:
        if timestamp.kind != INTEGER or timestamp.end - timestamp.start > MAX_SAFE_DIGITS:
            return False
    # Only an escape can spell a surrogate.
    if delta.kind == ESCAPED_STRING:
        return not has_surrogate((<dict>event)["delta"])
    return delta.start[0] == c'"'


cdef bint has_surrogate(str text) except -1:
    cdef Py_UCS4 character
    for character in text:
        if 0xD800 <= <unsigned int>character <= 0xDFFF:
            return True
    return False


cdef inline bint is_constant(Token* key) noexcept:
    """The type, the role and the ids stay the same for a whole message."""
    cdef Py_ssize_t size = key.end - key.start
    if size == 6:
        return memcmp(key.start, b'"type"', 6) == 0 or memcmp(key.start, b'"role"', 6) == 0
    return size > 4 and memcmp(key.end - 3, b'Id"', 3) == 0


cdef inline Py_ssize_t add_run(JsonShape shape, Py_ssize_t used, Cursor at, Cursor end) noexcept:
    if end - at > MAX_LITERAL_SIZE - used:
        return -1
    memcpy(&shape.literal[used], at, end - at)
    shape.run_sizes[shape.variable_count] = <uint8_t>(end - at)
    return used + (end - at)


cdef inline bint match(JsonShape shape, Cursor at, Cursor end, Token* values) noexcept:
    cdef Cursor run = shape.literal
    cdef Py_ssize_t size
    cdef int i
    for i in range(shape.variable_count):
        size = shape.run_sizes[i]
        if end - at < size or not same_bytes(at, run, size):
            return False
        run += size
        at = scan_scalar(at + size, end, &values[i])
        if at == NULL:
            return False
    size = shape.run_sizes[shape.variable_count]
    return end - at == size and same_bytes(at, run, size)
