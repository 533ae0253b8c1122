# Scanners for JSON's tokens. Each gives the position after its token, or NULL if the bytes are
# not that token or are a form that is left to the general path.

from libc.stdint cimport int64_t
from libc.string cimport memcmp

from kernels.reading cimport Cursor, ascii_text, find_non_digit, find_string_stop

cdef enum TokenKind:
    ASCII_STRING
    UTF8_STRING
    ESCAPED_STRING
    INTEGER
    BIG_INTEGER
    FLOAT
    TRUE_WORD
    FALSE_WORD
    NULL_WORD
    # Checked, but not built.
    CONTAINER


cdef enum:
    # Any integer of this many digits fits in 64 bits.
    MAX_INTEGER_DIGITS = 18
    # Python's limit on converting text to an integer cannot be set below this.
    MAX_DIGITS = 640


cdef struct Token:
    TokenKind kind
    # A string's quotes are included.
    Cursor start
    Cursor end


cdef object rarer_value(Token* token)


cdef inline object token_value(Token* token):
    if token.kind == ASCII_STRING:
        return ascii_text(token.start + 1, token.end - token.start - 2)
    return integer_value(token.start, token.end) if token.kind == INTEGER else rarer_value(token)


cdef inline int64_t integer_value(Cursor at, Cursor end) noexcept:
    cdef bint negative = at[0] == c"-"
    cdef int64_t value = 0
    at += negative
    while end - at >= 4:
        value = value * 10000 + (at[0] * 1000 + at[1] * 100 + at[2] * 10 + at[3] - c"0" * 1111)
        at += 4
    while at < end:
        value = value * 10 + (at[0] - c"0")
        at += 1
    return -value if negative else value


cdef inline Cursor skip_space(Cursor at, Cursor end) noexcept nogil:
    while at < end and at[0] <= c" " and at[0] in b" \t\n\r":
        at += 1
    return at


cdef inline Cursor skip_digits(Cursor at, Cursor end) noexcept nogil:
    """NULL if there is not even one."""
    cdef Cursor after = find_non_digit(at, end)
    return after if after > at else NULL


cdef inline bint is_hex(unsigned char byte) noexcept nogil:
    return c"0" <= byte <= c"9" or c"a" <= (byte | 0x20) <= c"f"


cdef inline Cursor skip_escape(Cursor at, Cursor end) noexcept nogil:
    if end - at < 2:
        return NULL
    if at[1] != c"u":
        return at + 2 if at[1] in b'"\\/bfnrt' else NULL
    if end - at >= 6 and is_hex(at[2]) and is_hex(at[3]) and is_hex(at[4]) and is_hex(at[5]):
        return at + 6
    return NULL


cdef inline Cursor scan_string(Cursor at, Cursor end, TokenKind* kind) noexcept nogil:
    cdef int high = 0
    at = find_string_stop(at + 1, end, &high)
    kind[0] = UTF8_STRING if high else ASCII_STRING
    while at < end and at[0] == c"\\":
        kind[0] = ESCAPED_STRING
        at = skip_escape(at, end)
        if at == NULL:
            return NULL
        at = find_string_stop(at, end, &high)
    return at + 1 if at < end and at[0] == c'"' else NULL


cdef inline Cursor scan_number(Cursor at, Cursor end, TokenKind* kind) noexcept nogil:
    cdef Cursor digits = at + (at[0] == c"-")
    at = skip_digits(digits, end)
    if at == NULL or at - digits > MAX_DIGITS or (digits[0] == c"0" and at - digits > 1):
        return NULL
    kind[0] = INTEGER if at - digits <= MAX_INTEGER_DIGITS else BIG_INTEGER
    if at < end and at[0] == c".":
        kind[0] = FLOAT
        at = skip_digits(at + 1, end)
    if at != NULL and at < end and (at[0] | 0x20) == c"e":
        kind[0] = FLOAT
        at = skip_digits(at + 1 + (end - at > 1 and at[1] in b"+-"), end)
    return at


cdef inline Cursor scan_word(Cursor at, Cursor end, const char* word, int size) noexcept nogil:
    return at + size if end - at >= size and memcmp(at, word, size) == 0 else NULL


cdef inline Cursor scan_scalar(Cursor at, Cursor end, Token* token) noexcept nogil:
    token.start = at
    if at == end:
        token.end = NULL
    elif at[0] == c'"':
        token.end = scan_string(at, end, &token.kind)
    elif at[0] == c"t":
        token.kind, token.end = TRUE_WORD, scan_word(at, end, b"true", 4)
    elif at[0] == c"f":
        token.kind, token.end = FALSE_WORD, scan_word(at, end, b"false", 5)
    elif at[0] == c"n":
        token.kind, token.end = NULL_WORD, scan_word(at, end, b"null", 4)
    else:
        token.end = scan_number(at, end, &token.kind)
    return token.end


cdef inline Cursor scan_key(Cursor at, Cursor end, Token* key) noexcept nogil:
    """A member's name and colon. Gives the position of its value."""
    if at == end or at[0] != c'"':
        return NULL
    key.start = at
    key.end = scan_string(at, end, &key.kind)
    if key.end == NULL:
        return NULL
    at = skip_space(key.end, end)
    return skip_space(at + 1, end) if at < end and at[0] == c":" else NULL
