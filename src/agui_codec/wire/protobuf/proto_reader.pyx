"""Reads a protobuf message into an event, and checks each value against its rule as it goes.

It takes fields in canonical order, and leaves any other to `message_reader.py`. It follows the same
layouts as the JSON reader. In these functions, `levels` says how deep containers may still go.
"""

from cpython.ref cimport Py_XDECREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from agui_codec.schema.names cimport Name, NameTable, find_name, find_spelling, name_table
from agui_codec.schema.rules cimport (
    CHOICE,
    MAX_DEPTH,
    NO_ROLE,
    STRING,
    SUBAGENT,
    TEXT_OR_LIST,
    UNION,
    Member,
    Rule,
    member_at,
    rule_for,
)
from agui_codec.wire.layouts cimport Layout, layout_with_key, root_of
from agui_codec.wire.protobuf.wire_table cimport (
    BOOL_FIELD,
    BOOL_TAG,
    DELIMITED,
    ENTRY_VALUE_TAG,
    ENUM_FIELD,
    FIXED32,
    FIXED64,
    INT64_FIELD,
    ITEM_TAG,
    KEY_TAG,
    LIST_TAG,
    MESSAGE_FIELD,
    NULL_TAG,
    NUMBER_TAG,
    STRING_FIELD,
    STRING_TAG,
    STRUCT_FIELD,
    STRUCT_TAG,
    VALUE_FIELD,
    VARINT,
    Field,
    Message,
    base_field_table,
    envelope_table,
)
from agui_codec.wire.walk cimport (
    Walk,
    begin_event,
    begin_walk,
    check_last,
    clean_event,
    end_layout,
    end_list,
    given_up,
    is_clean_so_far,
    layout_with_name,
    push_integer,
    push_text,
    unclean_event,
)
from kernels.building cimport (
    Py_False,
    Py_None,
    Py_True,
    drop,
    insert_member,
    new_double,
    new_text,
    push,
    push_shared,
    stack_close,
)
from kernels.reading cimport Cursor, is_ascii, is_same

from agui_codec._base import limits
from agui_codec.schema.protocol import EVENT


cdef extern from "Python.h":
    PyObject* PyObject_CallOneArg(PyObject* function, PyObject* argument)


cdef int64_t max_safe_integer = limits.MAX_SAFE_INTEGER
cdef double max_exact_integer = limits.MAX_EXACT_INTEGER
cdef NameTable* names = name_table()
cdef Rule* any_event = rule_for(EVENT)
cdef Message* envelope = envelope_table()
cdef Field* base_field = base_field_table()


cdef object read_proto_event(StreamState* stream, Span frame, PyObject* view):
    """Returns the event, or None to leave it to the Python code. A clean one is shown in `view`."""
    cdef Walk walk
    begin_walk(&walk, stream, frame.start, frame.start + frame.size)
    try:
        return read_event(&walk, frame.start, walk.end, view)
    finally:
        stack_close(&walk.stack)


cdef inline object read_event(Walk* walk, Cursor at, Cursor end, PyObject* view):
    cdef Cursor base_end = NULL
    cdef Field* arm = read_arm(envelope, &at, end)
    at = scan_field(at, end, base_field.tag, &base_end) if arm != NULL else NULL
    if at == NULL:
        return None
    cdef Layout* layout = root_of(walk.table, member_at(any_event, arm.name).rule)
    begin_event(walk, layout.record)
    if not read_fields(walk, base_field.message, at, base_end, &layout, MAX_DEPTH):
        return given_up()
    # The type is the first value, and must be that of the arm.
    if layout == NULL or walk.stack.start[0] != arm.key:
        return None
    if not read_fields(walk, arm.message, base_end, end, &layout, MAX_DEPTH):
        return given_up()
    if layout != NULL and is_clean_so_far(walk, layout):
        return clean_event(walk, layout, view)
    walk.is_clean = False
    return unclean_event(walk) if end_message(walk, arm.message, layout) else given_up()


# Messages of the protocol


cdef inline Field* read_arm(Message* oneof, Cursor* at, Cursor end) noexcept:
    """Returns the arm that fills the bytes, or NULL, and moves `at` to its body."""
    cdef uint64_t tag = 0
    cdef Cursor body_end = NULL, body = scan_varint(at[0], end, &tag)
    if body == NULL or tag & 7 != DELIMITED or not 1 <= tag >> 3 <= oneof.highest_number:
        return NULL
    at[0] = scan_length(body, end, &body_end)
    return &oneof.fields[(tag >> 3) - 1] if at[0] != NULL and body_end == end else NULL


