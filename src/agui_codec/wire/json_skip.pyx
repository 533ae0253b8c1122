"""Checks a JSON value and passes over it, building nothing."""

from agui_codec.wire.json_tokens cimport (
    NumberKind,
    scan_number,
    scan_string,
    scan_word,
    skip_space,
)


cdef Cursor skip_value(Cursor at, Cursor end, int levels) noexcept nogil:
    """The position after the value, or NULL if it is not plain JSON of at most `levels`."""
    cdef NumberKind kind
    if at == end:
        return NULL
    if at[0] == c'"':
        return scan_string(at, end)
    if at[0] == c"{" or at[0] == c"[":
        return skip_container(at, end, levels) if levels > 0 else NULL
    return scan_number(at, end, &kind) if at[0] <= c"9" else scan_word(at, end)


cdef Cursor skip_key(Cursor at, Cursor end) noexcept nogil:
    """A member's name and colon. Gives the position of its value."""
    at = scan_string(at, end) if at < end and at[0] == c'"' else NULL
    if at == NULL:
        return NULL
    at = skip_space(at, end)
    return skip_space(at + 1, end) if at < end and at[0] == c":" else NULL


cdef Cursor skip_container(Cursor at, Cursor end, int levels) noexcept nogil:
    cdef unsigned char closer = c"}" if at[0] == c"{" else c"]"
    at = skip_space(at + 1, end)
    if at < end and at[0] == closer:
        return at + 1
    while True:
        if closer == c"}":
            at = skip_key(at, end)
        if at != NULL:
            at = skip_value(at, end, levels - 1)
        if at == NULL:
            return NULL
        at = skip_space(at, end)
        if at == end or at[0] != c",":
            return at + 1 if at < end and at[0] == closer else NULL
        at = skip_space(at + 1, end)
