"""The shape of a protobuf delta: all but its timestamp and its text repeats."""

from cpython.dict cimport PyDict_Copy
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from kernels.reading cimport (
    Cursor,
    ascii_text,
    is_ascii,
    is_utf8,
    same_bytes,
    utf8_text,
)
from agui_codec.codec.protobuf.proto_input cimport scan_field, scan_length, scan_varint

from agui_codec._base import limits

cdef enum:
    BASE_TAG = 0x0A
    TYPE_TAG = 0x08
    TIMESTAMP_TAG = 0x10

cdef uint64_t max_safe_integer = limits.MAX_SAFE_INTEGER


# All that comes before an event's own fields.
cdef struct Head:
    uint64_t arm_tag
    uint8_t type_number
    bint has_timestamp
    uint64_t timestamp


cdef class ProtoShape(Shape):
    cdef object read(self, Span frame, Py_ssize_t* number):
        cdef Head head
        cdef Cursor end = frame.start + frame.size, delta_end = NULL
        cdef Cursor at = scan_head(frame.start, end, &head)
        if at == NULL or not has_head(self, &head):
            return None
        at = find_delta(self, at, end, &delta_end)
        if at == NULL:
            return None
        if is_ascii(at, delta_end):
            delta = ascii_text(at, delta_end - at)
        elif is_utf8(at, delta_end):
            delta = utf8_text(at, delta_end - at)
        else:
            return None
        cdef dict event = <dict>PyDict_Copy(self.template)
        if head.has_timestamp:
            event["timestamp"] = <int64_t>head.timestamp
        event["delta"] = delta
        number[0] = self.number
        return event


cdef Shape learn_shape(Span frame, Field arm, dict event):
    """None if the event, which was read from these bytes, does not fit in a shape."""
    cdef Head head
    cdef Cursor end = frame.start + frame.size, field_end = NULL
    cdef Cursor own_fields = scan_head(frame.start, end, &head), at = own_fields
    if own_fields == NULL:
        return None
    cdef ProtoShape shape = ProtoShape.__new__(ProtoShape)
    for field in arm.message.fields:
        if (<Field>field).key == "delta":
            shape.delta_tag = (<Field>field).tag
    while scan_field(at, end, shape.delta_tag, &field_end) == NULL:
        if at == end or at[0] > shape.delta_tag or scan_length(at + 1, end, &at) == NULL:
            return None
    shape.before_size, shape.after_size = at - own_fields, end - field_end
    if shape.before_size + shape.after_size > MAX_LITERAL_SIZE:
        return None
    memcpy(shape.literal, own_fields, shape.before_size)
    memcpy(&shape.literal[0] + shape.before_size, field_end, shape.after_size)
    shape.arm_tag, shape.type_number = arm.tag, head.type_number
    shape.has_timestamp = head.has_timestamp
    shape.template = dict(event, delta=None)
    return shape


cdef inline Cursor scan_head(Cursor at, Cursor end, Head* head) noexcept:
    """NULL unless the base holds a type, perhaps a timestamp, and nothing else."""
    cdef Cursor body_end = NULL, base_end = NULL
    at = scan_varint(at, end, &head.arm_tag)
    if at != NULL:
        at = scan_length(at, end, &body_end)
    if at == NULL or body_end != end:
        return NULL
    at = scan_field(at, end, BASE_TAG, &base_end)
    if at == NULL or base_end - at < 2 or at[0] != TYPE_TAG:
        return NULL
    head.type_number = at[1]
    head.has_timestamp = base_end - at > 2
    head.timestamp = 0
    if head.has_timestamp:
        if at[2] != TIMESTAMP_TAG or scan_varint(at + 3, base_end, &head.timestamp) != base_end:
            return NULL
    return base_end if head.timestamp <= max_safe_integer else NULL


cdef inline bint has_head(ProtoShape shape, Head* head) noexcept:
    return (
        head.arm_tag == shape.arm_tag
        and head.type_number == shape.type_number
        and head.has_timestamp == shape.has_timestamp
    )


cdef inline Cursor find_delta(ProtoShape shape, Cursor at, Cursor end, Cursor* delta_end) noexcept:
    if end - at < shape.before_size or not same_bytes(at, shape.literal, shape.before_size):
        return NULL
    at = scan_field(at + shape.before_size, end, shape.delta_tag, delta_end)
    if at == NULL or end - delta_end[0] != shape.after_size:
        return NULL
    cdef Cursor after = &shape.literal[0] + shape.before_size
    if not same_bytes(delta_end[0], after, shape.after_size):
        return NULL
    return at