cdef bint read_message(
    Walk* walk, Message* message, Cursor at, Cursor end, Rule* rule, int levels
) noexcept:
    cdef bint was_clean = walk.is_clean
    cdef Field* arm = read_arm(message, &at, end) if message.tag != NULL else NULL
    if message.tag != NULL and arm == NULL:
        return False
    cdef Member* member
    if rule != NULL and rule.form == UNION:
        member = member_at(rule, tag_ahead(message, rule, at, end) if arm == NULL else arm.name)
        rule = member.rule if member != NULL else NULL
    cdef Layout* layout = root_of(walk.table, rule)
    # For now this speaks of the one message alone, which `end_message` needs to know.
    walk.is_clean = rule != NULL
    if arm != NULL:
        if not begin_member(walk, &layout, find_name(names, <object>message.tag)):
            return False
        if not (push_shared(&walk.stack, arm.key) and end_member(walk, layout)):
            return False
        message = arm.message
    if not read_fields(walk, message, at, end, &layout, levels):
        return False
    cdef bint is_read = end_message(walk, message, layout)
    walk.is_clean &= was_clean
    return is_read


cdef Name* tag_ahead(Message* message, Rule* union, Cursor at, Cursor end) noexcept:
    """Returns the tag of a message that has the fields of all members of a union, or NULL."""
    cdef Field* field
    cdef Cursor body, body_end = NULL
    cdef Py_ssize_t number
    for field in message.fields[:message.field_count]:
        if field.type == ENUM_FIELD:
            number = at[1] if end - at > 1 and at[0] == field.tag else 0
            if number >= PyTuple_GET_SIZE(<object>field.enum_names):
                return NULL
            return find_name(names, <object>PyTuple_GET_ITEM(<object>field.enum_names, number))
        body = scan_field(at, end, field.tag, &body_end)
        if field.name == union.tag:
            return find_spelling(names, body, body_end - body) if body != NULL else NULL
        at = at if body == NULL else body_end
    return NULL


cdef inline bint begin_member(Walk* walk, Layout** layout, Name* key) noexcept:
    """Moves to the key's layout. If it has none, `layout` becomes NULL, and a dict takes over."""
    cdef Layout* step = layout_with_name(walk, layout[0], key) if layout[0] != NULL else NULL
    # `end_layout` counts the keys of a known record.
    walk.items_left -= step == NULL or step.record == NULL
    if step != NULL:
        layout[0] = step
        return True
    walk.is_clean = False
    return leave_layouts(walk, layout) and push_shared(&walk.stack, key.text)


cdef bint leave_layouts(Walk* walk, Layout** layout) noexcept:
    cdef Layout* last = layout[0]
    layout[0] = NULL
    return walk.builds and (last == NULL or end_layout(walk, last))


cdef inline bint end_member(Walk* walk, Layout* layout) noexcept:
    return layout != NULL or insert_member(&walk.stack)


cdef bint end_message(Walk* walk, Message* message, Layout* layout) noexcept:
    """Finishes a message. An irregular one is rearranged by `nest`, unless it is clean as it is."""
    if (layout != NULL and not end_layout(walk, layout)) or walk.items_left < 0:
        return False
    if walk.is_clean or not walk.builds:
        return walk.is_clean
    if message.nest == NULL:
        return True
    cdef PyObject* result = PyObject_CallOneArg(message.nest, walk.stack.top[-1])
    Py_XDECREF(result)
    return result != NULL


cdef inline bint read_fields(
    Walk* walk, Message* message, Cursor at, Cursor end, Layout** layout, int levels
) noexcept:
    cdef Field* field
    cdef Member* member
    for field in message.fields[:message.field_count]:
        if (at < end and at[0] == field.tag) or field.has_default:
            if not begin_member(walk, layout, field.name):
                return False
            member = layout[0].member if layout[0] != NULL else NULL
            at = read_field(walk, field, at, end, member, levels - field.levels)
            if at == NULL or not end_member(walk, layout[0]):
                return False
    while at != NULL and at < end:
        at = skip_newer_field(at, end, message.highest_number)
    return at != NULL


