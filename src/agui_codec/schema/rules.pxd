from libc.stdint cimport int64_t, uint8_t

from agui_codec.schema.names cimport MAX_NAMES, Name

cdef enum:
    MAX_RECORDS = 95
    # These are the limits of the same names in `_base/limits.py`.
    MAX_DEPTH = 128
    MAX_DESCRIBED_ITEMS = 1000000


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


# These are the fields of an event that the stages care about. Most fill a member of `EventView`.
cdef enum:
    NO_ROLE
    TYPE
    DELTA
    METADATA
    RAW_EVENT
    # From here on they are names that recur within a stream.
    SUBAGENT
    ITEM_ID
    # The first chunk of an item fixes these two for the rest.
    FIRST_FIXED
    SECOND_FIXED
    ROLE_COUNT


cdef struct Member:
    Rule* rule
    int role
    # Its own bit, if it is required.
    unsigned int required_bit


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
    # Records are numbered from 1.
    int number
    # This is the key that tells a union's records apart.
    Name* tag
    # An event has these two, as `event_kinds.py` gives them.
    int kind
    int phase


cdef Rule* rule_for(kind) except NULL
cdef Rule* record_numbered(int number) noexcept


cdef inline Member* member_at(Rule* rule, Name* name) noexcept:
    """Returns the member that a record, a union or a choice has for a name, or NULL."""
    cdef int place = 0 if name == NULL else rule.places[name.index]
    return &rule.members[place - 1] if place else NULL
