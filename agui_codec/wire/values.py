"""Turns any event or value into plain JSON values, the same for both wires, or says why not.

*Plain* JSON is made only of exact dicts, lists, strings, numbers, booleans and None. The copy
follows the protocol table, since the table decides what a None means: it is left out of an optional
field, and stays as null in a required one or in open JSON. Models are dumped by `models.py`, and
the standard library's types are converted by `conversions.py`.
"""

import sys
from math import isfinite
from typing import Any

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.limits import MAX_DEPTH, MAX_EXACT_INTEGER
from agui_codec._base.reporting import pointer, quote
from agui_codec.errors import EncodeError
from agui_codec.schema.kinds import Kind, ListOf, Record, TextOr, Union, snake_case
from agui_codec.schema.protocol import BASE_EVENT, EVENT
from agui_codec.wire.models import (
    dump_event,
    dump_model,
    find_failing_field,
    find_unknown_value,
    has_model,
    is_model,
)

# Python's limit on converting integers to text cannot be set this low.
_ALWAYS_PRINTABLE_BITS = 2000


class Unwritable(Exception):
    """A value cannot be encoded. Callers see it as an `EncodeError`.

    It gathers its path on the way out, so that the writers need not track where they are.
    """

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = path

    def within(self, *path: str | int) -> "Unwritable":
        """Puts the path of the enclosing container in front of its own, and returns itself."""
        self.path = (*path, *self.path)
        return self

    def as_error(self, whole: str = "the event") -> EncodeError:
        """Returns the public error. `whole` names the value in the message if the path is empty."""
        path = pointer(self.path)
        return EncodeError(f"cannot encode {path or whole}: {self.problem}", path=path)


def wrong_type(expected: str, value: object, *path: str) -> Unwritable:
    """Returns the refusal of a value that has another type than its field needs."""
    found = "None" if value is None else type(value).__name__
    return Unwritable(f"expected {expected}, got {found}", *path)


def model_refusal(model: object, error: Exception) -> Unwritable:
    """Returns the refusal of a model whose dump raised `error`.

    The error's own text may quote a secret, so only its type is named.
    """
    if found := find_unknown_value(model):
        type_name, path = found
        return _no_json_form(type_name).within(*path)
    problem = f"serializing {type(model).__name__} raised {type(error).__name__}"
    return Unwritable(problem, *find_failing_field(model))


def _no_json_form(type_name: str) -> Unwritable:
    return Unwritable(f"a value of type {type_name} has no JSON form")


def plain_value(value: object, kind: Kind | None = None) -> Json:
    """Returns a copy of a value that holds only JSON, or raises `Unwritable`.

    Where `kind` describes the value, optional fields that are None are left out.
    """
    return _plain(value, kind, [])


def plain_event(event: object) -> JsonObject:
    """Returns a copy of an event that holds only JSON, or raises `EncodeError`."""
    if type(event) is not dict:
        event = dumped_event(event)
    try:
        members = plain_value(event, EVENT)
        if type(members) is not dict:
            raise wrong_type("a dict or an event model", event)
        if type(members.get("type")) is not str or not members["type"]:
            raise wrong_type("a non-empty string", members.get("type"), "type")
    except Unwritable as error:
        raise error.as_error() from None
    return members


def dumped_event(event: object) -> object:
    """Returns pydantic's dump of an event model, or raises `EncodeError`. Other events are kept."""
    try:
        return dump_event(event) if is_model(event) else event
    except Exception as error:
        raise model_refusal(event, error).as_error() from None


def as_dict(value: object, kind: Kind = EVENT) -> Any:
    """Returns a model, or a dict with models in it, as plain JSON. Anything else is kept."""
    if not has_model(value, kind):
        return value
    try:
        return plain_event(value) if kind is EVENT else plain_value(value, kind)
    except Unwritable as error:
        raise error.as_error() from None


def fit_to_protobuf(value: Json) -> Json:
    """Copies JSON with huge integers as doubles and lone surrogates as U+FFFD, as browsers do."""
    if type(value) is dict:
        return {well_formed(key): fit_to_protobuf(member) for key, member in value.items()}
    if type(value) is list:
        return [fit_to_protobuf(item) for item in value]
    if type(value) is str:
        return well_formed(value)
    if type(value) is int and abs(value) > MAX_EXACT_INTEGER:
        return float(value) if abs(value) <= sys.float_info.max else None
    return value