cdef inline Cursor read_field(
    Walk* walk, Field* field, Cursor at, Cursor end, Member* member, int levels
) noexcept:
    """Reads the field at `at`, or pushes its default value if another is there."""
    if field.repeated:
        return read_repeats(walk, field, at, end, NULL if member == NULL else member.rule, levels)
    if at < end and at[0] == field.tag:
        return read_single(walk, field, at, end, member, levels)
    if field.type == ENUM_FIELD:
        return at if push_varint(walk, field, 0, member) else NULL
    return at if push_string(walk, at, at, member) else NULL


cdef Cursor read_repeats(
    Walk* walk, Field* field, Cursor at, Cursor end, Rule* rule, int levels
) noexcept:
    cdef Py_ssize_t count = 0
    while at < end and at[0] == field.tag:
        at = read_single(walk, field, at, end, NULL if rule == NULL else rule.members, levels)
        count += 1
        if at == NULL or count > walk.items_left:
            return NULL
    walk.items_left -= count if rule == NULL else 0
    return at if end_list(walk, count, rule) else NULL


cdef inline Cursor read_single(
    Walk* walk, Field* field, Cursor at, Cursor end, Member* member, int levels
) noexcept:
    """Reads the value after the tag at `at`."""
    cdef uint64_t number = 0
    cdef Cursor after = NULL
    if field.tag & 7 == VARINT:
        after = scan_varint(at + 1, end, &number)
        return after if after != NULL and push_varint(walk, field, number, member) else NULL
    at = scan_length(at + 1, end, &after)
    if at != NULL and field.type == STRING_FIELD:
        return after if push_string(walk, at, after, member) else NULL
    return after if at != NULL and read_body(walk, field, at, after, member, levels) else NULL


cdef bint read_body(
    Walk* walk, Field* field, Cursor at, Cursor end, Member* member, int levels
) noexcept:
    if field.is_raw and not walk.stream.keep_raw:
        return push_shared(&walk.stack, Py_None)
    if field.type != MESSAGE_FIELD:
        return read_open_json(walk, field, at, end, member, levels)
    return read_message(walk, field.message, at, end, member.rule if member else NULL, levels)


cdef inline bint read_open_json(
    Walk* walk, Field* field, Cursor at, Cursor end, Member* member, int levels
) noexcept:
    cdef Layout* guess = NULL
    cdef bint is_read, builds = walk.builds
    walk.builds = walk.builds_open_json
    if field.type == STRUCT_FIELD:
        is_read = read_struct(walk, at, end, &guess, levels)
    else:
        is_read = read_value(walk, at, end, &guess, levels)
    walk.builds = builds
    if is_read and field.needs_object:
        walk.is_clean &= at[0] == STRUCT_TAG
    elif is_read and field.type == VALUE_FIELD:
        check_last(walk, member)
    return is_read


cdef inline bint push_string(Walk* walk, Cursor at, Cursor end, Member* member) noexcept:
    cdef int role = NO_ROLE if member == NULL else member.role
    if member == NULL or member.rule.form in (STRING, TEXT_OR_LIST):
        return push_text(walk, at, end, role, role < SUBAGENT and is_ascii(at, end))
    cdef Name* name = find_spelling(names, at, end - at) if member.rule.form == CHOICE else NULL
    if member_at(member.rule, name) != NULL:
        return push_shared(&walk.stack, name.text)
    if not push(&walk.stack, new_text(at, end - at)):
        return False
    check_last(walk, member)
    return True


cdef inline bint push_varint(Walk* walk, Field* field, uint64_t number, Member* member) noexcept:
    """Reads an enum. Each is a union's tag, which has chosen the record, so it needs no check."""
    if field.type == ENUM_FIELD and number < <uint64_t>PyTuple_GET_SIZE(<object>field.enum_names):
        return push_shared(&walk.stack, PyTuple_GET_ITEM(<object>field.enum_names, number))
    if field.type == INT64_FIELD and -max_safe_integer <= <int64_t>number <= max_safe_integer:
        walk.is_clean &= member == NULL or <int64_t>number >= member.rule.least
        return push_integer(walk, <int64_t>number)
    if field.type == BOOL_FIELD and number <= 1:
        return push_shared(&walk.stack, Py_True if number else Py_False)
    return False


cdef Cursor skip_newer_field(Cursor at, Cursor end, uint64_t highest_known) noexcept:
    """Passes over the fields that a later version of the protocol adds after the known ones."""
    cdef uint64_t number = 0, tag = 0
    cdef Cursor body_end = NULL
    at = scan_varint(at, end, &tag)
    if at == NULL or tag >> 3 <= highest_known or tag >> 28:
        return NULL
    if tag & 7 == VARINT:
        return scan_varint(at, end, &number)
    if tag & 7 == DELIMITED:
        return body_end if scan_length(at, end, &body_end) != NULL else NULL
    if tag & 7 == FIXED64 and end - at >= 8:
        return at + 8
    return at + 4 if tag & 7 == FIXED32 and end - at >= 4 else NULL


