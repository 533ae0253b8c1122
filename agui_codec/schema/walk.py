"""Finds every record and union of the protocol table."""

from collections.abc import Iterator

from agui_codec.schema.kinds import Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT


def _named_kinds(kind: Kind) -> Iterator[Record | Union]:
    if isinstance(kind, TextOr):
        yield from _named_kinds(kind.parts)
    elif isinstance(kind, ListOf):
        yield from _named_kinds(kind.item)
    elif isinstance(kind, Record):
        for field in kind.fields.values():
            yield from _named_kinds(field.kind)
        yield kind
    elif isinstance(kind, Union):
        for member in kind.members.values():
            yield from _named_kinds(member)
        yield kind


# Each comes after all that it contains.
NAMED_KINDS = tuple(dict.fromkeys(_named_kinds(EVENT)))
RECORDS = tuple(kind for kind in NAMED_KINDS if isinstance(kind, Record))
FIELDS = tuple(field for record in RECORDS for field in record.fields.values())
