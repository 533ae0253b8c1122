"""The limit on an event's size, which comes before any stage so that it bounds them all."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base.limits import MAX_DESCRIBED_ITEMS
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.kinds import Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT


class _Outline:
    """Where an object of some kind holds others that the protocol describes."""

    def __init__(self, kind: Kind) -> None:
        held = {name: field.kind for each in _records(kind) for name, field in each.fields.items()}
        self.objects = [(key, _Outline(inner)) for key, inner in held.items() if _records(inner)]
        items = {
            name: field.kind.parts.item if isinstance(field.kind, TextOr) else field.kind.item
            for each in _records(kind)
            for name, field in each.fields.items()
            if isinstance(field.kind, ListOf | TextOr)
        }
        self.lists = [(key, _Outline(item)) for key, item in items.items()]


def _records(kind: Kind) -> Iterable[Record]:
    """All members of a union, since the stages also look into one of an unknown kind."""
    if isinstance(kind, Union):
        return kind.members.values()
    return [kind] if isinstance(kind, Record) else []


_OUTLINES = {event_type: _Outline(record) for event_type, record in EVENT.members.items()}


def check_size(event: JsonObject) -> None:
    outline = _OUTLINES.get(event["type"])
    if outline is not None and _items_in(event, outline) > MAX_DESCRIBED_ITEMS:
        raise Violation(f"expected at most {MAX_DESCRIBED_ITEMS} keys and elements")


def _items_in(members: Any, outline: _Outline) -> int:
    if not isinstance(members, dict):
        return 0
    count = len(members)
    for key, inner in outline.objects:
        if key in members:
            count += _items_in(members[key], inner)
    for key, inner in outline.lists:
        if isinstance(items := members.get(key), list):
            count += len(items)
            for item in items:
                if count > MAX_DESCRIBED_ITEMS:
                    break
                count += _items_in(item, inner)
    return count
