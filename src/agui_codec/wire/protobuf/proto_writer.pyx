"""The native protobuf encoders, which follow the C tables of `wire_table.pyx`.

A dict's keys come in any order, and a message's fields are written in ascending order. So each
object takes two passes. `place_values` puts every value in its field's place in a `Values`, and
sets a bit for it. `write_fields` then goes through the bits. A nested message's length is not known
in advance, so `open_field` leaves room for it and `close_field` fills it in.

A `write_` function returns False to decline what it is not sure of, which includes everything that
is wrong. The buffer is then dropped, and `general_encoders.py` takes the whole event. So both
engines give the same bytes, and every error is worded in Python.

`levels` is how deep containers may still go, the current one included. Flattening a message runs
Python code, so these functions own every value that they hold.

The public docstrings repeat those of `general_encoders.py`, and a test keeps them equal.
"""

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.ref cimport Py_INCREF, Py_XDECREF, PyObject
from libc.math cimport isfinite
from libc.stdint cimport int8_t, uint8_t, uint64_t

from kernels.reading cimport lowest_bit
from agui_codec.schema.names cimport Name, NameTable, find_name, name_table
from agui_codec.schema.rules cimport TYPE
from kernels.writing cimport (
    Output,
    close_field,
    open_field,
    output_close,
    output_open,
    put,
    put_double_field,
    put_string_field,
    put_varint_field,
)
from agui_codec.wire.decoders cimport EventDecoder
from agui_codec.wire.json_writer cimport model_members
from agui_codec.wire.layouts cimport Layout
from agui_codec.wire.protobuf.wire_table cimport (
    BOOL_FIELD,
    BOOL_TAG,
    ENTRY_VALUE_TAG,
    ENUM_FIELD,
    INT64_FIELD,
    ITEM_TAG,
    KEY_TAG,
    LIST_TAG,
    MAX_FIELDS,
    NULL_TAG,
    NUMBER_TAG,
    STRING_FIELD,
    STRING_TAG,
    STRUCT_FIELD,
    STRUCT_TAG,
    VALUE_FIELD,
    Field,
    Message,
    base_field_table,
    envelope_table,
)

from agui_codec._base import limits
from agui_codec.wire import general_encoders as general
from agui_codec.wire.values import Unwritable, dumped_event

cdef int max_depth = limits.MAX_DEPTH
cdef long long max_safe_integer = limits.MAX_SAFE_INTEGER
cdef long long max_exact = limits.MAX_EXACT_INTEGER
cdef NameTable* names = name_table()
cdef Message* envelope = envelope_table()
cdef Field* base_field = base_field_table()
cdef Message* base = base_field.message


cdef struct Values:
    # This has a bit for each place of `at` that holds a value.
    unsigned int present
    PyObject* at[MAX_FIELDS + 1]


def encode_message(event):
    """Encodes an event as one protobuf message, without the length prefix.

    Use it on a carrier that has its own framing, such as a WebSocket. `decode_message` reads it.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        What `encode_protobuf` returns, less its first four bytes.

    Raises:
        EncodeError: The event is one that `encode_protobuf` refuses.
    """
    return encoded(event, False)


def encode_protobuf(event):
    """Encodes an event as one whole protobuf frame.

    Python values are converted as by `encode_sse`. The wire changes a few more: `1.0` is read back
    as `1`, an empty optional list is mostly read back as absent, and a patch operation loses any
    members but `op`, `path`, `from` and `value`.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        The message's length in four big-endian bytes, and then the message.

    Raises:
        EncodeError: The event is one that `encode_sse` refuses, or holds what protobuf cannot
            carry. That is an integer beyond ±2^53, a lone surrogate, a field of the wrong type, a
            missing required field, or an unknown event type, field, content part, source or patch
            operation.
    """
    return encoded(event, True)


cdef inline object encoded(event, bint has_prefix):
    members = event if type(event) is dict else model_members(event)
    if members is None:
        # A model is dumped only once, since a second dump would find its iterators used up.
        members = event = dumped_event(event)
    frame = written(<dict>members, 4 if has_prefix else 0) if type(members) is dict else None
    if frame is not None:
        return frame
    return general.encode_protobuf(event) if has_prefix else general.encode_message(event)


cdef object written(dict event, int prefix_size):
    """Returns the message behind its big-endian length, or None for the general encoder to try."""
    cdef Output out
    output_open(&out)
    try:
        put(&out, b"\0\0\0\0", prefix_size)
        if not write_message(&out, envelope, event, max_depth):
            return None
        return with_prefix_filled(&out, prefix_size)
    finally:
        output_close(&out)


