"""Derives the protobuf messages from the protocol table.

The table describes JSON, and protobuf's messages do not always have the same shape. A string or a
list becomes two fields, and a union becomes a oneof, one merged message, or fields of the message
that holds it. This module works that out once, as `WireMessage`s and `WireField`s. The readers and
writers of both engines, and the `.proto` file, are all driven by those.

`ENVELOPE` is the outermost message: a oneof with an arm for each event type. Field 1 of each arm is
a `BASE` message, with the type again and the fields that every event has.
"""

from collections.abc import Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from agui_codec.schema.kinds import (
    Basic,
    Choice,
    Field,
    Kind,
    ListOf,
    Record,
    TextOr,
    Union,
    UnionForm,
    snake_case,
)
from agui_codec.schema.protocol import BASE_EVENT, EVENT, RAW_FIELDS


class WireType(IntEnum):
    """The protobuf types that the protocol uses. `VALUE` and `STRUCT` carry open JSON."""

    STRING = 0
    BOOL = 1
    INT64 = 2
    ENUM = 3
    VALUE = 4
    STRUCT = 5
    MESSAGE = 6


class WireEnum(NamedTuple):
    """A protobuf enum, whose values are numbered from 0 in their order."""

    name: str
    values: tuple[str, ...]


class WireField(NamedTuple):
    """One field of a protobuf message, and how it maps to a member of a JSON object."""

    number: int
    name: str
    # This is the JSON key that the field carries. For an arm of a oneof, it is the tag's value.
    key: str
    type: WireType
    message: "WireMessage | None" = None
    enum: WireEnum | None = None
    repeated: bool = False
    # In a merged message, a field is required only if every member of the union requires it.
    required: bool = False
    # If this is set, a writer takes None for an absent field, and not for a null or a mistake.
    omits_none: bool = False
    decodes_empty: bool = False
    # This marks a `Value` that may only hold an object.
    needs_object: bool = False
    # This marks a payload that `keep_raw=False` passes over.
    is_raw: bool = False
    # For a field of an inline union, this is the key of the union's object.
    inside: str = ""
    # These keys lead from the message's JSON object to the field's value.
    path: tuple[str, ...] = ()

    @property
    def tag(self) -> int:
        """The varint that starts the field on the wire, made of its number and its wire type."""
        is_varint = self.type in (WireType.BOOL, WireType.INT64, WireType.ENUM)
        return self.number << 3 | (0 if is_varint else 2)

    @property
    def levels(self) -> int:
        """The JSON levels between its value and its message's object."""
        return len(self.path) + self.repeated

    @property
    def is_implicit(self) -> bool:
        """Whether the wire cannot tell its default value from absence."""
        return self.type is WireType.ENUM or (
            self.type is WireType.STRING
            and not self.repeated
            and (self.required or self.inside == self.key)
        )


class WireMessage:
    """A protobuf message, with its fields in ascending order.

    A writer drops the unknown members of an open message, and refuses those of any other.
    """

    def __init__(
        self, name: str, fields: Sequence[WireField], tag: str = "", is_open: bool = False
    ) -> None:
        self.name = name
        self.fields = tuple(sorted(fields, key=lambda field: field.number))
        self.by_key = {field.key: field for field in self.fields}
        # For a oneof, this is the JSON key whose value picks the arm. Otherwise it is empty.
        self.tag = tag
        self.is_open = is_open


_BASIC_TYPES = {
    Basic.STRING: WireType.STRING,
    Basic.POINTER: WireType.STRING,
    Basic.BOOLEAN: WireType.BOOL,
    Basic.INTEGER: WireType.INT64,
    Basic.COUNT: WireType.INT64,
    Basic.JSON: WireType.VALUE,
    Basic.OBJECT: WireType.STRUCT,
    Basic.OBJECT_IN_VALUE: WireType.VALUE,
}


def _wire_fields(field: Field) -> Iterator[WireField]:
    """Yields the protobuf fields that carry one field of the table, which is usually just one."""
    kind = field.kind
    if isinstance(kind, TextOr):
        yield _plain(field._replace(kind=Basic.STRING))._replace(required=False)
        parts = Field(field.name, kind.parts, kind.parts_number, True, f"{field.name}_parts")
        yield _plain(parts)._replace(required=False, decodes_empty=False)
    elif isinstance(kind, Union) and kind.form is UnionForm.INLINE:
        for each in _merged_fields(kind):
            each = each._replace(required=False, decodes_empty=False)
            each = each._replace(inside=field.name, path=(field.name, each.key))
            if each.key == kind.tag:
                each = each._replace(name=field.name, key=field.name, omits_none=True)
            yield each
    else:
        yield _plain(field)


