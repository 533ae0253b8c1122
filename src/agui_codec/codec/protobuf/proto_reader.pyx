"""One protobuf message to one event, where its fields are in canonical order.

`levels` is how deep JSON containers may still go, the one being read included.
"""

from libc.stdint cimport int64_t, uint64_t

from kernels.reading cimport Cursor
from agui_codec.codec.protobuf.proto_input cimport scan_field, scan_length, scan_varint
from agui_codec.codec.protobuf.proto_shape cimport learn_shape
from agui_codec.codec.shapes cimport read_by_shape
from agui_codec.codec.protobuf.value_reader cimport Unsure, read_struct, read_text, read_value
from agui_codec.codec.protobuf.wire_table cimport (
    BOOL_FIELD,
    DELIMITED,
    ENUM_FIELD,
    FIXED32,
    FIXED64,
    INT64_FIELD,
    STRING_FIELD,
    STRUCT_FIELD,
    VALUE_FIELD,
    VARINT,
    Field,
    Message,
    tables_for_this_thread,
)

from agui_codec._base import limits
from agui_codec.codec.protobuf.irregular import Malformed

cdef int max_depth = limits.MAX_DEPTH
cdef int64_t max_safe_integer = limits.MAX_SAFE_INTEGER
cdef Py_ssize_t max_described_items = limits.MAX_DESCRIBED_ITEMS


cdef class ProtoReader:
    def __cinit__(self, bint keep_raw):
        self.keep_raw = keep_raw
        self.envelope, self.base_field = tables_for_this_thread()
        self.shapes = RecentShapes()

    cdef object read(self, Span frame, Py_ssize_t* shape):
        """The event, False for one that is dropped, or None to leave it to the general path."""
        event = read_by_shape(self.shapes, frame, shape)
        if event is not None:
            return event
        self.items_left = max_described_items
        try:
            return read_event(self, frame)
        except (Unsure, Malformed, UnicodeDecodeError):
            return None


cdef object read_event(ProtoReader reader, Span frame):
    cdef Cursor base_end = NULL, at = frame.start, end = frame.start + frame.size
    cdef Field arm = read_arm(reader.envelope, &at, end)
    cdef dict event = {}
    at = scan_field(at, end, reader.base_field.tag, &base_end)
    if at == NULL:
        raise Unsure
    read_fields(reader, reader.base_field.message, at, base_end, event, max_depth)
    if event["type"] is not arm.key:
        raise Unsure
    read_fields(reader, arm.message, base_end, end, event, max_depth)
    if not reader.keep_raw and arm.key == "RAW":
        return False
    if type(event.get("delta")) is str and reader.shapes.has_room():
        reader.shapes.remember(learn_shape(frame, arm, event))
    return event


cdef Field read_arm(Message oneof, Cursor* at, Cursor end):
    """The arm that fills the bytes. Moves `at` to its body."""
    cdef uint64_t tag = 0
    cdef Cursor body_end = NULL, body = scan_varint(at[0], end, &tag)
    if body != NULL and tag & 7 == DELIMITED and tag >> 3 <= oneof.highest_number:
        arm = oneof.arms_by_number[tag >> 3]
        at[0] = scan_length(body, end, &body_end)
        if arm is not None and at[0] != NULL and body_end == end:
            return <Field>arm
    raise Unsure


cdef dict read_message(ProtoReader reader, Message message, Cursor at, Cursor end, int levels):
    cdef Field arm
    cdef dict members = {}
    if message.tag is not None:
        arm = read_arm(message, &at, end)
        members[message.tag] = arm.key
        message = arm.message
    read_fields(reader, message, at, end, members, levels)
    return members


cdef int read_fields(
    ProtoReader reader, Message message, Cursor at, Cursor end, dict members, int levels
) except -1:
    cdef Field field
    for field in message.fields:
        if at < end and at[0] == field.tag:
            at = read_field(reader, field, at, end, members, levels - field.levels)
        elif field.is_implicit:
            members[field.key] = field.enum_names[0] if field.type == ENUM_FIELD else ""
        elif field.decodes_empty:
            members[field.key] = []
    while at < end:
        at = skip_newer_field(at, end, message.highest_number)
        if at == NULL:
            raise Unsure
    if message.nest is not None:
        message.nest(members)
    return 0


cdef inline Cursor read_field(
    ProtoReader reader, Field field, Cursor at, Cursor end, dict members, int levels
) except NULL:
    cdef list items
    if field.is_raw and not reader.keep_raw:
        if scan_length(at + 1, end, &at) == NULL:
            raise Unsure
    elif not field.repeated:
        members[field.key] = read_single(reader, field, &at, end, levels)
    else:
        members[field.key] = items = []
        while at < end and at[0] == field.tag:
            reader.items_left -= 1
            if reader.items_left < 0:
                raise Unsure
            items.append(read_single(reader, field, &at, end, levels))
    return at


cdef object read_single(ProtoReader reader, Field field, Cursor* at, Cursor end, int levels):
    """The value after the tag at `at`, which moves past it."""
    if field.tag & 7 == VARINT:
        return read_varint_field(field, at, end)
    cdef Cursor body = scan_length(at[0] + 1, end, at)
    if body == NULL:
        raise Unsure
    if field.type == STRING_FIELD:
        return read_text(body, at[0])
    if field.type == VALUE_FIELD:
        return read_value(body, at[0], levels)
    if field.type == STRUCT_FIELD:
        return read_struct(body, at[0], levels)
    return read_message(reader, field.message, body, at[0], levels)


cdef inline object read_varint_field(Field field, Cursor* at, Cursor end):
    cdef uint64_t number = 0
    at[0] = scan_varint(at[0] + 1, end, &number)
    if at[0] != NULL:
        if field.type == INT64_FIELD and -max_safe_integer <= <int64_t>number <= max_safe_integer:
            return <int64_t>number
        if field.type == ENUM_FIELD and number < <uint64_t>len(field.enum_names):
            return field.enum_names[number]
        if field.type == BOOL_FIELD and number <= 1:
            return number == 1
    raise Unsure


cdef Cursor skip_newer_field(Cursor at, Cursor end, uint64_t highest_known) noexcept:
    """A later version of the protocol adds its fields after those that we know."""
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