cdef inline object with_prefix_filled(Output* out, int prefix_size):
    cdef uint64_t size = out.at - out.start - prefix_size
    cdef int i
    if size >> 32:
        return None
    for i in range(prefix_size):
        out.start[i] = <uint8_t>(size >> (24 - 8 * i))
    return PyBytes_FromStringAndSize(<char*>out.start, out.at - out.start)


def encode_continuations_of(EventDecoder decoder not None):
    """Lets a decoder give a continuation as its protobuf frame, so that no dict is made.

    A continuation is a clean delta that only adds text to the latest item. A relay that changes the
    wire gets most of its events this way.
    """
    decoder.stream.build_continuation = frame_of_layout


cdef object frame_of_layout(PyObject* unused, Layout* layout, PyObject** walked):
    """Returns the frame of the delta whose values a walk holds, or None to have its dict made.

    This runs within the reader's walk, where no Python code may run. None does, since a delta has
    no message that Python code flattens.
    """
    cdef Output out
    cdef Values values
    cdef int place = number_of(<object>walked[layout.places[TYPE]], envelope.places)
    if place < 0 or not borrow_values(envelope.fields[place].message, layout, walked, &values):
        return None
    cdef Field* arm = &envelope.fields[place]
    output_open(&out)
    try:
        put(&out, b"\0\0\0\0", 4)
        body = open_field(&out, arm.tag)
        if not write_values(&out, arm.message, &values, max_depth):
            return None
        close_field(&out, body)
        return with_prefix_filled(&out, 4)
    finally:
        output_close(&out)


cdef inline bint borrow_values(
    Message* message, Layout* layout, PyObject** walked, Values* values
) noexcept:
    """Does what `place_values` does, for a walk's values. The walk goes on owning them."""
    cdef int place
    values.present = 0
    while layout.key_count:
        place = number_of(<object>layout.key, message.places)
        if place < 0:
            return False
        values.at[place] = walked[layout.key_count - 1]
        values.present |= 1 << place
        layout = layout.parent
    return message.flatten == NULL


cdef inline int number_of(text, int8_t* numbers) noexcept:
    """Looks a protocol name up in a table of numbers. Any other value gives -1."""
    cdef Name* name = find_name(names, text) if type(text) is str else NULL
    return -1 if name == NULL else numbers[name.index]


cdef bint write_message(Output* out, Message* message, dict members, int levels) except -1:
    """Writes an object as a message, or as the arm that its tag selects if that is a oneof."""
    cdef Field* arm
    cdef Py_ssize_t body
    if message.tag == NULL:
        return write_record(out, message, members, levels)
    cdef int place = number_of(members.get(<object>message.tag), message.places)
    if place < 0:
        return False
    arm = &message.fields[place]
    body = open_field(out, arm.tag)
    return write_record(out, arm.message, members, levels) and close_field(out, body) == 0


cdef inline bint write_record(Output* out, Message* message, dict members, int levels) except -1:
    cdef Values values
    cdef unsigned int left
    if message.flatten != NULL:
        members = flattened(message, members)
    values.present = 0
    try:
        if members is None or not place_values(message, members, &values):
            return False
        return write_values(out, message, &values, levels)
    finally:
        left = values.present
        while left:
            Py_XDECREF(values.at[lowest_bit(left)])
            left &= left - 1


cdef dict flattened(Message* message, dict members):
    """Returns the fields of an irregular message, or None if the general encoder must refuse it."""
    try:
        return (<object>message.flatten)(members)
    except Unwritable:
        return None


cdef inline bint place_values(Message* message, dict members, Values* values) except -1:
    """Puts the dict's values in the order of the message's fields, in one pass."""
    cdef int place
    for key, value in members.items():
        place = number_of(key, message.places)
        if place < 0 or values.present >> place & 1:
            return False
        Py_INCREF(value)
        values.at[place] = <PyObject*>value
        values.present |= 1 << place
    return True


cdef inline bint write_values(Output* out, Message* message, Values* values, int levels) except -1:
    """Writes a message's fields. For an event, those of its base message come first."""
    if message.first_place and not write_base(out, values, levels):
        return False
    return write_fields(out, message, values, message.first_place, levels)


cdef inline bint write_base(Output* out, Values* values, int levels) except -1:
    cdef Py_ssize_t body = open_field(out, base_field.tag)
    return write_fields(out, base, values, 0, levels) and close_field(out, body) == 0


