"""The vocabulary in which the protocol table is written.

A `Kind` describes the values that a field may hold: a `Basic` value, a `Choice` of strings, a
`ListOf` another kind, a `TextOr` list, a `Record` or a `Union` of records. Each also has what
protobuf needs to carry it, so that one table describes both wires.
"""

from enum import Enum, auto
from typing import NamedTuple, TypeAlias


class Basic(Enum):
    """The kinds of value that have no parts for the table to describe."""

    STRING = auto()
    POINTER = auto()
    BOOLEAN = auto()
    INTEGER = auto()
    COUNT = auto()
    # Open JSON: any value, or any object. Protobuf carries some objects in a `Value`.
    JSON = auto()
    OBJECT = auto()
    OBJECT_IN_VALUE = auto()


class Choice:
    """A string from a closed set. A set of one is a constant."""

    def __init__(self, *values: str) -> None:
        self.values = values


class ListOf:
    """An array whose elements are all of one kind."""

    def __init__(self, item: "Kind", *, non_empty: bool = False) -> None:
        self.item = item
        self.non_empty = non_empty


class TextOr:
    """A string or a list. Protobuf carries the list in a field of its own."""

    def __init__(self, parts: ListOf, parts_number: int) -> None:
        self.parts = parts
        self.parts_number = parts_number


class Field(NamedTuple):
    """One member of a record. `number` is its protobuf field number."""

    name: str
    kind: "Kind"
    number: int
    required: bool
    # This is set where protobuf's name is not the JSON name in snake case.
    wire_name: str = ""
    # This marks an optional list that protobuf gives back as [] rather than absent.
    decodes_empty: bool = False


class Record:
    """An object. An open one may hold members that the table does not describe."""

    def __init__(self, name: str, *fields: Field, wire_name: str = "", is_open: bool = False):
        self.name = name
        self.wire_name = wire_name or name
        self.is_open = is_open
        self.fields = {field.name: field for field in fields}
        self.required = tuple(field.name for field in fields if field.required)


class UnionForm(Enum):
    """The ways in which protobuf carries a union."""

    # Each member is a message, in the arm that has the number of the member's tag field.
    ONEOF = auto()
    # One message has the fields of all members.
    MERGED = auto()
    # The tag and the members' fields lie in the message that holds the union.
    INLINE = auto()


class Union:
    """Records that are told apart by `tag`, which is a constant in each."""

    def __init__(
        self,
        name: str,
        tag: str,
        form: UnionForm,
        *members: Record,
        wire_name: str = "",
        wire_enum: str = "",
    ) -> None:
        self.name = name
        self.tag = tag
        self.form = form
        self.wire_name = wire_name or name
        # Set where protobuf carries the tag as an enum, numbered in the order of the members.
        self.wire_enum = wire_enum
        self.members = {_constant(member.fields[tag]): member for member in members}


Kind: TypeAlias = Basic | Choice | ListOf | TextOr | Record | Union


def required(name: str, kind: Kind, number: int, wire_name: str = "") -> Field:
    return Field(name, kind, number, True, wire_name)


def optional(name: str, kind: Kind, number: int, decodes_empty: bool = False) -> Field:
    return Field(name, kind, number, False, decodes_empty=decodes_empty)


def constant(name: str, value: str, number: int) -> Field:
    return required(name, Choice(value), number)


def snake_case(name: str) -> str:
    return "".join(f"_{letter.lower()}" if letter.isupper() else letter for letter in name)


def _constant(field: Field) -> str:
    assert isinstance(field.kind, Choice)
    (value,) = field.kind.values
    return value
