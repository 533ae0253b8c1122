"""The text of a JSON string that has escapes, and has been scanned."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcpy

from kernels.building cimport new_ascii_text, new_scanned_text, push, push_text
from kernels.reading cimport find_string_stop, is_ascii, write_utf8


cdef bint push_unescaped(Builder* values, Cursor at, Cursor end, bint may_recur) noexcept:
    # No escape is shorter than what it stands for, so the token's size is room enough.
    cdef uint8_t[512] on_stack
    cdef bint is_large = end - at > <Py_ssize_t>sizeof(on_stack)
    cdef uint8_t* start = <uint8_t*>PyMem_Malloc(end - at) if is_large else &on_stack[0]
    cdef bint is_pushed = start != NULL and push_utf8(
        values, start, unescape(start, at, end), may_recur
    )
    if is_large:
        PyMem_Free(start)
    return is_pushed


cdef inline bint push_utf8(Builder* values, Cursor at, Cursor end, bint may_recur) noexcept:
    if not is_ascii(at, end):
        return push(values, new_scanned_text(at, end - at))
    return push_text(values, at, end) if may_recur else push(values, new_ascii_text(at, end - at))


cdef inline uint8_t* unescape(uint8_t* out, Cursor at, Cursor end) noexcept:
    cdef uint32_t code
    while at < end:
        if at[0] != c"\\":
            at = copy_run(&out, at, end)
        elif at[1] != c"u":
            out[0] = short_escape(at[1])
            out, at = out + 1, at + 2
        else:
            at = read_code_point(at, end, &code)
            out = write_utf8(out, code)
    return out


cdef inline Cursor copy_run(uint8_t** out, Cursor at, Cursor end) noexcept:
    """Up to the next escape. Near the end, a byte at a time is faster than a search."""
    cdef int high = 0
    cdef Py_ssize_t size = 1
    if end - at < 16:
        out[0][0] = at[0]
    else:
        size = find_string_stop(at, end, &high) - at
        memcpy(out[0], at, size)
    out[0] += size
    return at + size


cdef inline uint8_t short_escape(uint8_t letter) noexcept:
    if letter == c"n":
        return c"\n"
    if letter == c"t":
        return c"\t"
    if letter == c"r":
        return c"\r"
    if letter == c"b":
        return c"\b"
    if letter == c"f":
        return c"\f"
    return letter


cdef inline Cursor read_code_point(Cursor at, Cursor end, uint32_t* code) noexcept:
    """One escape, or two that make a surrogate pair. A lone surrogate is kept."""
    cdef uint32_t low
    code[0] = hex_value(at + 2)
    at += 6
    if 0xD800 <= code[0] <= 0xDBFF and end - at >= 6 and at[0] == c"\\" and at[1] == c"u":
        low = hex_value(at + 2)
        if 0xDC00 <= low <= 0xDFFF:
            code[0] = 0x10000 + ((code[0] - 0xD800) << 10) + (low - 0xDC00)
            at += 6
    return at


cdef inline uint32_t hex_value(Cursor digits) noexcept:
    cdef uint32_t value = 0
    cdef int i
    for i in range(4):
        value = value << 4 | ((digits[i] & 0xF) + (9 if digits[i] > c"9" else 0))
    return value
