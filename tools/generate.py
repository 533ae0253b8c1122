"""Writes the generated files: the `TypedDict`s, the `.proto` file and the reference page."""

import keyword
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

from agui_codec.schema.kinds import Basic, Choice, Field, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import NAMED_KINDS
from agui_codec.schema.wire import (
    MESSAGES,
    WireEnum,
    WireField,
    WireMessage,
    WireType,
    declared_fields,
)
from tools import reference

_PACKAGE = Path(__file__).parent.parent / "agui_codec"

_TYPES_HEADER = '''\
"""AG-UI events as `TypedDict`s. A type checker narrows an `Event` on `event["type"]`.

Generated from agui_codec/schema/protocol.py by `make generate`.
"""
# fmt: off

import sys
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

if not TYPE_CHECKING and sys.version_info < (3, 12):
    # Before 3.12, pydantic takes only this TypedDict. It is installed wherever pydantic is.
    try:  # noqa: SIM105
        from typing_extensions import TypedDict
    except ImportError:
        pass
'''

_PYTHON_TYPES = {
    Basic.STRING: "str",
    Basic.POINTER: "str",
    Basic.BOOLEAN: "bool",
    Basic.INTEGER: "int",
    Basic.COUNT: "int",
    Basic.JSON: "Any",
    Basic.OBJECT: "dict[str, Any]",
    Basic.OBJECT_IN_VALUE: "dict[str, Any]",
}


_PROTO_HEADER = """\
// The AG-UI 1.0 binary wire. Each frame is a 4-byte big-endian length and one Event.
// Generated from agui_codec/schema/protocol.py by `make generate`.
syntax = "proto3";

package ag_ui;

import "google/protobuf/struct.proto";
"""

_PROTO_TYPES = {
    WireType.STRING: "string",
    WireType.BOOL: "bool",
    WireType.INT64: "int64",
    WireType.VALUE: "google.protobuf.Value",
    WireType.STRUCT: "google.protobuf.Struct",
}


def render_types() -> str:
    blocks = [_TYPES_HEADER]
    for kind in NAMED_KINDS:
        blocks += _classes(kind) if isinstance(kind, Record) else [_alias(kind)]
    return "\n\n".join(blocks)


def _classes(record: Record) -> Iterator[str]:
    # Optional fields go into a base class, because Python 3.10 has no NotRequired.
    required = [field for field in record.fields.values() if field.required]
    optional = [field for field in record.fields.values() if not field.required]
    if not required:
        yield _class(record.name, "TypedDict, total=False", optional)
    elif optional:
        yield _class(f"_{record.name}Optional", "TypedDict, total=False", optional)
        yield _class(record.name, f"_{record.name}Optional", required)
    elif any(keyword.iskeyword(field.name) for field in required):
        members = ", ".join(f'"{field.name}": {_annotation(field.kind)}' for field in required)
        yield f'{record.name} = TypedDict("{record.name}", {{{members}}})\n'
    else:
        yield _class(record.name, "TypedDict", required)


def _class(name: str, bases: str, fields: Sequence[Field]) -> str:
    members = "".join(f"    {field.name}: {_annotation(field.kind)}\n" for field in fields)
    return f"class {name}({bases}):\n{members}"


def _alias(union: Union) -> str:
    members = "\n    | ".join(member.name for member in union.members.values())
    comment = f"# One of these `TypedDict`s. The value of `{union.tag}` says which."
    return f"{comment}\n{union.name}: TypeAlias = (\n    {members}\n)\n"


def _annotation(kind: Kind) -> str:
    if isinstance(kind, Basic):
        return _PYTHON_TYPES[kind]
    if isinstance(kind, Choice):
        return "Literal[{}]".format(", ".join(f'"{value}"' for value in kind.values))
    if isinstance(kind, ListOf):
        return f"list[{_annotation(kind.item)}]"
    if isinstance(kind, TextOr):
        return f"str | {_annotation(kind.parts)}"
    return kind.name


def render_proto() -> str:
    enums = [field.enum for message in MESSAGES for field in message.fields if field.enum]
    outermost = [message for message in MESSAGES if "." not in message.name]
    return "\n".join([_PROTO_HEADER, *map(_enum, enums), *map(_message, outermost)])


def _enum(enum: WireEnum) -> str:
    values = (f"{value.upper()} = {number};\n" for number, value in enumerate(enum.values))
    return _block(f"enum {enum.name}", "".join(values))


def _message(message: WireMessage) -> str:
    nested = (each for each in MESSAGES if each.name.rpartition(".")[0] == message.name)
    fields = "".join(_field(field, bool(message.tag)) for field in declared_fields(message))
    body = _block("oneof kind", fields) if message.tag else fields
    return _block(
        f"message {message.name.rpartition('.')[2]}", "".join(map(_message, nested)) + body
    )


def _field(field: WireField, is_arm: bool) -> str:
    named = field.message or field.enum
    type_name = named.name if named else _PROTO_TYPES[field.type]
    label = "repeated " if field.repeated else "" if is_arm or field.is_implicit else "optional "
    return f"{label}{type_name} {field.name} = {field.number};\n"


def _block(heading: str, body: str) -> str:
    return f"{heading} {{\n{indent(body, '  ')}}}\n"


GENERATED = {_PACKAGE / "events.py": render_types, _PACKAGE / "schema/ag_ui.proto": render_proto}

if __name__ == "__main__":
    for path, render in GENERATED.items():
        path.write_text(render(), encoding="utf-8", newline="\n")
    # This comes last, since it reads the `TypedDict`s.
    reference.PAGE.write_text(reference.render_reference(), encoding="utf-8", newline="\n")
