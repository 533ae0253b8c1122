"""One protobuf message to one event, where its fields are in canonical order.

`levels` is how deep JSON containers may still go, the one being read included.
"""

from cpython.ref cimport Py_XDECREF, PyObject
from cpython.tuple cimport PyTuple_GET_ITEM, PyTuple_GET_SIZE
from libc.stdint cimport int64_t, uint64_t

from agui_codec.wire.caches cimport ThreadCaches, caches_of_this_thread
from agui_codec.wire.protobuf.proto_input cimport scan_field, scan_length, scan_varint
from agui_codec.wire.protobuf.proto_shape cimport proto_shape_of, read_proto_scalar
from agui_codec.wire.protobuf.value_reader cimport read_struct, read_value
from agui_codec.wire.protobuf.wire_table cimport (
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
    base_field_table,
    envelope_table,
)
from agui_codec.wire.shapes cimport Payload, Shapes, is_worth_a_shape, read_by_shape, remember
from agui_codec.schema.clean cimport Findings, is_clean_event, show
from agui_codec.schema.names cimport interned_name
from kernels.building cimport (
    Builder,
    Py_False,
    Py_True,
    builder_close,
    builder_open,
    builder_result,
    close_dict,
    close_list,
    height_of,
    new_event_dict,
    push,
    push_integer,
    push_shared,
    push_text,
)
from kernels.reading cimport Cursor

from agui_codec._base import limits


cdef extern from "Python.h":
    PyObject* PyObject_CallOneArg(PyObject* function, PyObject* argument)


cdef int max_depth = limits.MAX_DEPTH
cdef int64_t max_safe_integer = limits.MAX_SAFE_INTEGER
cdef Py_ssize_t max_described_items = limits.MAX_DESCRIBED_ITEMS
cdef Message* envelope = envelope_table()
cdef Field* base_field = base_field_table()
cdef PyObject* raw_type = interned_name("RAW")


cdef struct Reader:
    bint keep_raw
    Py_ssize_t items_left
    Builder values


cdef object read_proto_event(Span frame, bint keep_raw, EventView view):
    """The event, False for one that is dropped, or None to leave it to the general path.

    A clean event is also shown in `view`, unless that is None or the event is irregular.
    """
    cdef Reader reader
    cdef Cursor at = frame.start, end = at + frame.size
    cdef Field* arm = read_arm(envelope, &at, end)
    if arm == NULL:
        return None
    cdef Payload body
    body.span.start, body.span.size, body.label = at, end - at, arm.tag
    body.is_open_ended = False
    body.keep_raw, body.read_scalar = keep_raw, read_proto_scalar
    cdef ThreadCaches* caches = caches_of_this_thread()
    reader.keep_raw, reader.items_left = keep_raw, max_described_items
    builder_open(&reader.values, &caches.values, frame.start)
    try:
        event = read_by_shape(&caches.shapes, &body, &reader.values, view)
        if event is not None:
            return event
        return read_unshaped(&caches.shapes, body.span, &reader, arm, view)
    finally:
        builder_close(&reader.values)


cdef object read_unshaped(Shapes* shapes, Span body, Reader* reader, Field* arm, EventView view):
    cdef Findings found
    cdef Builder* values = &reader.values
    if not read_event_members(reader, arm, body.start, body.start + body.size):
        return builder_result(values, False)
    if arm.key == raw_type and not reader.keep_raw:
        return False
    if arm.message.nest != NULL:
        return builder_result(values, close_message(values, arm.message, 0))
    cdef bint is_flat = values.outline == 0
    event = builder_result(values, push(values, new_event_dict(values)))
    cdef bint learns = is_flat and is_worth_a_shape(shapes, body, values, arm.key)
    if (learns or view is not None) and is_clean_event(values.start, values.top, &found):
        if view is not None:
            show(view, event, &found)
        if learns:
            remember(shapes, proto_shape_of(body, arm, <dict>event, &found))
    return event


cdef inline bint read_event_members(Reader* reader, Field* arm, Cursor at, Cursor end) noexcept:
    cdef Cursor base_end = NULL
    at = scan_field(at, end, base_field.tag, &base_end)
    if at == NULL or not read_fields(reader, base_field.message, at, base_end, max_depth):
        return False
    # The type is the first value.
    if reader.values.start[1] != arm.key:
        return False
    return read_fields(reader, arm.message, base_end, end, max_depth)


