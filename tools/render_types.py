"""Writes the protocol table as `TypedDict`s."""

import keyword
from collections.abc import Iterator, Sequence

from agui_codec.schema.kinds import Basic, Choice, Field, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.walk import NAMED_KINDS

_HEADER = '''\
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

_BASIC_TYPES = {
    Basic.STRING: "str",
    Basic.POINTER: "str",
    Basic.BOOLEAN: "bool",
    Basic.INTEGER: "int",
    Basic.COUNT: "int",
    Basic.JSON: "Any",
    Basic.OBJECT: "dict[str, Any]",
    Basic.OBJECT_IN_VALUE: "dict[str, Any]",
}


def render_types() -> str:
    blocks = [_HEADER]
    for kind in NAMED_KINDS:
        blocks += _classes(kind) if isinstance(kind, Record) else [_alias(kind)]
    return "\n\n".join(blocks)


def _classes(record: Record) -> Iterator[str]:
    # Two classes, because Python 3.10 has no NotRequired.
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
    return f"{union.name}: TypeAlias = (\n    {members}\n)\n"


def _annotation(kind: Kind) -> str:
    if isinstance(kind, Basic):
        return _BASIC_TYPES[kind]
    if isinstance(kind, Choice):
        return "Literal[{}]".format(", ".join(f'"{value}"' for value in kind.values))
    if isinstance(kind, ListOf):
        return f"list[{_annotation(kind.item)}]"
    if isinstance(kind, TextOr):
        return f"str | {_annotation(kind.parts)}"
    return kind.name
