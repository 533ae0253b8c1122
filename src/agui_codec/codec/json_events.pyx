"""One JSON payload to one event, where the native engine is sure of the answer."""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.ref cimport PyObject
from libc.string cimport memcmp

from agui_codec.codec.json_shape cimport MAX_MEMBERS, Member, learn_shape
from agui_codec.codec.json_skip cimport skip_value
from agui_codec.codec.json_tokens cimport (
    ASCII_STRING,
    CONTAINER,
    Token,
    scan_key,
    scan_scalar,
    skip_space,
    token_value,
)
from kernels.reading cimport (
    Cursor,
    count_openers,
    pause_collector,
    resume_collector,
    shared_name,
)
from agui_codec.codec.shapes cimport read_by_shape

from agui_codec._base import limits
from agui_codec.schema.walk import VOCABULARY

cdef enum:
    NOT_SCANNED = -1

cdef int max_depth = limits.MAX_DEPTH
cdef dict vocabulary_owner = VOCABULARY
# Borrowed, so that threads do not contend for its reference count.
cdef PyObject* vocabulary = <PyObject*>vocabulary_owner


cdef class JsonReader:
    def __cinit__(self, bint keep_raw):
        import msgspec  # Slow to import, and a producer never needs it.

        self.parse_json = msgspec.json.decode
        self.refusal = msgspec.DecodeError
        self.keep_raw = keep_raw
        self.shapes = RecentShapes()

    cdef object read(self, Span payload, Py_ssize_t* shape):
        """The event, False for one that is dropped, or None to leave it to the general path.

        The payload is valid UTF-8.
        """
        event = read_by_shape(self.shapes, payload, shape)
        if event is not None:
            return event
        try:
            return read_unfamiliar(self, payload.start, payload.start + payload.size)
        except (self.refusal, ValueError):
            return None


cdef object read_unfamiliar(JsonReader reader, Cursor at, Cursor end):
    cdef Member[MAX_MEMBERS] members
    # Where nothing is dropped, the first nested value sends the whole payload to msgspec.
    cdef int count = scan_object(at, end, members, 0 if reader.keep_raw else max_depth - 1)
    if count == NOT_SCANNED:
        return as_event(read_nested(reader, at, end)) if reader.keep_raw else None
    if not reader.keep_raw and is_raw_event(members, count):
        return False
    cdef dict event = as_event(build(reader, members, count))
    cdef bint is_delta = event is not None and len(event) == count and "delta" in event
    if is_delta and reader.shapes.has_room():
        reader.shapes.remember(learn_shape(Span(at, end - at), members, count, event))
    return event


cdef inline object as_event(value):
    if type(value) is not dict:
        return None
    event_type = (<dict>value).get("type")
    return value if type(event_type) is str and len(<str>event_type) > 0 else None


cdef int scan_object(Cursor at, Cursor end, Member* members, int levels) noexcept:
    """The number of members, if the payload is one small object whose values fit in `levels`."""
    cdef int count
    at = skip_space(at, end)
    if at == end or at[0] != c"{":
        return NOT_SCANNED
    for count in range(MAX_MEMBERS):
        at = scan_member(skip_space(at + 1, end), end, &members[count], levels)
        if at == NULL:
            break
        at = skip_space(at, end)
        if at < end and at[0] == c"}" and skip_space(at + 1, end) == end:
            return count + 1
        if at == end or at[0] != c",":
            break
    return NOT_SCANNED


cdef inline Cursor scan_member(Cursor at, Cursor end, Member* member, int levels) noexcept:
    at = scan_key(at, end, &member.key)
    if at == NULL or at == end or member.key.kind != ASCII_STRING:
        return NULL
    if at[0] != c"{" and at[0] != c"[":
        return scan_scalar(at, end, &member.value)
    member.value = Token(CONTAINER, at, skip_value(at, end, levels))
    return member.value.end


cdef bint is_raw_event(Member* members, int count) noexcept:
    # The last "type" is the one that counts.
    for count in range(count - 1, -1, -1):
        if is_spelt(&members[count].key, b'"type"', 6):
            return is_spelt(&members[count].value, b'"RAW"', 5)
    return False


cdef object build(JsonReader reader, Member* members, int count):
    cdef dict event = {}
    cdef Member* member
    for member in members[:count]:
        if not reader.keep_raw and is_spelt(&member.key, b'"rawEvent"', 10):
            continue
        if not is_spelt(&member.key, b'"type"', 6):
            event[name_of(&member.key)] = value_of(reader, &member.value)
        elif member.value.kind == ASCII_STRING:
            event["type"] = name_of(&member.value)
        else:
            return None
    return event


cdef inline bint is_spelt(Token* token, const char* spelling, Py_ssize_t size) noexcept:
    return token.end - token.start == size and memcmp(token.start, spelling, size) == 0


cdef inline object name_of(Token* string):
    return shared_name(string.start + 1, string.end - string.start - 2, vocabulary)


cdef inline object value_of(JsonReader reader, Token* token):
    if token.kind == CONTAINER:
        return parse_nested(reader, token.start, token.end)
    return token_value(token)


cdef object read_nested(JsonReader reader, Cursor at, Cursor end):
    # msgspec recurses, so depth is settled first. Few payloads get past the count.
    if count_openers(at, end) <= <size_t>max_depth:
        return parse_nested(reader, at, end)
    if skip_value(skip_space(at, end), end, max_depth) == NULL:
        return None
    cdef bint was_collecting = pause_collector()
    try:
        return parse_nested(reader, at, end)
    finally:
        resume_collector(was_collecting)


cdef inline object parse_nested(JsonReader reader, Cursor at, Cursor end):
    return reader.parse_json(PyBytes_FromStringAndSize(<const char*>at, end - at))