cdef inline Field* read_arm(Message* oneof, Cursor* at, Cursor end) noexcept:
    """The arm that fills the bytes, or NULL. Moves `at` to its body."""
    cdef uint64_t tag = 0
    cdef Cursor body_end = NULL, body = scan_varint(at[0], end, &tag)
    if body == NULL or tag & 7 != DELIMITED or not 1 <= tag >> 3 <= oneof.highest_number:
        return NULL
    at[0] = scan_length(body, end, &body_end)
    return &oneof.fields[(tag >> 3) - 1] if at[0] != NULL and body_end == end else NULL


cdef bint read_message(
    Reader* reader, Message* message, Cursor at, Cursor end, int levels
) noexcept:
    cdef Field* arm
    cdef Builder* values = &reader.values
    cdef Py_ssize_t height = height_of(values)
    if message.tag != NULL:
        arm = read_arm(message, &at, end)
        if arm == NULL or not (push_shared(values, message.tag) and push_shared(values, arm.key)):
            return False
        message = arm.message
    if not read_fields(reader, message, at, end, levels):
        return False
    reader.items_left -= (height_of(values) - height) >> 1
    return reader.items_left >= 0 and close_message(values, message, height)


cdef inline bint close_message(Builder* values, Message* message, Py_ssize_t height) noexcept:
    if not close_dict(values, height):
        return False
    if message.nest == NULL:
        return True
    cdef PyObject* result = PyObject_CallOneArg(message.nest, values.top[-1])
    Py_XDECREF(result)
    return result != NULL


cdef bint read_fields(Reader* reader, Message* message, Cursor at, Cursor end, int levels) noexcept:
    cdef Field* field
    for field in message.fields[:message.field_count]:
        if at < end and at[0] == field.tag:
            at = read_field(reader, field, at, end, levels - field.levels)
            if at == NULL:
                return False
        elif (field.is_implicit or field.decodes_empty) and not push_default(&reader.values, field):
            return False
    while at != NULL and at < end:
        at = skip_newer_field(at, end, message.highest_number)
    return at != NULL


cdef bint push_default(Builder* values, Field* field) noexcept:
    cdef Cursor nothing = <Cursor>b""
    if not push_shared(values, field.key):
        return False
    if field.repeated:
        return close_list(values, height_of(values))
    if field.type == ENUM_FIELD:
        return push_shared(values, PyTuple_GET_ITEM(<object>field.enum_names, 0))
    return push_text(values, nothing, nothing)


cdef inline Cursor read_field(
    Reader* reader, Field* field, Cursor at, Cursor end, int levels
) noexcept:
    cdef Cursor after = NULL
    if field.is_raw and not reader.keep_raw:
        scan_length(at + 1, end, &after)
        return after
    if not push_shared(&reader.values, field.key):
        return NULL
    if field.repeated:
        return read_repeats(reader, field, at, end, levels)
    return read_single(reader, field, at, end, levels)


cdef Cursor read_repeats(Reader* reader, Field* field, Cursor at, Cursor end, int levels) noexcept:
    cdef Py_ssize_t height = height_of(&reader.values)
    while at < end and at[0] == field.tag:
        reader.items_left -= 1
        at = read_single(reader, field, at, end, levels) if reader.items_left >= 0 else NULL
        if at == NULL:
            return NULL
    return at if close_list(&reader.values, height) else NULL


cdef inline Cursor read_single(
    Reader* reader, Field* field, Cursor at, Cursor end, int levels
) noexcept:
    """The value after the tag at `at`."""
    cdef uint64_t number = 0
    cdef Cursor after = NULL
    if field.tag & 7 == VARINT:
        after = scan_varint(at + 1, end, &number)
        return after if after != NULL and push_varint(&reader.values, field, number) else NULL
    at = scan_length(at + 1, end, &after)
    return after if at != NULL and read_body(reader, field, at, after, levels) else NULL


cdef inline bint read_body(
    Reader* reader, Field* field, Cursor at, Cursor end, int levels
) noexcept:
    if field.type == STRING_FIELD:
        return push_text(&reader.values, at, end)
    if field.type == VALUE_FIELD:
        return read_value(&reader.values, at, end, levels)
    if field.type == STRUCT_FIELD:
        return read_struct(&reader.values, at, end, levels)
    return read_message(reader, field.message, at, end, levels)


cdef inline bint push_varint(Builder* values, Field* field, uint64_t number) noexcept:
    if field.type == INT64_FIELD and -max_safe_integer <= <int64_t>number <= max_safe_integer:
        return push_integer(values, <int64_t>number)
    if field.type == ENUM_FIELD and number < <uint64_t>PyTuple_GET_SIZE(<object>field.enum_names):
        return push_shared(values, PyTuple_GET_ITEM(<object>field.enum_names, number))
    if field.type == BOOL_FIELD and number <= 1:
        return push_shared(values, Py_True if number else Py_False)
    return False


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
