"""Writes the generated files: the `TypedDict`s, the `.proto` file and the reference page."""

import keyword
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import fill, indent

from agui_codec.schema.kinds import Basic, Choice, Field, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import BASE_EVENT, EVENT, NAMED_KINDS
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
"""AG-UI events, and the objects within them, as `TypedDict`s.

A type checker narrows an `Event` on `event["type"]`. At run time, each of these is a plain dict
with the protocol's camelCase keys, in which an optional key is absent rather than None. Besides
the keys that it lists, every event may have `timestamp`, `rawEvent` and `metadata`.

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

# These sentences open the docstrings. They are not in the protocol table, so that the package
# holds each only once. A record without one is described by its keys alone.
_SUMMARIES = {
    "TextMessageStartEvent": "Opens a text message, whose role is assistant unless it has one.",
    "TextMessageContentEvent": "Appends `delta` to an open text message.",
    "TextMessageEndEvent": "Closes a text message.",
    "TextMessageChunkEvent": "Opens or continues a text message, which then ends implicitly.",
    "ToolCallStartEvent": "Opens a tool call, in the message `parentMessageId` if it names one.",
    "ToolCallArgsEvent": "Appends `delta` to the JSON text of an open tool call's arguments.",
    "ToolCallEndEvent": "Marks a tool call's arguments as complete.",
    "ToolCallChunkEvent": "Opens or continues a tool call, which then ends implicitly.",
    "ToolCallResultEvent": "Gives the result of a tool call, as the tool message `messageId`.",
    "StateSnapshotEvent": "Replaces the state that the agent and the application share.",
    "StateDeltaEvent": "Changes the shared state by a JSON Patch.",
    "MessagesSnapshotEvent": "Gives the thread's messages as the agent has them.",
    "ActivitySnapshotEvent": "Creates an activity, or replaces it unless `replace` is false.",
    "ActivityDeltaEvent": "Changes an activity's content by a JSON Patch.",
    "RawEvent": "Passes on an event of another system untranslated.",
    "CustomEvent": "Carries an application's own data under a name.",
    "RunStartedEvent": "Starts a run.",
    "RunFinishedEvent": "Ends a run that did not fail. Without an `outcome`, it succeeded.",
    "RunErrorEvent": "Ends a run that failed.",
    "StepStartedEvent": "Starts a named phase of an agent's work.",
    "StepFinishedEvent": "Finishes the step of that name.",
    "SubagentStartedEvent": "Announces a subagent, whose events carry its `subagentRunId`.",
    "SubagentFinishedEvent": "Ends a subagent that succeeded or was suspended.",
    "SubagentErrorEvent": "Ends a subagent that failed. The run goes on.",
    "ReasoningStartEvent": "Opens a span of reasoning, which may hold several messages.",
    "ReasoningEndEvent": "Closes a span of reasoning.",
    "ReasoningMessageStartEvent": "Opens a reasoning message.",
    "ReasoningMessageContentEvent": "Appends `delta` to an open reasoning message.",
    "ReasoningMessageEndEvent": "Closes a reasoning message.",
    "ReasoningMessageChunkEvent": "Opens or continues a reasoning message, which ends implicitly.",
    "ReasoningEncryptedValueEvent": "Attaches a provider's opaque value to a message or a call.",
    "RunAgentInput": "The body of the request that starts a run.",
    "Tool": "A tool that the application offers. `parameters` is a JSON Schema.",
    "ToolCall": "A call of a tool, in an assistant message.",
    "FunctionCall": "The name of a called tool, and its arguments as JSON text.",
    "Context": "A piece of information that the application gives the agent for a run.",
    "Interrupt": "A question with which a run ended, and which the next run's `resume` settles.",
    "ResumeEntry": "The answer to one interrupt, or its cancellation.",
    "TokenUsage": "The tokens that a run spent on one model.",
}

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
    about = _description(record)
    if not required:
        yield _class(record.name, "TypedDict, total=False", optional, about)
    elif optional:
        yield _class(f"_{record.name}Optional", "TypedDict, total=False", optional)
        yield _class(record.name, f"_{record.name}Optional", required, about)
    elif any(keyword.iskeyword(field.name) for field in required):
        members = ", ".join(f'"{field.name}": {_annotation(field.kind)}' for field in required)
        yield f'{record.name} = TypedDict("{record.name}", {{{members}}})\n{_docstring(about)}'
    else:
        yield _class(record.name, "TypedDict", required, about)


def _class(name: str, bases: str, fields: Sequence[Field], about: str = "") -> str:
    members = "".join(f"    {field.name}: {_annotation(field.kind)}\n" for field in fields)
    docstring = _docstring(about, "    ") + "\n" if about else ""
    return f"class {name}({bases}):\n{docstring}{members}"


def _description(record: Record) -> str:
    """Lists a record's keys, since an editor's hover shows a `TypedDict`'s docstring alone."""
    shared = BASE_EVENT.fields if record in EVENT.members.values() else {}
    fields = [field for field in record.fields.values() if field.name not in shared]
    sentences = [_SUMMARIES[record.name]] if record.name in _SUMMARIES else []
    for verb, is_required in (("has", True), ("may have", False)):
        if keys := [_key(field) for field in fields if field.required == is_required]:
            sentences.append(f"It {verb} {' and '.join(', '.join(keys).rsplit(', ', 1))}.")
    return " ".join(sentences)


def _key(field: Field) -> str:
    if isinstance(field.kind, Choice) and len(field.kind.values) == 1:
        return f'`{field.name}="{field.kind.values[0]}"`'
    return f"`{field.name}`"


def _docstring(text: str, margin: str = "") -> str:
    line = f'{margin}"""{text}"""'
    lines = fill(f'"""{text}', 100, initial_indent=margin, subsequent_indent=margin)
    return f"{line}\n" if len(line) <= 100 else f'{lines}\n{margin}"""\n'


def _alias(union: Union) -> str:
    members = "\n    | ".join(member.name for member in union.members.values())
    about = f"One of several `TypedDict`s. The value of `{union.tag}` says which."
    return f"{union.name}: TypeAlias = (\n    {members}\n)\n{_docstring(about)}"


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
