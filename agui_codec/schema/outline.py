"""Says where the protocol's objects hold other objects.

Code that looks for nested objects, such as models inside a dict, visits only those keys. It then
never descends into open JSON, which may be large.
"""

from collections.abc import Iterable

from agui_codec._base.hints import JsonObject
from agui_codec.schema.kinds import Basic, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT, NAMED_KINDS


class Outline:
    """Lists the keys under which an object may hold an object or a list, each with its outline."""

    def __init__(self, kind: Kind) -> None:
        objects, lists = {}, {}
        for record in _records(kind):
            for name, field in record.fields.items():
                held = field.kind.parts if isinstance(field.kind, TextOr) else field.kind
                if isinstance(held, ListOf):
                    lists[name] = Outline(held.item)
                elif _records(held):
                    objects[name] = Outline(held)
        self.objects, self.lists = list(objects.items()), list(lists.items())


def _records(kind: Kind) -> Iterable[Record]:
    """Returns all members of a union, since the stages also look into one whose tag is unknown."""
    if isinstance(kind, Union):
        return kind.members.values()
    return [kind] if isinstance(kind, Record) else []


_FLAT = Outline(Basic.JSON)
_BY_KIND: dict[Kind, Outline] = {kind: Outline(kind) for kind in NAMED_KINDS if kind is not EVENT}
_BY_EVENT_TYPE = {event_type: _BY_KIND[record] for event_type, record in EVENT.members.items()}


def outline_of(members: JsonObject, kind: Kind) -> Outline:
    """Returns the outline of an object of this kind. An event's depends on its type."""
    if kind is not EVENT:
        return _BY_KIND[kind]
    event_type = members.get("type")
    return _BY_EVENT_TYPE.get(event_type, _FLAT) if isinstance(event_type, str) else _FLAT
