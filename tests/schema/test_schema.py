"""The protocol table against the official models, and what is generated from it."""

import subprocess
import sys
from enum import Enum

import pytest
from ag_ui import core
from pydantic import TypeAdapter

from agui_codec.schema.kinds import Basic, Choice, ListOf, Record, TextOr
from agui_codec.schema.protocol import EVENT, PROTOCOL_VERSION
from tests.support import ROOT
from tools.generate import GENERATED

SAFE = 2**53 - 1
BASIC = {
    Basic.STRING: ("string", None),
    Basic.POINTER: ("string", "^(/([^/~]|~[01])*)*$"),
    Basic.BOOLEAN: "boolean",
    Basic.INTEGER: ("integer", -SAFE, SAFE),
    Basic.COUNT: ("integer", 0, SAFE),
    Basic.JSON: None,
    Basic.OBJECT: "object",
    Basic.OBJECT_IN_VALUE: "object",
}


def outline(kind):
    if isinstance(kind, Basic):
        return BASIC[kind]
    if isinstance(kind, Choice):
        return set(kind.values)
    if isinstance(kind, ListOf):
        return "array", outline(kind.item), kind.non_empty
    if isinstance(kind, TextOr):
        return [outline(Basic.STRING), outline(kind.parts)]
    if isinstance(kind, Record):
        return kind.name, {name: (f.required, outline(f.kind)) for name, f in kind.fields.items()}
    return kind.tag, {tag: outline(member) for tag, member in kind.members.items()}


def official_outline(schema, definitions):
    """The same outline, from pydantic's JSON Schema."""

    def of(inner):
        return official_outline(inner, definitions)

    if "$ref" in schema:
        return of(definitions[schema["$ref"].rpartition("/")[2]])
    if "discriminator" in schema:
        members = schema["discriminator"]["mapping"].items()
        return schema["discriminator"]["propertyName"], {k: of({"$ref": v}) for k, v in members}
    if "anyOf" in schema:
        options = [of(each) for each in schema["anyOf"] if each != {"type": "null"}]
        return options[0] if len(options) == 1 else options
    if "properties" in schema:
        # A constant has a default in Python, but is required on the wire.
        return schema["title"], {
            name: (name in schema.get("required", ()) or each.get("default") is not None, of(each))
            for name, each in schema["properties"].items()
        }
    if "const" in schema or "enum" in schema:
        values = schema.get("enum") or [schema["const"]]
        return {value.value if isinstance(value, Enum) else value for value in values}
    if schema.get("type") == "array":
        return "array", of(schema["items"]), schema.get("minItems") == 1
    return {
        "string": ("string", schema.get("pattern")),
        "integer": ("integer", schema.get("minimum"), schema.get("maximum")),
    }.get(schema.get("type"), schema.get("type"))


def test_table_matches_the_official_models():
    schema = TypeAdapter(core.Event).json_schema()
    assert outline(EVENT) == official_outline(schema, schema["$defs"])
    assert (len(EVENT.members), PROTOCOL_VERSION) == (31, core.PROTOCOL_VERSION)


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_generated_file_is_current(path):
    assert path.read_text(encoding="utf-8") == GENERATED[path](), "run `make generate`"


NARROWING = """
from agui_codec import InvalidEventError, decode_events

for event in decode_events([b""]):
    if isinstance(event, InvalidEventError):
        continue
    if event["type"] == "TEXT_MESSAGE_CONTENT":
        reveal_type(event["delta"])
    elif event["type"] == "STATE_DELTA":
        operation = event["delta"][0]
        if operation["op"] == "move":
            reveal_type(operation["from"])
    elif event["type"] == "RUN_STARTED":
        event["delta"]
"""


def test_mypy_narrows_an_event_on_its_type():
    pytest.importorskip("mypy")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", "-c", NARROWING]
    command += ["--config-file="]
    lines = subprocess.run(command, capture_output=True, text=True, cwd=ROOT).stdout.splitlines()
    revealed = [line.replace("builtins.", "").split(" is ")[1] for line in lines if "Reve" in line]
    errors = [line for line in lines if ": error:" in line]
    assert revealed == ['"str"', '"str"']
    assert len(errors) == 1
    assert '"RunStartedEvent" has no key "delta"' in errors[0]
