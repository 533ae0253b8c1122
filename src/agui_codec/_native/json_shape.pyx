"""The shape of a JSON delta: runs of bytes that repeat, with a scalar between each two."""

from cpython.dict cimport PyDict_Copy, PyDict_SetItem
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memcmp, memcpy

from agui_codec._native.json_tokens cimport CONTAINER, scan_scalar, token_value
from agui_codec._native.kernels cimport Cursor, same_bytes


cdef class Shape:
    pass


cdef Shape learn_shape(Span payload, Member* members, int count, dict event):
    """None if the event does not fit in a shape. Its keys must be distinct."""
    cdef Shape shape = Shape.__new__(Shape)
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
    return shape if add_run(shape, used, at, payload.start + payload.size) >= 0 else None


cdef object read_with_shape(Shape shape, Span payload):
    """The event, or None if the payload has another shape."""
    cdef Token[MAX_VARIABLES] values
    cdef int i
    if not match(shape, payload.start, payload.start + payload.size, values):
        return None
    event = PyDict_Copy(shape.template)
    for i in range(shape.variable_count):
        key = <object>PyTuple_GET_ITEM(shape.variable_keys, i)
        PyDict_SetItem(event, key, token_value(&values[i]))
    return event


cdef inline bint is_constant(Token* key) noexcept:
    """The type, the role and the ids stay the same for a whole message."""
    cdef Py_ssize_t size = key.end - key.start
    if size == 6:
        return memcmp(key.start, b'"type"', 6) == 0 or memcmp(key.start, b'"role"', 6) == 0
    return size > 4 and memcmp(key.end - 3, b'Id"', 3) == 0


cdef inline Py_ssize_t add_run(Shape shape, Py_ssize_t used, Cursor at, Cursor end) noexcept:
    if end - at > MAX_LITERAL_SIZE - used:
        return -1
    memcpy(&shape.literal[used], at, end - at)
    shape.run_sizes[shape.variable_count] = <uint8_t>(end - at)
    return used + (end - at)


cdef inline bint match(Shape shape, Cursor at, Cursor end, Token* values) noexcept:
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
