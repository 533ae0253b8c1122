from cpython.ref cimport PyObject
from libc.stdint cimport int8_t, uint8_t

from agui_codec.schema.names cimport MAX_NAMES
from agui_codec.schema.rules cimport MAX_RECORDS, ROLE_COUNT, Member, Rule
from kernels.building cimport Template
from kernels.reading cimport Cursor

cdef enum:
    MAX_LITERAL_SIZE = 48
    MAX_KEYS = 32
    POOL_SIZE = 1536
    BUCKETS = 8192


# When a walk that skips fields passes over a key's value.
cdef enum:
    NEVER
    ALWAYS
    IF_NULL


# A layout is one sequence of an object's keys. It is its parent's sequence and one key more.
cdef struct Layout:
    # These are the JSON bytes from the value before up to the key's colon, such as `,"delta":`.
    uint8_t[MAX_LITERAL_SIZE] literal
    # It is NULL for a layout without keys, and for one that is not in use.
    Layout* parent
    # The rule of the key's value, and that of the whole object. Both are NULL in open JSON.
    Member* member
    uint8_t literal_size
    uint8_t key_start
    uint8_t key_size
    uint8_t key_count
    # This says whether the sequence has every key that the record requires.
    uint8_t is_complete
    uint8_t was_built
    uint8_t when_skipped
    # For each role, this is the place in the sequence of the key that has it, or -1.
    int8_t[ROLE_COUNT] places
    # These two are only guesses, which are checked before use: the layout that came after this one
    # last time, and the first layout of the object that was last found under this key.
    Layout* next
    Layout* inner
    # This is the layout of the same keys without the skipped ones, which is mostly this very one.
    # Only such a layout is ever built, and only its `places` are of use.
    Layout* kept
    Template template
    PyObject* key
    Rule* record
    unsigned int required_bits
    Layout* next_in_bucket
    # This is a tuple of the sequence's skipped keys, or NULL if it has none.
    PyObject* skipped_keys
    # For a key that is skipped if null, this is the layout that skips it, once that has been made.
    Layout* if_null


cdef struct Pool:
    int count
    Layout[POOL_SIZE] layouts


cdef struct LayoutTable:
    bint has_full_pool
    # Each record's layouts start from its own root. Those of open JSON start from the first.
    Layout[MAX_RECORDS + 1] roots
    # For the name of an event's type, this is the layout of its `type` key, or NULL.
    Layout* by_event_type[MAX_NAMES]
    Layout* buckets[BUCKETS]
    Pool of_protocol
    Pool of_open_json


cdef LayoutTable* table_of_this_thread() except NULL
cdef void empty_full_pools(LayoutTable* table) noexcept
cdef Layout* layout_with_literal(
    LayoutTable* table, Layout* parent, Cursor literal, Py_ssize_t size, Cursor key, Cursor key_end
) noexcept
cdef Layout* layout_with_key(
    LayoutTable* table, Layout* parent, Cursor key, Py_ssize_t size
) noexcept
cdef Layout* layout_if_null(LayoutTable* table, Layout* layout) noexcept
cdef PyObject* dict_without_template(Layout* layout, PyObject** values) noexcept


cdef inline Layout* root_of(LayoutTable* table, Rule* record) noexcept:
    return &table.roots[0 if record == NULL else record.number]
