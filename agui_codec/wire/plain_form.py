"""The plain form of a frame, in which every client reads the same event.

Both wires allow more than one way to write an event, and clients disagree about the unusual ones.
Some end an SSE line at a lone CR or at U+2028, and some parse each `data` line alone. Of a key or
a field that stands twice, some take the first, some the last, and some merge the two. A relay that
copied such a frame could deliver another event than the one that it checked.
"""

import json
from functools import cache
from typing import Any, NamedTuple

from agui_codec._base.hints import JsonObject
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT
from agui_codec.schema.wire import ENVELOPE, WireMessage, WireType, declared_fields
from agui_codec.wire.general_encoders import with_separators_escaped
from agui_codec.wire.length_prefix import HEADER_SIZE
from agui_codec.wire.protobuf import wire_format
from agui_codec.wire.protobuf.wire_format import SCALAR_TAGS

# It gives each object as a tuple of its members, so that none of them is lost.
_parse_members = json.JSONDecoder(object_pairs_hook=tuple).decode


def plain_frame(payload: bytes, is_sse: bool) -> bytes:
    """Returns the frame for a valid payload. On SSE that is one line, ended by two LFs."""
    if not is_sse:
        return len(payload).to_bytes(HEADER_SIZE, "big") + payload
    if not payload.isascii():
        payload = with_separators_escaped(payload.decode()).encode()
    # Within valid JSON, a line break can only be white space.
    return b"data: %b\n\n" % payload.replace(b"\n", b" ")


def repeats_a_key(payload: bytes, event: JsonObject) -> bool:
    """Tells whether a key stands twice in one of the protocol's own objects in an event's JSON."""
    return _has_repeated_key(_parse_members(payload.decode()), outline_of(event, EVENT))


def _has_repeated_key(pairs: Any, outline: Outline) -> bool:
    if type(pairs) is not tuple:
        return False
    members = dict(pairs)
    has_repeat = len(members) < len(pairs)
    for key, inner in outline.objects:
        has_repeat = has_repeat or _has_repeated_key(members.get(key), inner)
    for key, inner in outline.lists:
        for item in members[key] if type(members.get(key)) is list else ():
            has_repeat = has_repeat or _has_repeated_key(item, inner)
    return has_repeat


class _Shape(NamedTuple):
    """Says which fields a protobuf message may have."""

    is_oneof: bool
    # Each known field number has its tag, whether it may repeat, and its own shape if it has one.
    fields: dict[int, tuple[int, bool, Any]]
    # Open JSON that has none of these tags is null to some readers, and absent to others.
    needs_one_of: tuple[int, ...] = ()


def is_plain_message(message: bytes) -> bool:
    """Tells whether a valid protobuf event sets each field once, and only one member of each oneof.

    Fields that the protocol does not describe yet are allowed, since every reader skips them.
    """
    ranges = [(_shape_of(ENVELOPE), 0, len(message))]
    while ranges:
        shape, at, end = ranges.pop()
        seen: set[int] = set()
        while at < end:
            tag, start, at = wire_format.next_field(message, at, end)
            known_tag, may_repeat, inner = shape.fields.get(tag >> 3, (tag, True, None))
            if tag != known_tag or (tag in seen and not may_repeat) or (seen and shape.is_oneof):
                return False
            seen.add(tag)
            if inner is not None:
                ranges.append((inner, start, at))
        if shape.needs_one_of and seen.isdisjoint(shape.needs_one_of):
            return False
    return True


@cache
def _shape_of(message: WireMessage) -> _Shape:
    fields = {}
    for field in declared_fields(message):
        inner = _shape_of(field.message) if field.message else _OPEN_JSON.get(field.type)
        fields[field.number] = field.tag, field.repeated, inner
    return _Shape(bool(message.tag) or message is ENVELOPE, fields)


def _shapes_of_open_json() -> dict[WireType, _Shape]:
    """Returns the shapes of `google.protobuf.Value` and `Struct`, which contain each other."""
    scalars = {tag >> 3: (tag, False, None) for tag in SCALAR_TAGS}
    value = _Shape(True, scalars, (*SCALAR_TAGS, 42, 50))
    entry = _Shape(False, {1: (10, False, None), 2: (18, False, value)}, (18,))
    struct = _Shape(False, {1: (10, True, entry)})
    value.fields[5] = 42, False, struct
    value.fields[6] = 50, False, _Shape(False, {1: (10, True, value)})
    return {WireType.VALUE: value, WireType.STRUCT: struct}


_OPEN_JSON = _shapes_of_open_json()
