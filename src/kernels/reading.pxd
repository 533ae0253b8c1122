# The C kernels that read, as Cython sees them.

from libc.stdint cimport uint8_t, uint32_t

ctypedef const uint8_t* Cursor


cdef struct Span:
    Cursor start
    Py_ssize_t size


cdef extern from "scan.h" nogil:
    Cursor find_line_end "agui_find_line_end"(Cursor at, Cursor end, int* high)
    Cursor find_unplain "agui_find_unplain"(Cursor start, Cursor at, Cursor end)
    Cursor find_string_stop "agui_find_string_stop"(Cursor start, Cursor at, Cursor end)
    int blank_line_size "agui_blank_line_size"(Cursor at, Cursor end)
    bint is_ascii "agui_is_ascii"(Cursor at, Cursor end)
    bint has_line_separator "agui_has_line_separator"(Cursor at, Cursor end)
    Cursor find_non_digit "agui_find_non_digit"(Cursor at, Cursor end)
    unsigned int lowest_bit "agui_lowest_bit"(unsigned long long word)


cdef extern from "short_runs.h" nogil:
    bint is_same "agui_same"(const void* left, const void* right, size_t size)
    bint starts_with "agui_starts_with"(Cursor at, Cursor end, const void* literal, size_t size)
    size_t hash_of "agui_hash_of"(Cursor at, size_t size)


cdef extern from "utf8.h" nogil:
    bint is_utf8 "agui_is_utf8"(Cursor at, Cursor end)
    uint8_t* write_utf8 "agui_write_utf8"(uint8_t* out, uint32_t code)


cdef extern from "buffer.h":
    ctypedef struct Buffer "agui_buffer":
        uint8_t* start
        Py_ssize_t size
        Py_ssize_t capacity

    void buffer_free "agui_buffer_free"(Buffer* buffer)
    void buffer_clear "agui_buffer_clear"(Buffer* buffer)
    int buffer_append "agui_buffer_append"(Buffer* buffer, Cursor at, Py_ssize_t size) except -1


cdef extern from "text.h":
    object utf8_text "agui_utf8"(Cursor at, Py_ssize_t size)


cdef extern from "prefetch.h":
    void prefetch "agui_prefetch"(const void* at, size_t size)
