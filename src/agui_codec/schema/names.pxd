from cpython.ref cimport PyObject
from libc.stdint cimport uint8_t


cdef extern from "names.h":
    enum:
        MAX_NAMES "AGUI_MAX_NAMES"
        NAME_BUCKETS "AGUI_NAME_BUCKETS"

    ctypedef struct Name "agui_known_name":
        PyObject* text
        char[32] quoted
        uint8_t size
        uint8_t index
        # These three go by the name alone, in whichever record it is.
        uint8_t is_misspelt
        uint8_t is_optional
        uint8_t holds_described

    ctypedef struct NameTable "agui_name_table":
        uint8_t[NAME_BUCKETS] buckets
        uint8_t* by_address
        PyObject** texts
        Name[MAX_NAMES] names

    size_t name_bucket "agui_name_bucket"(const char* at, size_t size)
    size_t address_bucket "agui_address_bucket"(object text)
    Name* find_name "agui_find_name"(NameTable* table, object text)
    Name* find_spelling "agui_find_spelling"(NameTable* table, const void* at, size_t size)
    Name* find_quoted "agui_find_quoted"(NameTable* table, const uint8_t* at, const uint8_t* end)
    int name_index "agui_name_index"(NameTable* table, PyObject* text)


cdef NameTable* name_table() noexcept
cdef PyObject* interned_name(str text) except NULL
