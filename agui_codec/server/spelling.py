"""What the official models forgive in a run's input: snake_case keys and optional nulls."""

from typing import Any

from agui_codec._base.objects import JsonObject
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import Basic, Choice, Kind, ListOf, Record, TextOr, Union, snake_case
from agui_codec.schema.kinds import required as required_field
from agui_codec.schema.protocol import CONTENT_PART
from agui_codec.schema.walk import RECORDS

# As much of the retired part as has two spellings.
_BINARY_PART = Record("BinaryPart", required_field("mimeType", Basic.STRING, 0))


class _Spelling:
    def __init__(self, record: Record) -> None:
        fields = record.fields.values()
        self.by_snake_case = {snake_case(f.name): f.name for f in fields if not f.name.islower()}
        self.optional = {field.name for field in fields if not field.required}
        self.nested = [(f.name, f.kind) for f in fields if not isinstance(f.kind, Basic | Choice)]


_SPELLINGS = {record: _Spelling(record) for record in (*RECORDS, _BINARY_PART)}


def respell(value: Any, kind: Kind) -> None:
    """In place, and never within open JSON. What is malformed is left for enforcement."""
    if type(value) is list:
        if isinstance(kind, (ListOf, TextOr)):
            item_kind = kind.item if isinstance(kind, ListOf) else kind.parts.item
            for item in value:
                respell(item, item_kind)
    elif type(value) is dict:
        record = _member_for(value, kind) if isinstance(kind, Union) else kind
        if isinstance(record, Record) and (record is _BINARY_PART or not is_clean(value, record)):
            _respell_record(value, _SPELLINGS[record])


def _member_for(members: JsonObject, union: Union) -> Record | None:
    tag = members.get(union.tag)
    if union is CONTENT_PART and tag == "binary":
        return _BINARY_PART
    return union.members.get(tag) if type(tag) is str else None


def _respell_record(members: JsonObject, spelling: _Spelling) -> None:
    for key, name in spelling.by_snake_case.items():
        # Beside a value under the wire's own spelling, it stays to be stripped as unknown.
        if key in members and members.get(name) is None:
            members[name] = members.pop(key)
    for name in spelling.optional:
        if name in members and members[name] is None:
            del members[name]
    for name, kind in spelling.nested:
        if name in members:
            respell(members[name], kind)
