"""Counts the values in JSON text without building any. It is the native twin of `counting.py`."""

from kernels.reading cimport Cursor, find_string_stop


def has_more_values(bytes text not None, Py_ssize_t limit):
    """Tells whether `text` holds over `limit` values at any depth. For invalid JSON, it guesses."""
    cdef Cursor at = <Cursor>text
    cdef Cursor end = at + len(text)
    cdef Py_ssize_t values = 1, strings = 0
    cdef unsigned char byte, previous = 0
    if len(text) < 2 * limit:
        return False
    while at < end and values <= limit:
        byte = at[0]
        at += 1
        if byte in b" \t\r\n":
            continue
        # Each value but the outermost comes after a comma, or is the first in its container.
        # In ASCII, each closing bracket is two places after its opening one.
        values += (byte == c",") + (previous in b"[{" and byte != previous + 2)
        previous = byte
        if byte == c'"':
            at, strings = past_string(at, end), strings + 1
    # A value and its key are at most two strings.
    return values > limit or strings > 2 * limit


cdef inline Cursor past_string(Cursor at, Cursor end) noexcept:
    while True:
        at = find_string_stop(at, at, end)
        if end - at < 2:
            return end
        if at[0] == c'"':
            return at + 1
        at += 2 if at[0] == c"\\" else 1
