"""The shape of a JSON delta: runs of bytes that repeat, with a scalar between each two."""

from cpython.dict cimport PyDict_Copy, PyDict_SetItem
from cpython.list cimport PyList_GET_ITEM, PyList_GET_SIZE
from cpython.ref cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.string cimport memcmp, memcpy

from agui_codec.codec.json_tokens cimport (
    CONTAINER,
    ESCAPED_STRING,
    INTEGER,
    UTF8_STRING,
    scan_scalar,
    token_value,
)
from kernels.reading cimport Cursor, find_line_end, is_utf8, same_bytes
from agui_codec.framing.sse cimport data_line_ahead, pass_frame

cdef enum:
    # Any integer of this many digits is below 2^53.
    MAX_SAFE_DIGITS = 15


cdef class JsonShape(Shape):
    cdef object read(self, Span payload, Py_ssize_t* number):
        cdef Token[MAX_VARIABLES] values
        cdef Cursor end = payload.start + payload.size
        if match(self, payload.start, end, values) != end:
            return None
        return build(self, values, number)


cdef object read_next_frame(
    RecentShapes recent, SseFramer framer, Span* payload, Py_ssize_t* number
):
    """The event, if the chunk goes on with a whole frame of one line that has a known shape.

    A shape and its tokens hold no line end, so matching one also finds the end of the line, and
    the framer need not scan it first. None leaves the framer as it was.
    """
    cdef Token[MAX_VARIABLES] values
    cdef Cursor stop, start = data_line_ahead(framer)
    cdef PyObject* shape
    cdef Py_ssize_t i
    for i in range(0 if start == NULL else PyList_GET_SIZE(recent.shapes)):
        shape = PyList_GET_ITEM(recent.shapes, i)
        stop = match(<JsonShape>shape, start, framer.end, values)
        if stop != NULL and are_utf8(<JsonShape>shape, values) and pass_frame(framer, start, stop):
            recent.clock += 1
            (<JsonShape>shape).last_used = recent.clock
            payload[0] = Span(start, stop - start)
            return build(<JsonShape>shape, values, number)
    return None


cdef inline bint are_utf8(JsonShape shape, Token* values) noexcept:
    cdef int i
    for i in range(shape.variable_count):
        if values[i].kind == UTF8_STRING or values[i].kind == ESCAPED_STRING:
            if not is_utf8(values[i].start, values[i].end):
                return False
    return True


cdef inline object build(JsonShape shape, Token* values, Py_ssize_t* number):
    cdef int i
    event = PyDict_Copy(shape.template)
    for i in range(shape.variable_count):
        key = <object>PyTuple_GET_ITEM(shape.variable_keys, i)
        PyDict_SetItem(event, key, token_value(&values[i]))
    if shape.varies_plainly and are_plain(shape, values, event):
        number[0] = shape.number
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
    cdef int high = 0
    if end - at > MAX_LITERAL_SIZE - used or find_line_end(at, end, &high) != end:
        return -1
    memcpy(&shape.literal[used], at, end - at)
    shape.run_sizes[shape.variable_count] = <uint8_t>(end - at)
    return used + (end - at)


cdef inline Cursor match(JsonShape shape, Cursor at, Cursor end, Token* values) noexcept:
    """The position after the shape's last run, or NULL."""
    cdef Cursor run = shape.literal
    cdef Py_ssize_t size
    cdef int i = 0
    while at != NULL:
        size = shape.run_sizes[i]
        if end - at < size or not same_bytes(at, run, size):
            break
        if i == shape.variable_count:
            return at + size
        at = scan_scalar(at + size, end, &values[i])
        run += size
        i += 1
    return NULL
