"""Python values for scanned JSON tokens."""

from cpython.conversion cimport PyOS_string_to_double
from cpython.unicode cimport PyUnicode_DecodeUTF8
from libc.stdint cimport uint8_t, uint32_t

from kernels.reading cimport (
    Buffer,
    ascii_text,
    buffer_free,
    buffer_reserve,
    utf8_text,
    write_utf8,
)


cdef object rarer_value(Token* token):
    """A float token must be followed by a byte that ends it, as one inside an object is."""
    cdef char* float_end
    if token.kind == UTF8_STRING:
        return utf8_text(token.start + 1, token.end - token.start - 2)
    if token.kind == ESCAPED_STRING:
        return unescaped_text(token.start + 1, token.end - 1)
    if token.kind == FLOAT:
        return PyOS_string_to_double(<const char*>token.start, &float_end, NULL)
    if token.kind == BIG_INTEGER:
        return int(ascii_text(token.start, token.end - token.start))
    if token.kind == NULL_WORD:
        return None
    return token.kind == TRUE_WORD


cdef object unescaped_text(Cursor at, Cursor end):
    # No escape is shorter than what it stands for, so the token's size is room enough.
    cdef uint8_t[256] on_stack
    cdef Buffer large = Buffer(NULL, 0, 0)
    if end - at <= <Py_ssize_t>sizeof(on_stack):
        return unescape_into(on_stack, at, end)
    buffer_reserve(&large, end - at)
    try:
        return unescape_into(large.start, at, end)
    finally:
        buffer_free(&large)


cdef inline object unescape_into(uint8_t* start, Cursor at, Cursor end):
    cdef uint8_t* out = start
    cdef uint32_t code
    while at < end:
        if at[0] != c"\\":
            out[0] = at[0]
            out, at = out + 1, at + 1
        elif at[1] != c"u":
            out[0] = short_escape(at[1])
            out, at = out + 1, at + 2
        else:
            at = read_code_point(at, end, &code)
            out = write_utf8(out, code)
    return PyUnicode_DecodeUTF8(<char*>start, out - start, "surrogatepass")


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