def well_formed(text: str) -> str:
    """Joins each pair of surrogates into its character, and replaces a lone one with U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _plain(value: object, kind: Kind | None, holders: list[int]) -> Json:
    """Copies a value as plain JSON.

    `kind` describes the value, and is None in open JSON. `holders` has the ids of the containers
    around it, by which cycles and the depth are found.
    """
    identity = id(value)
    while type(value) is not dict and type(value) is not list:
        if value is None or type(value) is str or type(value) is bool:
            return value
        if type(value) is int:
            return value if value.bit_length() < _ALWAYS_PRINTABLE_BITS else _printable(value)
        if type(value) is float:
            return value if isfinite(value) else None
        value = _simplified(value)
    if identity in holders:
        raise Unwritable("it contains itself (a cycle)")
    if len(holders) == MAX_DEPTH:
        raise Unwritable(f"it is nested deeper than {MAX_DEPTH} levels")
    holders.append(identity)
    copy = (
        _object(value, kind, holders) if isinstance(value, dict) else _array(value, kind, holders)
    )
    holders.pop()
    return copy


def _simplified(value: object) -> object:
    """Returns a value that is one step closer to JSON, or raises `Unwritable`."""
    # A model may be a dataclass or a mapping too, but only pydantic knows what it hides.
    if is_model(value):
        try:
            return dump_model(value)
        except Exception as error:
            raise model_refusal(value, error) from None
    from agui_codec.wire.conversions import simplify  # Slow to import.

    simpler = simplify(value)
    if simpler is NotImplemented:
        raise _no_json_form(type(value).__name__)
    return simpler


def _array(items: list[object], kind: Kind | None, holders: list[int]) -> list[Json]:
    kind = kind.parts if isinstance(kind, TextOr) else kind
    item_kind = kind.item if isinstance(kind, ListOf) else None
    copy: list[Json] = []
    try:
        for item in tuple(items):
            copy.append(_plain(item, item_kind, holders))
    except Unwritable as error:
        raise error.within(len(copy)) from None
    return copy


def _object(members: dict[object, object], kind: Kind | None, holders: list[int]) -> JsonObject:
    record = _record_for(members, kind)
    fields = record.fields if record else {}
    copy: JsonObject = {}
    for given_key, member in tuple(members.items()):
        key = given_key if type(given_key) is str else _text_key(given_key, members, copy)
        field = fields.get(key)
        try:
            value = _plain(member, field.kind if field else None, holders)
        except Unwritable as error:
            raise error.within(key) from None
        if value is not None or field is None or field.required:
            copy[key] = value
    for name in record.required if record else ():
        if name not in copy and snake_case(name) in copy:
            found = f"found {quote(snake_case(name))} in its place"
            raise Unwritable(f"{found}; AG-UI keys are camelCase, not snake_case", name)
    return copy


def _record_for(members: dict[object, object], kind: Kind | None) -> Record | None:
    """Returns the record that describes an object, or None if the table has none for it.

    An event of an unknown type still has the fields that all events share.
    """
    if not isinstance(kind, Union):
        return kind if isinstance(kind, Record) else None
    tag = members.get(kind.tag)
    tag = getattr(tag, "value", tag)
    unknown = BASE_EVENT if kind is EVENT else None
    return kind.members.get(tag, unknown) if isinstance(tag, str) else unknown


def _text_key(key: object, members: dict[object, object], copy: JsonObject) -> str:
    """Returns the text for a key that is not a string, unless another key has that text."""
    from agui_codec.wire.conversions import key_text  # Slow to import.

    text = key_text(_printable(key) if isinstance(key, int) else key)
    if text is None:
        raise Unwritable(f"a key of type {type(key).__name__} has no JSON form")
    if text in copy or (text in members and text != key):
        raise Unwritable("two keys have this same text", text)
    return text


def _printable(number: int) -> int:
    try:
        int.__repr__(number)
    except ValueError:
        raise Unwritable("the integer has more digits than Python converts") from None
    return number