cdef inline bint write_fields(
    Output* out, Message* message, Values* values, int first_place, int levels
) except -1:
    cdef unsigned int left = values.present >> first_place & message.all_fields
    cdef int i
    if message.required_fields & ~left:
        return False
    while left:
        i = lowest_bit(left)
        left &= left - 1
        if not write_field(out, &message.fields[i], <object>values.at[first_place + i], levels):
            return False
    return True


cdef inline bint write_field(Output* out, Field* field, value, int levels) except -1:
    if value is None and field.omits_none:
        return True
    levels -= field.levels
    if not field.repeated:
        return write_single(out, field, value, levels)
    if type(value) is not list:
        return False
    for item in <list>value:
        if not write_single(out, field, item, levels):
            return False
    return True


cdef inline bint write_single(Output* out, Field* field, value, int levels) except -1:
    if field.type == STRING_FIELD:
        if type(value) is not str:
            return False
        is_default = field.is_implicit and len(<str>value) == 0
        return is_default or put_string_field(out, field.tag, value)
    if field.type == INT64_FIELD:
        return type(value) is int and write_int64(out, field, value)
    if field.type == ENUM_FIELD:
        return write_enum(out, field, number_of(value, field.enum_numbers))
    if field.type == BOOL_FIELD:
        return type(value) is bool and put_varint_field(out, field.tag, value is True) == 0
    return write_delimited(out, field, value, levels)


cdef bint write_delimited(Output* out, Field* field, value, int levels) except -1:
    cdef Py_ssize_t body
    if field.type == VALUE_FIELD:
        if field.needs_object and type(value) is not dict:
            return False
        # It would be written as a null, which may have to be omitted.
        if type(value) is float and not isfinite(PyFloat_AS_DOUBLE(value)):
            return False
        return write_value_field(out, field.tag, value, levels)
    if type(value) is not dict:
        return False
    if field.type == STRUCT_FIELD:
        return write_struct_field(out, field.tag, <dict>value, levels)
    body = open_field(out, field.tag)
    return write_message(out, field.message, <dict>value, levels) and close_field(out, body) == 0


cdef inline bint write_int64(Output* out, Field* field, value) except -1:
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    put_varint_field(out, field.tag, <unsigned long long>number)
    return not overflow and -max_safe_integer <= number <= max_safe_integer


cdef inline bint write_enum(Output* out, Field* field, int number) except -1:
    """Writes an enum, unless it is the default of 0. It declines -1, an unknown name."""
    if number > 0:
        put_varint_field(out, field.tag, number)
    return number >= 0


cdef bint write_value_field(Output* out, unsigned int tag, value, int levels) except -1:
    """Writes open JSON as a field that holds a `google.protobuf.Value`."""
    cdef Py_ssize_t body = open_field(out, tag)
    return write_value(out, value, levels) and close_field(out, body) == 0


cdef inline bint write_value(Output* out, value, int levels) except -1:
    if type(value) is str:
        return put_string_field(out, STRING_TAG, value)
    if type(value) is dict:
        return write_struct_field(out, STRUCT_TAG, <dict>value, levels)
    if type(value) is list:
        return write_list(out, <list>value, levels)
    if type(value) is int:
        return write_integer(out, value)
    if type(value) is float and isfinite(PyFloat_AS_DOUBLE(value)):
        put_double_field(out, NUMBER_TAG, PyFloat_AS_DOUBLE(value))
    elif value is None or type(value) is float:
        put_varint_field(out, NULL_TAG, 0)
    elif value is True or value is False:
        put_varint_field(out, BOOL_TAG, value is True)
    else:
        return False
    return True


cdef inline bint write_integer(Output* out, value) except -1:
    cdef int overflow
    cdef long long number = PyLong_AsLongLongAndOverflow(value, &overflow)
    put_double_field(out, NUMBER_TAG, <double>number)
    return not overflow and -max_exact <= number <= max_exact


cdef bint write_struct_field(Output* out, unsigned int tag, dict members, int levels) except -1:
    cdef Py_ssize_t entry, body = open_field(out, tag)
    if levels <= 0:
        return False
    for key, value in members.items():
        entry = open_field(out, ITEM_TAG)
        if type(key) is not str or (len(<str>key) and not put_string_field(out, KEY_TAG, key)):
            return False
        if not write_value_field(out, ENTRY_VALUE_TAG, value, levels - 1):
            return False
        close_field(out, entry)
    return close_field(out, body) == 0


cdef bint write_list(Output* out, list items, int levels) except -1:
    cdef Py_ssize_t body = open_field(out, LIST_TAG)
    if levels <= 0:
        return False
    for item in items:
        if not write_value_field(out, ITEM_TAG, item, levels - 1):
            return False
    return close_field(out, body) == 0
