"""Valid JSON to what `json.loads` gives.

The input is valid UTF-8. `levels` is how deep containers may still go, the one being read included.
"""

from cpython.ref cimport PyObject

from agui_codec.codec.json_escapes cimport push_unescaped
from agui_codec.codec.json_skip cimport skip_value
from agui_codec.codec.json_tokens cimport (
    BIG_INTEGER,
    INTEGER,
    NumberKind,
    scan_number,
    scan_string,
    scan_word,
    skip_space,
)
from agui_codec.schema.names cimport interned_name
from kernels.building cimport (
    Py_False,
    Py_None,
    Py_True,
    close_dict,
    close_list,
    drop_to,
    height_of,
    integer_value,
    new_big_integer,
    new_float,
    new_text,
    push,
    push_integer,
    push_shared,
    push_text,
)
from kernels.reading cimport find_string_stop_within

# The string cache gives these very objects for their spellings.
cdef PyObject* raw_event_key = interned_name("rawEvent")
cdef PyObject* event_key = interned_name("event")


cdef Cursor read_members(Reader* reader, Cursor at, int levels, bint keep_raw) noexcept:
    cdef Cursor end = reader.end
    at = skip_space(at + 1, end)
    if at < end and at[0] == c"}":
        return at + 1
    while True:
        at = read_key(reader, at, end)
        if at == NULL:
            return NULL
        if keep_raw or not drop_raw_key(reader):
            at = read_value(reader, at, end, levels - 1)
        else:
            at = skip_value(at, end, levels - 1)
        if at == NULL:
            return NULL
        at = skip_space(at, end)
        if at == end or at[0] != c",":
            return at + 1 if at < end and at[0] == c"}" else NULL
        at = skip_space(at + 1, end)


cdef inline Cursor read_key(Reader* reader, Cursor at, Cursor end) noexcept:
    """A member's name and colon. Gives the position of its value."""
    at = read_string(reader, at, end) if at < end and at[0] == c'"' else NULL
    if at == NULL:
        return NULL
    at = skip_space(at, end)
    return skip_space(at + 1, end) if at < end and at[0] == c":" else NULL


cdef inline bint drop_raw_key(Reader* reader) noexcept:
    """Takes the key back if its value is not to be built. The type may not be known yet."""
    cdef PyObject* key = reader.values.top[-1]
    if key != raw_event_key and key != event_key:
        return False
    reader.skipped_event_member |= key == event_key
    drop_to(&reader.values, height_of(&reader.values) - 1)
    return True


cdef Cursor read_items(Reader* reader, Cursor at, int levels) noexcept:
    cdef Cursor end = reader.end
    at = skip_space(at + 1, end)
    if at < end and at[0] == c"]":
        return at + 1
    while True:
        at = read_value(reader, at, end, levels - 1)
        if at == NULL:
            return NULL
        at = skip_space(at, end)
        if at == end or at[0] != c",":
            return at + 1 if at < end and at[0] == c"]" else NULL
        at = skip_space(at + 1, end)


cdef inline Cursor read_value(Reader* reader, Cursor at, Cursor end, int levels) noexcept:
    if at == end:
        return NULL
    if at[0] == c'"':
        return read_string(reader, at, end)
    if at[0] <= c"9":
        return read_number(&reader.values, at, end)
    if at[0] == c"{" or at[0] == c"[":
        return read_container(reader, at, levels) if levels > 0 else NULL
    return read_word(&reader.values, at, end)


cdef Cursor read_scalar(Reader* reader, Cursor at, bint may_recur) noexcept:
    """A string that is not likely to recur is kept out of the cache."""
    cdef Cursor stop, end = reader.end
    if not may_recur and at < end and at[0] == c'"':
        stop = find_string_stop_within(reader.start, at + 1, end)
        if stop < end and stop[0] == c'"':
            return stop + 1 if push(&reader.values, new_text(at + 1, stop - at - 1)) else NULL
    return read_value(reader, at, end, 0)


cdef Cursor read_container(Reader* reader, Cursor at, int levels) noexcept:
    cdef Py_ssize_t height = height_of(&reader.values)
    if at[0] == c"{":
        at = read_members(reader, at, levels, keep_raw=True)
        return at if at != NULL and close_dict(&reader.values, height) else NULL
    at = read_items(reader, at, levels)
    return at if at != NULL and close_list(&reader.values, height) else NULL


cdef inline Cursor read_string(Reader* reader, Cursor at, Cursor end) noexcept:
    cdef Cursor stop = find_string_stop_within(reader.start, at + 1, end)
    if stop < end and stop[0] == c'"':
        return stop + 1 if push_text(&reader.values, at + 1, stop) else NULL
    return read_escaped_string(&reader.values, at, end)


cdef Cursor read_escaped_string(Builder* values, Cursor at, Cursor end) noexcept:
    cdef Cursor after = scan_string(at, end)
    return after if after != NULL and push_unescaped(values, at + 1, after - 1) else NULL


cdef Cursor read_number(Builder* values, Cursor at, Cursor end) noexcept:
    cdef NumberKind kind = INTEGER
    cdef Cursor after = scan_number(at, end, &kind)
    cdef bint is_pushed
    # Within an object, something follows every number.
    if after == NULL or after == end:
        return NULL
    if kind == INTEGER:
        is_pushed = push_integer(values, integer_value(at, after))
    elif kind == BIG_INTEGER:
        is_pushed = push(values, new_big_integer(at, after))
    else:
        is_pushed = push(values, new_float(at, after))
    return after if is_pushed else NULL


cdef Cursor read_word(Builder* values, Cursor at, Cursor end) noexcept:
    cdef PyObject* value = Py_None if at[0] == c"n" else Py_True if at[0] == c"t" else Py_False
    at = scan_word(at, end)
    return at if at != NULL and push_shared(values, value) else NULL
