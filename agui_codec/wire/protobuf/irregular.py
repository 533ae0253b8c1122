"""Handles the few protobuf messages whose fields are not simply the members of a JSON object.

`content` travels in one of three fields, by its type. An outcome's members travel beside its tag.
`NEST` turns decoded fields into the object, and `FLATTEN` turns the object into fields. Both
engines call them.
"""

from collections.abc import Callable
from functools import partial

from agui_codec._base.hints import JsonObject
from agui_codec.schema.kinds import Basic, Field, Record, TextOr, Union, UnionForm
from agui_codec.schema.protocol import EVENT, MESSAGE, RECORDS
from agui_codec.wire.protobuf.wire_format import Malformed
from agui_codec.wire.values import Unwritable, wrong_type

_TEXT, _PARTS, _ACTIVITY = "content", "content_parts", "activity_content"
_CARRIER_OF: dict[type, str] = {str: _TEXT, list: _PARTS, dict: _ACTIVITY}
_HOLDS = {_TEXT: "a string", _PARTS: "a list", _ACTIVITY: "an object"}


def missing(*path: str) -> Unwritable:
    """Returns the refusal of an object that lacks a required field."""
    return Unwritable("this required field is missing", *path)


def unknown_field(*path: str) -> Unwritable:
    """Returns the refusal of a key that protobuf has no field for."""
    return Unwritable("protobuf has no such field here; `metadata` can carry extra data", *path)


def _carriers(record: Record) -> tuple[str, ...]:
    """Returns the protobuf fields that may carry a record's `content`."""
    kind = record.fields["content"].kind
    if isinstance(kind, TextOr):
        return _TEXT, _PARTS
    return (_TEXT,) if kind is Basic.STRING else (_ACTIVITY,)


_BY_ROLE = {role: _carriers(member) for role, member in MESSAGE.members.items()}
_TOOL_RESULT = EVENT.members["TOOL_CALL_RESULT"]


def _nest_content(allowed: tuple[str, ...] | None, fields: JsonObject) -> None:
    """Moves the value of whichever field carried it to `content`.

    `allowed` has the fields that this message may use, and is None for an unknown role. No field at
    all means an empty list of parts, which protobuf cannot tell from an absent one.
    """
    used = [carrier for carrier in _HOLDS if carrier in fields]
    if len(used) > 1:
        raise Malformed(f"content is given twice, as {used[0]} and as {used[1]}")
    if not used:
        if allowed and _PARTS in allowed:
            fields["content"] = []
    elif allowed and used[0] not in allowed:
        raise Malformed(f"a message of this role cannot have {used[0]}")
    elif used[0] != _TEXT:
        fields["content"] = fields.pop(used[0])


def _flatten_content(allowed: tuple[str, ...] | None, members: JsonObject) -> JsonObject:
    """Returns the members with `content` moved to the field that carries a value of its type."""
    for carrier in (_PARTS, _ACTIVITY):
        if carrier in members:
            raise unknown_field(carrier)
    if "content" not in members:
        if allowed and _PARTS in allowed:
            raise missing("content")
        return members
    fields, allowed = dict(members), allowed or tuple(_HOLDS)
    content = fields.pop("content")
    carrier = _CARRIER_OF.get(type(content), "")
    if carrier not in allowed:
        raise wrong_type(" or ".join(_HOLDS[each] for each in allowed), content, "content")
    fields[carrier] = content
    return fields


def _allowed_for(message: JsonObject) -> tuple[str, ...] | None:
    role = message.get("role")
    return _BY_ROLE.get(role) if isinstance(role, str) else None


class _InlineUnion:
    """Converts an outcome, whose tag is a string field with the outcome's lists beside it."""

    def __init__(self, field: Field, union: Union) -> None:
        self._key = field.name
        self._union = union
        names = (name for member in union.members.values() for name in member.fields)
        self._siblings = [name for name in dict.fromkeys(names) if name != union.tag]

    def nest(self, fields: JsonObject) -> None:
        """Moves the decoded tag and the lists beside it into one outcome object, in place."""
        tag = fields.pop(self._key, "")
        if tag and isinstance(tag, str):
            moved = {name: fields.pop(name) for name in self._siblings if name in fields}
            empty: JsonObject = {name: [] for name in self._required(tag) if name not in moved}
            fields[self._key] = {self._union.tag: tag, **moved, **empty}

    def flatten(self, members: JsonObject) -> JsonObject:
        """Returns the members with the outcome replaced by its tag, and its lists beside that."""
        for name in self._siblings:
            if name in members:
                raise unknown_field(name)
        outcome = members.get(self._key)
        if outcome is None:
            return members
        if type(outcome) is not dict:
            raise wrong_type("an object", outcome, self._key)
        moved = dict(outcome)
        tag = moved.pop(self._union.tag, None)
        self._check(tag, moved)
        return {**members, self._key: tag, **moved}

    def _check(self, tag: object, moved: JsonObject) -> None:
        if not isinstance(tag, str) or not tag:
            raise wrong_type("a non-empty string", tag, self._key, self._union.tag)
        for name in self._required(tag):
            if name not in moved:
                raise missing(self._key, name)
        for name in moved:
            if name not in self._siblings:
                raise unknown_field(self._key, name)

    def _required(self, tag: str) -> list[str]:
        member = self._union.members.get(tag)
        return [name for name in member.required if name in self._siblings] if member else []


_INLINE = {
    record.wire_name: _InlineUnion(field, field.kind)
    for record in RECORDS
    for field in record.fields.values()
    if isinstance(field.kind, Union) and field.kind.form is UnionForm.INLINE
}

NEST: dict[str, Callable[[JsonObject], None]] = {
    MESSAGE.wire_name: lambda fields: _nest_content(_allowed_for(fields), fields),
    _TOOL_RESULT.wire_name: partial(_nest_content, _carriers(_TOOL_RESULT)),
    **{name: inline.nest for name, inline in _INLINE.items()},
}
FLATTEN: dict[str, Callable[[JsonObject], JsonObject]] = {
    MESSAGE.wire_name: lambda members: _flatten_content(_allowed_for(members), members),
    _TOOL_RESULT.wire_name: partial(_flatten_content, _carriers(_TOOL_RESULT)),
    **{name: inline.flatten for name, inline in _INLINE.items()},
}
