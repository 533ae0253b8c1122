"""The wire table, arranged for a reader that meets fields in any order."""

from functools import cache
from typing import Any

from agui_codec.codec.protobuf.irregular import NEST
from agui_codec.schema.wire import ENVELOPE, WireField, WireMessage, declared_fields


class Slot:
    """A field, with attributes that compiled code reads directly."""

    def __init__(self, field: WireField) -> None:
        self.tag, self.levels = field.tag, field.levels
        self.name, self.key, self.type, self.path = field.name, field.key, field.type, field.path
        self.repeated, self.is_raw = field.repeated, field.is_raw
        self.names = field.enum.values if field.enum else ()
        self.slots = Slots(field.message) if field.message else None


class Slots:
    """A message. `defaults` stands for the absent fields that are decoded all the same."""

    def __init__(self, message: WireMessage) -> None:
        fields = declared_fields(message)
        self.by_tag = {field.tag: Slot(field) for field in fields}
        self.defaults = {
            field.tag: _default(field)
            for field in fields
            if field.is_implicit or field.decodes_empty
        }
        self.arm_key = message.tag
        self.nest = NEST.get(message.name)


def _default(field: WireField) -> Any:
    if field.enum:
        return field.enum.values[0]
    return () if field.repeated else ""


@cache
def envelope_slots() -> Slots:
    return Slots(ENVELOPE)