# Open JSON, as google.protobuf.Value and Struct


cdef bint read_value(Walk* walk, Cursor at, Cursor end, Layout** guess, int levels) noexcept:
    cdef Cursor body, body_end = NULL
    if end - at == 9 and at[0] == NUMBER_TAG:
        return read_number(walk, at + 1)
    if end - at == 2 and at[0] == NULL_TAG and at[1] == 0:
        return push_shared(&walk.stack, Py_None)
    if end - at == 2 and at[0] == BOOL_TAG and at[1] <= 1:
        return push_shared(&walk.stack, Py_True if at[1] else Py_False)
    body = scan_length(at + 1, end, &body_end) if at < end else NULL
    if body == NULL or body_end != end:
        return False
    if at[0] == STRING_TAG:
        return push_string(walk, body, end, NULL)
    if at[0] == STRUCT_TAG:
        return read_struct(walk, body, end, guess, levels)
    return at[0] == LIST_TAG and read_list(walk, body, end, guess, levels)


cdef inline bint read_number(Walk* walk, Cursor at) noexcept:
    cdef uint64_t bits = 0
    cdef double number
    cdef int i
    for i in range(8):
        bits |= <uint64_t>at[i] << (8 * i)
    memcpy(&number, &bits, 8)
    if fabs(number) <= max_exact_integer and number == <double><int64_t>number:
        return push_integer(walk, <int64_t>number)
    if not isfinite(number):
        return push_shared(&walk.stack, Py_None)
    return push(&walk.stack, new_double(number))


cdef bint read_struct(Walk* walk, Cursor at, Cursor end, Layout** guess, int levels) noexcept:
    cdef Layout* layout = root_of(walk.table, NULL)
    cdef Cursor key, key_end, value, entry_end = NULL
    while at < end and levels > 0:
        key_end = scan_field(at, end, ITEM_TAG, &entry_end)
        if key_end == NULL:
            return False
        key = scan_field(key_end, entry_end, KEY_TAG, &key_end)
        value = scan_field(key_end, entry_end, ENTRY_VALUE_TAG, &at)
        # An empty key is left out.
        key = key_end if key == NULL else key
        if value == NULL or at != entry_end or not begin_entry(walk, &layout, guess, key, key_end):
            return False
        if not read_value(walk, value, at, guess if layout == NULL else &layout.inner, levels - 1):
            return False
        if not walk.builds:
            drop(&walk.stack, 2)
        elif layout != NULL:
            guess = &layout.next
        elif not insert_member(&walk.stack):
            return False
    return levels > 0 and (layout == NULL or end_layout(walk, layout))


cdef inline bint begin_entry(
    Walk* walk, Layout** layout, Layout** guess, Cursor key, Cursor key_end
) noexcept:
    """Does what `begin_member` does, for a peer's key. A walk that builds nothing pushes it."""
    cdef Layout* step = guess[0]
    if walk.builds and layout[0] != NULL:
        if (
            step == NULL
            or step.parent != layout[0]
            or step.key_size != key_end - key
            or not is_same(&step.literal[step.key_start], key, step.key_size)
        ):
            step = guess[0] = layout_with_key(walk.table, layout[0], key, key_end - key)
        if step != NULL:
            layout[0] = step
            return True
        if not leave_layouts(walk, layout):
            return False
    return push_string(walk, key, key_end, NULL)


cdef bint read_list(Walk* walk, Cursor at, Cursor end, Layout** guess, int levels) noexcept:
    cdef Cursor item_end = NULL
    cdef Py_ssize_t count = 0
    while at < end and levels > 0:
        at = scan_field(at, end, ITEM_TAG, &item_end)
        if at == NULL or not read_value(walk, at, item_end, guess, levels - 1):
            return False
        at, count = item_end, count + 1
    return levels > 0 and end_list(walk, count, NULL)


# Varints and lengths. Each function returns the position after what it read, or NULL.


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
    """Returns the start of the body that the length announces."""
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
    """Does what `scan_length` does, after a tag of one byte that must be `tag`."""
    return scan_length(at + 1, end, body_end) if at < end and at[0] == tag else NULL
