"""Writes the wire messages as a `.proto` file."""

from textwrap import indent

from agui_codec.schema.wire import (
    MESSAGES,
    WireEnum,
    WireField,
    WireMessage,
    WireType,
    declared_fields,
)

_HEADER = """\
// The AG-UI 1.0 binary wire. Each frame is a 4-byte big-endian length and one Event.
// Generated from agui_codec/schema/protocol.py by `make generate`.
syntax = "proto3";

package ag_ui;

import "google/protobuf/struct.proto";
"""

_TYPE_NAMES = {
    WireType.STRING: "string",
    WireType.BOOL: "bool",
    WireType.INT64: "int64",
    WireType.VALUE: "google.protobuf.Value",
    WireType.STRUCT: "google.protobuf.Struct",
}


def render_proto() -> str:
    enums = [field.enum for message in MESSAGES for field in message.fields if field.enum]
    outermost = [message for message in MESSAGES if "." not in message.name]
    return "\n".join([_HEADER, *map(_enum, enums), *map(_message, outermost)])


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
    type_name = named.name if named else _TYPE_NAMES[field.type]
    label = "repeated " if field.repeated else "" if is_arm or field.is_implicit else "optional "
    return f"{label}{type_name} {field.name} = {field.number};\n"


def _block(heading: str, body: str) -> str:
    return f"{heading} {{\n{indent(body, '  ')}}}\n"
