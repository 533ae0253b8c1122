"""Any event to plain JSON values, the same for both wires."""

from math import isfinite
from typing import Any

from agui_codec._base.limits import MAX_DEPTH
from agui_codec.codec.models import dump_event, has_model, is_model
from agui_codec.codec.unwritable import Unwritable, check_spelling, wrong_type
from agui_codec.schema.kinds import Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import BASE_EVENT, EVENT

# Python's limit on converting integers to text cannot be set this low.
_ALWAYS_PRINTABLE_BITS = 2000


def plain_value(value: object, kind: Kind | None = None) -> Any:
    """A copy that holds only JSON, without the optional fields of `kind` that are None."""
    return _plain(value, kind, [])


def plain_event(event: object) -> dict[str, Any]:
    members = plain_value(dump_event(event) if is_model(event) else event, EVENT)
    if type(members) is not dict:
        raise wrong_type("a dict or an event model", event)
    if type(members.get("type")) is not str or not members["type"]:
        raise wrong_type("a non-empty string", members.get("type"), "type")
    return members


def as_dict(value: Any, kind: Kind = EVENT) -> Any:
    """A model, or a dict with models in it, as a plain object. Anything else is left as it is."""
    if not has_model(value, kind):
        return value
    try:
        return plain_event(value) if kind is EVENT else plain_value(value, kind)
    except Unwritable as error:
        raise error.as_error() from None


def _plain(value: Any, kind: Kind | None, holders: list[int]) -> Any:
    """`kind` is None in open JSON. `holders` are the ids of the containers around `value`."""
    identity = id(value)
    while True:
        value_type = type(value)
        if value is None or value_type is str or value_type is bool:
            return value
        if value_type is int:
            return value if value.bit_length() < _ALWAYS_PRINTABLE_BITS else _printable(value)
        if value_type is float:
            return value if isfinite(value) else None
        if value_type is dict or value_type is list:
            return _container(value, identity, kind, holders)
        value = _values().simplify(value)


def _container(value: Any, identity: int, kind: Kind | None, holders: list[int]) -> Any:
    if identity in holders:
        raise Unwritable("it contains itself (a cycle)")
    if len(holders) == MAX_DEPTH:
        raise Unwritable(f"it is nested deeper than {MAX_DEPTH} levels")
    holders.append(identity)
    copy = _object(value, kind, holders) if type(value) is dict else _array(value, kind, holders)
    holders.pop()
    return copy


def _array(items: list[Any], kind: Kind | None, holders: list[int]) -> list[Any]:
    kind = kind.parts if isinstance(kind, TextOr) else kind
    item_kind = kind.item if isinstance(kind, ListOf) else None
    copy: list[Any] = []
    try:
        for item in tuple(items):
            copy.append(_plain(item, item_kind, holders))
    except Unwritable as error:
        raise error.within(len(copy)) from None
    return copy


def _object(members: dict[Any, Any], kind: Kind | None, holders: list[int]) -> dict[str, Any]:
    record = _record_for(members, kind)
    fields = record.fields if record else {}
    copy: dict[str, Any] = {}
    for key, value in tuple(members.items()):
        if type(key) is not str:
            key = _text_key(key, members, copy)
        field = fields.get(key)
        try:
            value = _plain(value, field.kind if field else None, holders)
        except Unwritable as error:
            raise error.within(key) from None
        if value is not None or field is None or field.required:
            copy[key] = value
    for name in record.required if record else ():
        if name not in copy:
            check_spelling(copy, name)
    return copy


def _record_for(members: dict[Any, Any], kind: Kind | None) -> Record | None:
    if not isinstance(kind, Union):
        return kind if isinstance(kind, Record) else None
    tag = members.get(kind.tag)
    tag = getattr(tag, "value", tag)
    unknown = BASE_EVENT if kind is EVENT else None
    return kind.members.get(tag, unknown) if isinstance(tag, str) else unknown


def _text_key(key: object, members: dict[Any, Any], copy: dict[str, Any]) -> str:
    text: str = _values().simplify_key(_printable(key) if isinstance(key, int) else key)
    if text in copy or (text in members and text != key):
        raise Unwritable("two keys have this same text", text)
    return text


def _printable(number: int) -> int:
    try:
        int.__repr__(number)
    except ValueError:
        raise Unwritable("the integer has more digits than Python converts") from None
    return number


def _values() -> Any:
    from agui_codec.codec import values  # It imports much, and plain events never need it.

    return values
