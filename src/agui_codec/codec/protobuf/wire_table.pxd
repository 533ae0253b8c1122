cimport cython
from libc.stdint cimport int8_t, uint32_t

from agui_codec.schema.names cimport MAX_NAMES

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


cdef class Message


@cython.final
cdef class Field:
    cdef uint32_t tag
    cdef str key
    cdef FieldType type
    cdef Message message
    cdef tuple enum_names
    cdef int8_t[MAX_NAMES] enum_numbers
    # JSON levels between its message and its value.
    cdef int levels
    cdef bint repeated
    cdef bint is_implicit
    cdef bint omits_none
    cdef bint decodes_empty
    cdef bint is_raw
    cdef bint needs_object


@cython.final
cdef class Message:
    cdef tuple fields
    cdef uint32_t highest_number
    # For a oneof: the key whose value picks the arm.
    cdef str tag
    cdef list arms_by_number
    # By a name's index: an arm's place in `fields`, or a key's among the values of one object,
    # where an event's own fields follow the base's. -1 for any other name.
    cdef int8_t[MAX_NAMES] places
    cdef int place_count
    # A bit for each of `fields`.
    cdef unsigned int all_fields
    cdef unsigned int required_fields
    cdef int first_place
    cdef object nest
    cdef object flatten


cdef Message envelope_table()
cdef Field base_field_table()
cdef tuple tables_for_this_thread()
