# Scanners for JSON, which build nothing. Each returns the position after what it scanned, or NULL
# if the bytes are not that, or are in a form that is left to the Python code.

from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memcmp, memcpy

from agui_codec.wire.walk cimport Walk
from kernels.reading cimport Cursor, find_non_digit, find_string_stop, write_utf8

cdef enum NumberKind:
    SMALL_INTEGER
    BIG_INTEGER
    FLOAT


cdef enum:
    # Any integer of this many digits fits in 64 bits.
    MAX_INTEGER_DIGITS = 18
    # Python's limit on converting text to an integer cannot be set below this.
    MAX_DIGITS = 640


cdef inline bint is_space(unsigned char byte) noexcept nogil:
    return byte <= c" " and byte in b" \t\n\r"


cdef inline Cursor skip_space(Walk* walk, Cursor at) noexcept nogil:
    while at < walk.end and is_space(at[0]):
        walk.saw_line_end |= at[0] in b"\n\r"
        at += 1
    return at


cdef inline Cursor skip_digits(Cursor at, Cursor end) noexcept nogil:
    """Passes over one digit or more."""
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


cdef inline Cursor scan_string(Cursor start, Cursor at, Cursor end) noexcept nogil:
    return scan_rest_of_string(start, find_string_stop(start, at + 1, end), end)


cdef inline Cursor scan_rest_of_string(Cursor start, Cursor at, Cursor end) noexcept nogil:
    """Goes on from a string's first quote or escape. The bytes from `start` on are readable."""
    while at < end and at[0] == c"\\":
        at = skip_escape(at, end)
        if at == NULL:
            return NULL
        at = find_string_stop(start, at, end)
    return at + 1 if at < end and at[0] == c'"' else NULL


cdef inline Cursor scan_number(Cursor at, Cursor end, NumberKind* kind) noexcept nogil:
    cdef Cursor digits = at + (at[0] == c"-")
    at = skip_digits(digits, end)
    if at == NULL or at - digits > MAX_DIGITS or (digits[0] == c"0" and at - digits > 1):
        return NULL
    kind[0] = SMALL_INTEGER if at - digits <= MAX_INTEGER_DIGITS else BIG_INTEGER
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


cdef inline Cursor skip_key(Walk* walk, Cursor at) noexcept nogil:
    """Passes over a member's key and colon, up to its value."""
    at = scan_string(walk.start, at, walk.end) if at < walk.end and at[0] == c'"' else NULL
    at = skip_space(walk, at) if at != NULL else NULL
    return skip_space(walk, at + 1) if at != NULL and at < walk.end and at[0] == c":" else NULL


cdef inline Cursor skip_value(Walk* walk, Cursor at, int levels) noexcept nogil:
    """Passes over a value of at most `levels`. It does not check that strings are UTF-8."""
    cdef NumberKind kind
    if at == walk.end:
        return NULL
    if at[0] == c'"':
        return scan_string(walk.start, at, walk.end)
    if at[0] == c"{" or at[0] == c"[":
        return skip_container(walk, at, levels) if levels > 0 else NULL
    return scan_number(at, walk.end, &kind) if at[0] <= c"9" else scan_word(at, walk.end)


cdef inline Cursor skip_container(Walk* walk, Cursor at, int levels) noexcept nogil:
    cdef unsigned char closer = c"}" if at[0] == c"{" else c"]"
    at = skip_space(walk, at + 1)
    if at < walk.end and at[0] == closer:
        return at + 1
    while True:
        if closer == c"}":
            at = skip_key(walk, at)
        at = skip_value(walk, at, levels - 1) if at != NULL else NULL
        if at == NULL:
            return NULL
        at = skip_space(walk, at)
        if at == walk.end or at[0] != c",":
            return at + 1 if at < walk.end and at[0] == closer else NULL
        at = skip_space(walk, at + 1)


cdef inline uint8_t* unescape(uint8_t* out, Cursor at, Cursor end) noexcept:
    """Writes the UTF-8 of a string that has been scanned, and returns where that ends."""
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
    """Copies up to the next escape. Near the end, a byte at a time is faster than a search."""
    cdef Py_ssize_t size = 1
    if end - at < 16:
        out[0][0] = at[0]
    else:
        size = find_string_stop(at, at, end) - at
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
    """Reads one escape, or two that make a surrogate pair. A lone surrogate is kept."""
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
