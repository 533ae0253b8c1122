"""The protocol as tagged msgspec `Struct`s, which a user who wants speed and checks would write."""

from functools import cache, reduce
from operator import or_
from typing import Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, UnsetType

from agui_codec.schema.kinds import Basic, Choice, ListOf, Record, TextOr
from agui_codec.schema.protocol import EVENT

_BASIC_TYPES = {
    Basic.STRING: str,
    Basic.POINTER: str,
    Basic.BOOLEAN: bool,
    Basic.INTEGER: int,
    Basic.COUNT: Annotated[int, Meta(ge=0)],
    Basic.JSON: Any,
    Basic.OBJECT: dict[str, Any],
    Basic.OBJECT_IN_VALUE: dict[str, Any],
}


class RetiredBinaryPart(msgspec.Struct, tag="binary", omit_defaults=True, rename="camel"):
    """The table no longer has this content part, but Agent Framework still sends it."""

    mime_type: str
    data: str | None = None
    url: str | None = None


@cache
def _type_of(kind):
    if isinstance(kind, Basic):
        return _BASIC_TYPES[kind]
    if isinstance(kind, Choice):
        return Literal[kind.values]
    if isinstance(kind, ListOf):
        return Annotated[list[_type_of(kind.item)], Meta(min_length=int(kind.non_empty))]
    if isinstance(kind, TextOr):
        return str | list[_type_of(kind.parts.item) | RetiredBinaryPart]
    if isinstance(kind, Record):
        return _struct(kind)
    return reduce(or_, (_struct(each, kind.tag, tag) for tag, each in kind.members.items()))


def _struct(record, tag_field=None, tag=None):
    fields = [_field(each) for each in record.fields.values() if each.name != tag_field]
    # JSON makes no cycles, so the collector need not track these, as msgspec's manual advises.
    return msgspec.defstruct(
        record.name, fields, kw_only=True, gc=False, tag_field=tag_field, tag=tag
    )


def _field(field):
    if field.required:
        return field.name, _type_of(field.kind)
    return field.name, _type_of(field.kind) | None | UnsetType, UNSET


decode_struct = msgspec.json.Decoder(_type_of(EVENT)).decode
