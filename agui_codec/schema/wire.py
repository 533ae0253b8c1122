"""The protobuf messages that the protocol table implies."""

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
    STRING = 0
    BOOL = 1
    INT64 = 2
    ENUM = 3
    VALUE = 4
    STRUCT = 5
    MESSAGE = 6


class WireEnum(NamedTuple):
    name: str
    values: tuple[str, ...]


class WireField(NamedTuple):
    number: int
    name: str
    # The member of a JSON object that it carries. For an arm of a oneof, the tag's value.
    key: str
    type: WireType
    message: "WireMessage | None" = None
    enum: WireEnum | None = None
    repeated: bool = False
    # In every member that shares the message.
    required: bool = False
    # None stands for absence, rather than for a JSON null or a mistake.
    omits_none: bool = False
    decodes_empty: bool = False
    # A `Value` that may only hold an object.
    needs_object: bool = False
    # A payload that `keep_raw=False` passes over.
    is_raw: bool = False
    # The key of the inline union that it belongs to, one JSON level further down.
    inside: str = ""
    # Where its value is in the JSON object.
    path: tuple[str, ...] = ()

    @property
    def tag(self) -> int:
        """Its number and wire type."""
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
    def __init__(
        self, name: str, fields: Sequence[WireField], tag: str = "", is_open: bool = False
    ) -> None:
        self.name = name
        self.fields = tuple(sorted(fields, key=lambda field: field.number))
        self.by_key = {field.key: field for field in self.fields}
        # Set for a oneof: the JSON key whose value picks the arm.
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
        # Alternative carriers of one member keep their protobuf names until one is chosen.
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
    """An event's message leaves out field 1, which is always `BASE`."""
    shared = BASE_EVENT.fields if union is EVENT else {}
    for value, member in union.members.items():
        message = WireMessage(member.wire_name, _own_fields(member, union.tag, *shared))
        number = member.fields[union.tag].number
        yield WireField(number, value.lower(), value, WireType.MESSAGE, message)


def messages_within(message: WireMessage) -> list[WireMessage]:
    """`message` and all that it contains, each once and before its holders."""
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
    """The fields as a `.proto` file lists them."""
    return (BASE_FIELD, *message.fields) if message in _EVENT_MESSAGES else message.fields
