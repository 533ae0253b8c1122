"""Reads protobuf's wire format: fields, varints, and the `Value` and `Struct` that carry JSON.

Everything is found by its offset in the frame, so that no level of nesting costs a copy. `levels`
is how deep containers may still go. Protobuf merges the repeats of a message, so each reader of
JSON is given what the earlier repeats came to.
"""

from math import isfinite
from struct import Struct

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.limits import MAX_DEPTH, MAX_EXACT_INTEGER

VARINT, FIXED64, DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)

# The tags within `Value`, `Struct` and `ListValue`.
_NULL_TAG, _NUMBER_TAG, _STRING_TAG, _BOOL_TAG, _STRUCT_TAG, _LIST_TAG = 8, 17, 26, 32, 42, 50
SCALAR_TAGS = (_NULL_TAG, _NUMBER_TAG, _STRING_TAG, _BOOL_TAG)
_ITEM_TAG = _KEY_TAG = 10
_ENTRY_VALUE_TAG = 18
_unpack_double = Struct("<d").unpack_from


class Malformed(Exception):
    """The bytes are not an event. The argument says why."""


def next_field(data: bytes, at: int, end: int) -> tuple[int, int, int]:
    """Returns the tag of the field at `at`, and where its value starts and stops."""
    tag, start = data[at], at + 1
    if not 7 < tag < 0x80:
        tag, start = _tag_at(data, at, end)
    wire_type = tag & 7
    if wire_type == DELIMITED:
        if start < end and data[start] < 0x80:
            size, start = data[start], start + 1
        else:
            size, start = varint_at(data, start, end)
        room = end - start
        if size > room:
            raise _not_protobuf()
        return tag, start, start + size
    if wire_type == VARINT and start < end and data[start] < 0x80:
        return tag, start, start + 1
    return tag, start, _value_end(data, tag, start, end)


def varint_at(data: bytes, at: int, end: int) -> tuple[int, int]:
    """Returns the low 64 bits of the varint at `at`, and the offset after it."""
    number = shift = 0
    while at < end and shift < 64:
        byte = data[at]
        at += 1
        number |= (byte & (0x7F if shift < 63 else 1)) << shift
        if byte < 0x80:
            return number, at
        shift += 7
    raise _not_protobuf()


def _tag_at(data: bytes, at: int, end: int) -> tuple[int, int]:
    """Returns the tag at `at`, and the offset after it."""
    # Half of the event types have a tag of two bytes.
    if end - at > 1 and data[at] >= 0x80 and 0 < data[at + 1] < 0x80:
        return data[at] & 0x7F | data[at + 1] << 7, at + 2
    tag, after = varint_at(data, at, end)
    if tag < 8 or tag >> 32 or after - at > 5:
        raise _not_protobuf()
    return tag, after


def _value_end(data: bytes, tag: int, at: int, end: int) -> int:
    """Returns the offset after the value of a field that is not length-delimited."""
    wire_type = tag & 7
    if wire_type == VARINT:
        return varint_at(data, at, end)[1]
    if wire_type == START_GROUP:
        return _group_end(data, tag, at, end)
    stop = at + (8 if wire_type == FIXED64 else 4)
    if stop > end or wire_type not in (FIXED64, FIXED32):
        raise _not_protobuf()
    return stop


def _group_end(data: bytes, tag: int, at: int, end: int) -> int:
    """Returns the offset after a group. No AG-UI field is one, but an unknown field may be."""
    open_tags = [tag]
    while at < end:
        tag, after = data[at], at + 1
        if not 7 < tag < 0x80:
            tag, after = _tag_at(data, at, end)
        if tag & 7 == START_GROUP:
            open_tags.append(tag)
        elif tag & 7 != END_GROUP:
            after = next_field(data, at, end)[2]
        elif open_tags.pop() != tag - 1:
            break
        elif not open_tags:
            return after
        at = after
    raise _not_protobuf()


def read_value(data: bytes, at: int, end: int, levels: int, value: Json) -> Json:
    """Returns the JSON in a `Value`, or `value` itself if the message sets no kind."""
    while at < end:
        tag, start, at = next_field(data, at, end)
        if tag == _STRING_TAG:
            value = data[start:at].decode()
        elif tag == _STRUCT_TAG:
            value = read_struct(data, start, at, levels, value if type(value) is dict else {})
        elif tag == _LIST_TAG:
            value = _read_list(data, start, at, levels, value if type(value) is list else [])
        elif tag == _NULL_TAG:
            value = None
        elif tag == _NUMBER_TAG:
            value = _number(_unpack_double(data, start)[0])
        elif tag == _BOOL_TAG:
            value = varint_at(data, start, at)[0] != 0
    return value


def read_struct(data: bytes, at: int, end: int, levels: int, members: JsonObject) -> JsonObject:
    """Adds the entries of a `Struct` to `members`, and returns that dict."""
    if levels <= 0:
        raise _too_deep()
    while at < end:
        tag, inner, at = next_field(data, at, end)
        if tag == _ITEM_TAG:
            key, value = "", None
            while inner < at:
                tag, start, inner = next_field(data, inner, at)
                if tag == _KEY_TAG:
                    key = data[start:inner].decode()
                elif tag == _ENTRY_VALUE_TAG:
                    value = read_value(data, start, inner, levels - 1, value)
            members[key] = value
    return members


def _read_list(data: bytes, at: int, end: int, levels: int, items: list[Json]) -> list[Json]:
    if levels <= 0:
        raise _too_deep()
    while at < end:
        tag, start, at = next_field(data, at, end)
        if tag == _ITEM_TAG:
            items.append(read_value(data, start, at, levels - 1, None))
    return items


def _number(number: float) -> int | float | None:
    """Returns a double as JSON would give it: a whole number is an `int` while that is exact."""
    if number.is_integer() and abs(number) <= MAX_EXACT_INTEGER:
        return int(number)
    # JSON has no NaN or infinity; on SSE they travel as null.
    return number if isfinite(number) else None


def _too_deep() -> Malformed:
    return Malformed(f"it is nested deeper than {MAX_DEPTH} levels")


def _not_protobuf() -> Malformed:
    return Malformed("its bytes are not a protobuf message")
