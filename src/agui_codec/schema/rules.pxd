from cpython.ref cimport PyObject
from libc.stdint cimport int64_t, uint8_t

from agui_codec.schema.names cimport MAX_NAMES

cdef enum Form:
    ANY_JSON
    STRING
    POINTER
    BOOLEAN
    INTEGER
    OPEN_OBJECT
    CHOICE
    LIST
    TEXT_OR_LIST
    RECORD
    UNION


# The member of an `EventView` that a field of an event fills.
cdef enum:
    NO_ROLE
    TYPE
    ITEM_ID
    DELTA
    SUBAGENT
    METADATA
    RAW_EVENT
    ROLE_COUNT


cdef struct Member:
    Rule* rule
    int role
    # Its own bit, if it is required.
    unsigned int required_bit
    bint is_constant


# What a value of one kind of the protocol table must be.
cdef struct Rule:
    Form form
    # The least value of an integer, or the least length of a list.
    int64_t least
    # The list of a TEXT_OR_LIST.
    Rule* item
    # A record's fields, a union's records, a choice's strings or a list's one item. `places` finds
    # one by the index of its name, and is one more than its place, or 0.
    Member* members
    uint8_t[MAX_NAMES + 1] places
    unsigned int required_bits
    bint is_open
    # A union's tag, and an event's integer kind and phase.
    PyObject* tag
    int tag_index
    int kind
    int phase


cdef Rule* rule_for(kind) except NULL
