"""Valid JSON to what `json.loads` gives.

`levels` is how deep containers may still go, the one being read included.
"""

from cpython.ref cimport PyObject
from libc.string cimport memcmp

from agui_codec.wire.json_escapes cimport push_unescaped
from agui_codec.wire.json_skip cimport skip_value
from agui_codec.wire.json_tokens cimport (
    BIG_INTEGER,
    INTEGER,
    NumberKind,
    scan_number,
    scan_rest_of_string,
    scan_word,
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
from kernels.reading cimport find_string_stop_within, is_utf8

# The string cache gives these very objects for their spellings.
cdef PyObject* type_key = interned_name("type")
cdef PyObject* delta_key = interned_name("delta")
cdef PyObject* raw_event_key = interned_name("rawEvent")
cdef PyObject* event_key = interned_name("event")


cdef Cursor read_members(
    Builder* values, Cursor at, Cursor end, int levels, bint* skipped_event
) noexcept:
    """With `skipped_event`, raw payloads are passed over, and it says whether "event" was one."""
    # So start nearly all events, and many of the objects in them.
    if end - at > 8 and memcmp(at, b'{"type":', 8) == 0:
        at = pass_space(values, at + 8, end) if push_shared(values, type_key) else NULL
    else:
        at = pass_space(values, at + 1, end)
        if at < end and at[0] == c"}":
            return at + 1
        at = read_key(values, at, end)
    while at != NULL:
        at = read_member_value(values, at, end, levels - 1, skipped_event)
        if at == NULL:
            break
        at = pass_space(values, at, end)
        if at == end or at[0] != c",":
            return at + 1 if at < end and at[0] == c"}" else NULL
        at = read_key(values, pass_space(values, at + 1, end), end)
    return NULL


cdef inline Cursor pass_space(Builder* values, Cursor at, Cursor end) noexcept:
    return pass_more_space(values, at, end) if at < end and at[0] <= c" " else at


cdef Cursor pass_more_space(Builder* values, Cursor at, Cursor end) noexcept:
    while at < end and at[0] in b" \t\n\r":
        values.saw_line_end |= at[0] in b"\n\r"
        at += 1
    return at


cdef inline Cursor read_key(Builder* values, Cursor at, Cursor end) noexcept:
    """A member's name and colon. Gives the position of its value."""
    at = read_string(values, at, end) if at < end and at[0] == c'"' else NULL
    if at == NULL:
        return NULL
    if at == end or at[0] != c":":
        at = pass_space(values, at, end)
    return pass_space(values, at + 1, end) if at < end and at[0] == c":" else NULL


cdef inline Cursor read_member_value(
    Builder* values, Cursor at, Cursor end, int levels, bint* skipped_event
) noexcept:
    cdef PyObject* key = values.top[-1]
    if key == delta_key:
        return read_delta(values, at, end, levels)
    if skipped_event == NULL or (key != raw_event_key and key != event_key):
        return read_value(values, at, end, levels)
    # The type may not be known yet.
    skipped_event[0] |= key == event_key
    drop_to(values, height_of(values) - 1)
    return skip_value(at, end, levels)


cdef Cursor read_items(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    at = pass_space(values, at + 1, end)
    if at < end and at[0] == c"]":
        return at + 1
    while True:
        at = read_value(values, at, end, levels - 1)
        if at == NULL:
            return NULL
        at = pass_space(values, at, end)
        if at == end or at[0] != c",":
            return at + 1 if at < end and at[0] == c"]" else NULL
        at = pass_space(values, at + 1, end)


cdef inline Cursor read_value(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    if at == end:
        return NULL
    if at[0] == c'"':
        return read_string(values, at, end)
    if at[0] <= c"9":
        return read_number(values, at, end)
    if at[0] == c"{" or at[0] == c"[":
        return read_container(values, at, end, levels) if levels > 0 else NULL
    return read_word(values, at, end)


cdef Cursor read_scalar(Builder* values, Cursor at, Cursor end) noexcept:
    return read_value(values, at, end, 0)


cdef Cursor read_delta(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    """Streamed text seldom recurs, and so is kept out of the cache."""
    cdef Cursor stop
    if at == end or at[0] != c'"':
        return read_value(values, at, end, levels)
    stop = find_string_stop_within(values.input, at + 1, end)
    if stop < end and stop[0] == c'"':
        return stop + 1 if push(values, new_text(at + 1, stop - at - 1)) else NULL
    return read_escaped_string(values, at, stop, end, may_recur=False)


cdef Cursor read_container(Builder* values, Cursor at, Cursor end, int levels) noexcept:
    cdef Py_ssize_t height = height_of(values)
    if at[0] == c"{":
        at = read_members(values, at, end, levels, NULL)
        return at if at != NULL and close_dict(values, height) else NULL
    at = read_items(values, at, end, levels)
    return at if at != NULL and close_list(values, height) else NULL


cdef inline Cursor read_string(Builder* values, Cursor at, Cursor end) noexcept:
    cdef Cursor stop = find_string_stop_within(values.input, at + 1, end)
    if stop < end and stop[0] == c'"':
        return stop + 1 if push_text(values, at + 1, stop) else NULL
    return read_escaped_string(values, at, stop, end, may_recur=True)


cdef Cursor read_escaped_string(
    Builder* values, Cursor at, Cursor stop, Cursor end, bint may_recur
) noexcept:
    cdef Cursor after = scan_rest_of_string(values.input, stop, end)
    if after == NULL or not is_utf8(at, after):
        return NULL
    return after if push_unescaped(values, at + 1, after - 1, may_recur) else NULL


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
