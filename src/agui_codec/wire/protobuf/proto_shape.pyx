"""The shape of a protobuf event that has only a timestamp and strings.

Nothing but the timestamp then lies under a length that would change with it.
"""

from libc.stdint cimport int64_t, uint64_t

from agui_codec.wire.protobuf.proto_input cimport scan_length, scan_varint
from agui_codec.wire.protobuf.wire_table cimport (
    DELIMITED,
    STRING_FIELD,
    VARINT,
    Message,
    base_field_table,
)
from agui_codec.wire.shape cimport Place, new_shape
from agui_codec.schema.clean cimport fits_scalar, member_of
from agui_codec.schema.rules cimport DELTA, INTEGER
from kernels.building cimport new_text, push, push_integer, push_text

from agui_codec._base import limits

cdef uint64_t max_safe_integer = limits.MAX_SAFE_INTEGER


cdef Shape proto_shape_of(Span body, Field* arm, dict event, Findings* found):
    """None unless the event, which was read from the body of this arm, is such a one."""
    cdef Shape shape = new_shape(body, arm.tag, found)
    cdef Place place = Place(NULL, 0, 0)
    cdef Cursor base_end = NULL, end = shape.start + shape.size
    cdef Cursor base = scan_length(shape.start + 1, end, &base_end)
    shape.add_container(event.copy(), &place)
    if not add_fields(shape, base_field_table().message, base, base_end):
        return None
    return shape if add_fields(shape, arm.message, base_end, end) else None


cdef bint add_fields(Shape shape, Message* message, Cursor at, Cursor end) noexcept:
    cdef uint64_t number
    cdef Cursor start
    cdef Field* field
    for field in message.fields[:message.field_count]:
        if at < end and at[0] == field.tag:
            start = at + 1
            if field.tag & 7 == DELIMITED and field.type == STRING_FIELD and not field.repeated:
                scan_length(start, end, &at)
            elif field.tag & 7 == VARINT and message == base_field_table().message:
                at = scan_varint(start, end, &number)
            else:
                return False
            member = member_of(shape.found.rule, <object>field.key)
            shape.add_scalar(Place(field.key, 0, 0), member, start, at)
    return at == end


cdef Cursor read_proto_scalar(Builder* values, Cursor at, Cursor end, Scalar* scalar) noexcept:
    cdef uint64_t number = 0
    cdef Cursor after = NULL
    if scalar.member.rule.form == INTEGER:
        after = scan_varint(at, end, &number)
        if after == NULL or after - at != scalar.end - scalar.start or number > max_safe_integer:
            return NULL
        return after if push_integer(values, <int64_t>number) else NULL
    at = scan_length(at, end, &after)
    if at != NULL and scalar.member.role == DELTA:
        return after if push(values, new_text(at, after - at)) else NULL
    if at == NULL or not push_text(values, at, after):
        return NULL
    return after if fits_scalar(scalar.member, values.top[-1]) else NULL
