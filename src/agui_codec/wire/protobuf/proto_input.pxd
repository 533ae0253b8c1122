# Scanners for protobuf's varints and lengths. Each gives the position after what it read, or NULL.

from libc.stdint cimport uint64_t

from kernels.reading cimport Cursor


cdef inline Cursor scan_varint(Cursor at, Cursor end, uint64_t* value) noexcept nogil:
    cdef uint64_t total = 0
    cdef int shift = 0
    while at < end and shift < 64:
        total |= <uint64_t>(at[0] & 0x7F) << shift
        if at[0] < 0x80:
            value[0] = total
            # Runtimes differ on padded and overflowing varints.
            if shift and (at[0] == 0 or (shift == 63 and at[0] > 1)):
                return NULL
            return at + 1
        at += 1
        shift += 7
    return NULL


cdef inline Cursor scan_length(Cursor at, Cursor end, Cursor* body_end) noexcept nogil:
    """Gives the start of the body that the length announces."""
    cdef uint64_t size = 0
    if at < end and at[0] < 0x80:
        size, at = at[0], at + 1
    else:
        at = scan_varint(at, end, &size)
    if at == NULL or size > <uint64_t>(end - at):
        return NULL
    body_end[0] = at + size
    return at


cdef inline Cursor scan_field(
    Cursor at, Cursor end, unsigned char tag, Cursor* body_end
) noexcept nogil:
    """As scan_length, after a tag of one byte that must be `tag`."""
    return scan_length(at + 1, end, body_end) if at < end and at[0] == tag else NULL
