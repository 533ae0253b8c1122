"""Writes a plain event as its protobuf message, with the fields in ascending order.

What protobuf cannot carry is refused with `Unwritable`, rather than changed or dropped. The native
writer gives the same bytes, and leaves every refusal to this module.
"""

import struct
from collections.abc import Callable, Iterable
from typing import TypeVar

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.limits import MAX_EXACT_INTEGER, MAX_SAFE_INTEGER
from agui_codec._base.reporting import quote
from agui_codec.schema.wire import BASE, BASE_FIELD, ENVELOPE, WireField, WireMessage, WireType
from agui_codec.wire.protobuf.irregular import FLATTEN, missing, unknown_field
from agui_codec.wire.values import Unwritable, wrong_type

_Key = TypeVar("_Key", str, int)
_pack_double = struct.Struct("<d").pack


def write_event(event: JsonObject) -> bytes:
    """Returns the message for an event that holds only JSON, or raises `Unwritable`."""
    arm, message = _arm_for(ENVELOPE, event)
    base = {key: value for key, value in event.items() if key in BASE.by_key}
    own = {key: value for key, value in event.items() if key not in base}
    body = _delimited(BASE_FIELD.number, _fields(BASE, base)) + _fields(message, own)
    return _delimited(arm, body)


def _arm_for(oneof: WireMessage, members: JsonObject) -> tuple[int, WireMessage]:
    """Returns the field number and the message of the arm that an object's tag selects."""
    tag = members.get(oneof.tag)
    if type(tag) is not str:
        raise wrong_type("a string", tag, oneof.tag)
    arm = oneof.by_key.get(tag)
    if arm is None or arm.message is None:
        raise Unwritable(f"protobuf cannot carry the unknown type {quote(tag)}", oneof.tag)
    return arm.number, arm.message


def _message(message: WireMessage, members: Json) -> bytes:
    if type(members) is not dict:
        raise wrong_type("an object", members)
    if not message.tag:
        return _fields(message, members)
    arm, inner = _arm_for(message, members)
    own = {key: value for key, value in members.items() if key != message.tag}
    return _delimited(arm, _fields(inner, own))


def _fields(message: WireMessage, members: JsonObject) -> bytes:
    if flatten := FLATTEN.get(message.name):
        members = flatten(members)
    written = []
    for field in message.fields:
        if field.key not in members:
            if field.required:
                raise missing(*field.path)
        elif members[field.key] is not None or not field.omits_none:
            try:
                written.append(_field(field, members[field.key]))
            except Unwritable as error:
                raise error.within(*field.path) from None
    for key in members:
        # The specification lets this wire lose the extra members of a patch operation.
        if key not in message.by_key and not message.is_open:
            raise unknown_field(key)
    return b"".join(written)


def _field(field: WireField, value: Json) -> bytes:
    if not field.repeated:
        return _single(field, value)
    if type(value) is not list:
        raise wrong_type("a list", value)
    return _each(enumerate(value), lambda _, item: _single(field, item))


def _single(field: WireField, value: Json) -> bytes:
    if field.type is WireType.STRING:
        text = _text(value)
        return _delimited(field.number, text) if text or not field.is_implicit else b""
    if field.message:
        return _delimited(field.number, _message(field.message, value))
    if field.needs_object and type(value) is not dict:
        raise wrong_type("an object", value)
    if field.type is WireType.VALUE:
        return _delimited(field.number, _value(value))
    if field.type is WireType.STRUCT:
        return _delimited(field.number, _struct(value))
    number = _number(field, value)
    return _varint(field.number << 3) + _varint(number) if number or not field.is_implicit else b""


def _number(field: WireField, value: Json) -> int:
    if field.enum:
        if value not in field.enum.values:
            raise Unwritable(f"expected one of {', '.join(field.enum.values)}")
        return field.enum.values.index(str(value))
    if field.type is WireType.BOOL:
        if type(value) is not bool:
            raise wrong_type("a boolean", value)
        return value
    if isinstance(value, bool) or not isinstance(value, (int, float)) or value % 1:
        raise wrong_type("an integer", value)
    if abs(value) > MAX_SAFE_INTEGER:
        raise Unwritable("protobuf cannot carry an integer beyond ±(2^53 - 1) in this field")
    return int(value) % 2**64


def _value(value: Json) -> bytes:
    """Returns the body of a `google.protobuf.Value`."""
    if type(value) is str:
        return _delimited(3, _text(value))
    if type(value) is dict:
        return _delimited(5, _struct(value))
    if type(value) is list:
        return _delimited(6, _each(enumerate(value), lambda _, item: _delimited(1, _value(item))))
    if value is None:
        return b"\x08\x00"
    if type(value) is bool:
        return b"\x20\x01" if value else b"\x20\x00"
    if type(value) is int and abs(value) > MAX_EXACT_INTEGER:
        raise Unwritable("protobuf cannot carry an integer beyond ±2^53; send it as a string")
    return b"\x11" + _pack_double(value)


def _struct(members: Json) -> bytes:
    if type(members) is not dict:
        raise wrong_type("an object", members)
    return _each(members.items(), _entry)


def _entry(key: str, value: Json) -> bytes:
    """Returns one key and value of a `google.protobuf.Struct`."""
    return _delimited(1, (_delimited(1, _text(key)) if key else b"") + _delimited(2, _value(value)))


def _each(items: Iterable[tuple[_Key, Json]], write: Callable[[_Key, Json], bytes]) -> bytes:
    """Joins what `write` makes of each member, and adds the key to the path of a refusal."""
    written = bytearray()
    for key, item in items:
        try:
            written += write(key, item)
        except Unwritable as error:
            raise error.within(key) from None
    return bytes(written)


def _text(value: Json) -> bytes:
    if type(value) is not str:
        raise wrong_type("a string", value)
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise Unwritable("protobuf cannot carry a lone surrogate") from None


def _delimited(number: int, body: bytes) -> bytes:
    """Returns a length-delimited field: its tag, the body's length and the body."""
    return _varint(number << 3 | 2) + _varint(len(body)) + body


def _varint(number: int) -> bytes:
    written = bytearray()
    while number > 0x7F:
        written.append(number & 0x7F | 0x80)
        number >>= 7
    written.append(number)
    return bytes(written)
