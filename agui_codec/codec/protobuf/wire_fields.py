"""Finds the fields of a protobuf message, by offset, so that no level of nesting costs a copy."""

from agui_codec.codec.protobuf.irregular import Malformed

VARINT, FIXED64, DELIMITED, START_GROUP, END_GROUP, FIXED32 = range(6)


def next_field(data: bytes, at: int, end: int) -> tuple[int, int, int]:
    """The tag of the field at `at`, and where its value starts and stops."""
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
    """Its low 64 bits, and the offset after it."""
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
    # Half of the event types have a tag of two bytes.
    if end - at > 1 and data[at] >= 0x80 and 0 < data[at + 1] < 0x80:
        return data[at] & 0x7F | data[at + 1] << 7, at + 2
    tag, after = varint_at(data, at, end)
    if tag < 8 or tag >> 32 or after - at > 5:
        raise _not_protobuf()
    return tag, after


def _value_end(data: bytes, tag: int, at: int, end: int) -> int:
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
    """No AG-UI field is a group, but an unknown one may be."""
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


def _not_protobuf() -> Malformed:
    return Malformed("its bytes are not a protobuf message")
