# Scanners for JSON's tokens. Each gives the position after its token, or NULL if the bytes are
# not that token or are a form that is left to the general path.

from libc.string cimport memcmp

from kernels.reading cimport Cursor, find_non_digit, find_string_stop_within

cdef enum NumberKind:
    INTEGER
    BIG_INTEGER
    FLOAT


cdef enum:
    # Any integer of this many digits fits in 64 bits.
    MAX_INTEGER_DIGITS = 18
    # Python's limit on converting text to an integer cannot be set below this.
    MAX_DIGITS = 640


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


cdef inline Cursor scan_string(Cursor start, Cursor end) noexcept nogil:
    return scan_rest_of_string(start, find_string_stop_within(start, start + 1, end), end)


cdef inline Cursor scan_rest_of_string(Cursor start, Cursor at, Cursor end) noexcept nogil:
    """`at` is the string's first stop, and the bytes from `start` on are readable."""
    while at < end and at[0] == c"\\":
        at = skip_escape(at, end)
        if at == NULL:
            return NULL
        at = find_string_stop_within(start, at, end)
    return at + 1 if at < end and at[0] == c'"' else NULL


cdef inline Cursor scan_number(Cursor at, Cursor end, NumberKind* kind) noexcept nogil:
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


cdef inline Cursor scan_word(Cursor at, Cursor end) noexcept nogil:
    if end - at >= 4 and (memcmp(at, b"null", 4) == 0 or memcmp(at, b"true", 4) == 0):
        return at + 4
    return at + 5 if end - at >= 5 and memcmp(at, b"false", 5) == 0 else NULL