def _plain(field: Field) -> WireField:
    repeated = isinstance(field.kind, ListOf)
    wire_type, message = _type_of(field.kind.item if isinstance(field.kind, ListOf) else field.kind)
    return WireField(
        field.number,
        name=field.wire_name or snake_case(field.name),
        # Where several fields can carry one member, each has its protobuf name as its key, and
        # `wire/protobuf/irregular.py` moves the value to or from the member.
        key=field.wire_name or field.name,
        type=wire_type,
        message=message,
        repeated=repeated,
        required=field.required,
        omits_none=not field.required,
        decodes_empty=field.decodes_empty or (repeated and field.required),
        needs_object=field.kind is Basic.OBJECT_IN_VALUE,
        is_raw=field in RAW_FIELDS,
        path=(field.name,),
    )


def _type_of(kind: Kind) -> tuple[WireType, WireMessage | None]:
    if isinstance(kind, Basic):
        return _BASIC_TYPES[kind], None
    if isinstance(kind, Choice):
        return WireType.STRING, None
    assert isinstance(kind, Record | Union)
    return WireType.MESSAGE, _message_of(kind)


def _own_fields(record: Record, *left_out: str) -> list[WireField]:
    kept = (field for field in record.fields.values() if field.name not in left_out)
    return [each for field in kept for each in _wire_fields(field)]


def _merged_fields(union: Union) -> Iterator[WireField]:
    """Yields the fields of all members of a union, with those of the same number joined."""
    uses: dict[int, list[WireField]] = {}
    for member in union.members.values():
        for field in _own_fields(member):
            uses.setdefault(field.number, []).append(field)
    for fields in uses.values():
        merged = fields[0]._replace(
            required=sum(field.required for field in fields) == len(union.members),
            omits_none=all(field.omits_none for field in fields),
        )
        yield _as_enum(merged, union) if union.wire_enum and merged.key == union.tag else merged


def _as_enum(field: WireField, union: Union) -> WireField:
    return field._replace(type=WireType.ENUM, enum=WireEnum(union.wire_enum, tuple(union.members)))


@cache
def _message_of(kind: Record | Union) -> WireMessage:
    if isinstance(kind, Record):
        return WireMessage(kind.wire_name, _own_fields(kind))
    if kind.form is UnionForm.MERGED:
        is_open = all(member.is_open for member in kind.members.values())
        return WireMessage(kind.wire_name, list(_merged_fields(kind)), is_open=is_open)
    return WireMessage(kind.wire_name, list(_arms(kind)), tag=kind.tag)


def _arms(union: Union) -> Iterator[WireField]:
    """Yields a oneof's field for each member. An event's message leaves out the `BASE` fields."""
    shared = BASE_EVENT.fields if union is EVENT else {}
    for value, member in union.members.items():
        message = WireMessage(member.wire_name, _own_fields(member, union.tag, *shared))
        number = member.fields[union.tag].number
        yield WireField(number, value.lower(), value, WireType.MESSAGE, message)


def messages_within(message: WireMessage) -> list[WireMessage]:
    """Returns `message` and all that it contains, each once and before those that hold it."""
    inner = (field.message for field in message.fields if field.message)
    return list(
        dict.fromkeys([*(each for held in inner for each in messages_within(held)), message])
    )


ENVELOPE = _message_of(EVENT)
EVENT_TYPE = _as_enum(WireField(1, "type", "type", WireType.ENUM, required=True), EVENT)
BASE = WireMessage(BASE_EVENT.name, [EVENT_TYPE, *_own_fields(BASE_EVENT)])
BASE_FIELD = WireField(1, "base_event", "", WireType.MESSAGE, BASE)
MESSAGES = (BASE, *messages_within(ENVELOPE))

_EVENT_MESSAGES = {arm.message for arm in ENVELOPE.fields}


def declared_fields(message: WireMessage) -> tuple[WireField, ...]:
    """Returns a message's fields as the `.proto` file lists them, with an event's `BASE_FIELD`."""
    return (BASE_FIELD, *message.fields) if message in _EVENT_MESSAGES else message.fields
