from cpython.ref cimport PyObject
from libc.stdint cimport int8_t, uint32_t

from agui_codec.schema.names cimport MAX_NAMES, Name

# The values of schema.wire.WireType.
cdef enum FieldType:
    STRING_FIELD
    BOOL_FIELD
    INT64_FIELD
    ENUM_FIELD
    VALUE_FIELD
    STRUCT_FIELD
    MESSAGE_FIELD


cdef enum:
    # Field numbers up to this have a tag of one byte.
    MAX_FIELDS = 15
    VARINT = 0
    FIXED64 = 1
    DELIMITED = 2
    FIXED32 = 5


# The tags within google.protobuf.Value, Struct and ListValue.
cdef enum:
    NULL_TAG = 0x08
    NUMBER_TAG = 0x11
    STRING_TAG = 0x1A
    BOOL_TAG = 0x20
    STRUCT_TAG = 0x2A
    LIST_TAG = 0x32
    ITEM_TAG = 0x0A
    KEY_TAG = 0x0A
    ENTRY_VALUE_TAG = 0x12


cdef struct Field:
    uint32_t tag
    FieldType type
    PyObject* key
    Name* name
    Message* message
    # A tuple, and the place in it of each name.
    PyObject* enum_names
    int8_t* enum_numbers
    # JSON levels between its message and its value.
    int levels
    bint repeated
    bint is_implicit
    bint omits_none
    # When it is absent, a reader gives an empty string or list, or the first value of an enum.
    bint has_default
    bint is_raw
    bint needs_object


cdef struct Message:
    Field* fields
    int field_count
    uint32_t highest_number
    # For a oneof: the key whose value picks the arm. Its arms are numbered from 1, with no gap.
    PyObject* tag
    # By a name's index: an arm's place in `fields`, or a key's among the values of one object,
    # where an event's own fields follow the base's. -1 for any other name.
    int8_t[MAX_NAMES] places
    int place_count
    # A bit for each of `fields`.
    unsigned int all_fields
    unsigned int required_fields
    int first_place
    # The functions of an irregular message, or NULL.
    PyObject* nest
    PyObject* flatten


cdef Message* envelope_table() noexcept
cdef Field* base_field_table() noexcept
