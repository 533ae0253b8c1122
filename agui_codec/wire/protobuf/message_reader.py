"""Reads one protobuf message into an event, whatever the order of its fields.

The native reader takes only fields in canonical order, which is how encoders write them. Protobuf
allows more: fields in any order, unknown fields, and a message in several pieces, which a reader
must merge. This reader takes all of that. It reads every message on the Python engine, and words
the errors and warnings of both.

It works in two passes. `_gather` collects a message's fields in a dict by tag, and merges repeats
as protobuf does. `_fill` then makes the JSON object, with its keys in the order of their field
numbers, so the result does not depend on the order on the wire.

An unknown field is skipped silently. An event or a list item whose oneof has only an unknown arm is
dropped, with a warning, since it comes from a newer protocol. Anything malformed is fatal.

This module is compiled, because a peer can fill a frame with millions of tiny fields that the
native fast path leaves to it.
"""

from functools import cache
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, cast

from agui_codec._base.hints import Json, JsonObject, Path
from agui_codec._base.limits import MAX_DEPTH, MAX_DESCRIBED_ITEMS, MAX_SAFE_INTEGER
from agui_codec._base.reporting import MAX_WARNINGS_PER_EVENT, OnWarning, StreamWarning, pointer
from agui_codec.errors import DecodeError
from agui_codec.schema.wire import (
    BASE_FIELD,
    ENVELOPE,
    WireField,
    WireMessage,
    WireType,
    declared_fields,
)
from agui_codec.wire.length_prefix import KEEP_ALIVE_MESSAGE
from agui_codec.wire.protobuf import wire_format
from agui_codec.wire.protobuf.irregular import NEST
from agui_codec.wire.protobuf.wire_format import Malformed

if TYPE_CHECKING:
    from agui_codec.events import Event

# These are a message's fields by tag. The table says if each is a value, a message or a list.
Gathered: TypeAlias = dict[int, Any]

# Looking these up in the enum would cost more than reading a field.
_STRING, _BOOL, _VALUE, _STRUCT = WireType.STRING, WireType.BOOL, WireType.VALUE, WireType.STRUCT
_BASE_TAG = BASE_FIELD.tag
# This stands for a field that has not been met, or for a `Value` that sets no kind.
_ABSENT: Any = object()


def read_frame(
    data: bytes, offset: int | None, keep_raw: bool, on_warning: OnWarning
) -> "Event | Literal[False] | None":
    """Returns the event in one message, None for a keep-alive, or False if the event is dropped."""
    if data == KEEP_ALIVE_MESSAGE:
        return None
    subject = "the message" if offset is None else f"the frame at byte {offset}"
    reader = MessageReader(data, keep_raw)
    try:
        event = reader.read()
    except Malformed as error:
        raise DecodeError(f"{subject} is not an AG-UI event: {error}", offset=offset) from None
    for kind, path, cause in reader.dropped:
        lost = f"{path} of {subject}" if path else subject
        try:
            on_warning(StreamWarning(kind, path, f"dropped {lost}: {cause}"))
        except (StopIteration, StopAsyncIteration) as error:
            # An iterator that raised this would seem to have ended well.
            raise RuntimeError(f"a callback raised {type(error).__name__}") from error
    if event is None or (event["type"] == "RAW" and not keep_raw):
        return False
    return cast("Event", event)


class Slot:
    """One field of the wire table, with attributes that compiled code reads directly."""

    def __init__(self, field: WireField) -> None:
        self.tag, self.levels = field.tag, field.levels
        self.name, self.key, self.type, self.path = field.name, field.key, field.type, field.path
        self.repeated, self.is_raw = field.repeated, field.is_raw
        self.names = field.enum.values if field.enum else ()
        self.slots = Slots(field.message) if field.message else None


class Slots:
    """The fields of one message by tag. `defaults` has those that are decoded even when absent."""

    def __init__(self, message: WireMessage) -> None:
        fields = declared_fields(message)
        self.by_tag = {field.tag: Slot(field) for field in fields}
        self.defaults: Gathered = {
            field.tag: _default(field)
            for field in fields
            if field.is_implicit or field.decodes_empty
        }
        self.arm_key = message.tag
        self.nest = NEST.get(message.name)


def _default(field: WireField) -> object:
    if field.enum:
        return field.enum.values[0]
    return () if field.repeated else ""


@cache
def envelope_slots() -> Slots:
    """Returns the table of the outermost message, which is built on first use."""
    return Slots(ENVELOPE)


class MessageReader:
    """Reads one message. Afterwards `dropped` has the kind, path and cause of each loss."""

    def __init__(self, data: bytes, keep_raw: bool) -> None:
        self.dropped: list[tuple[str, str, str]] = []
        self._data = data
        self._keep_raw = keep_raw
        self._items_left = MAX_DESCRIBED_ITEMS

    def read(self) -> JsonObject | None:
        """Returns the event, or None if its type is unknown. Raises `Malformed` for bad bytes."""
        envelope = envelope_slots()
        try:
            arms = self._gather(envelope, 0, len(self._data), MAX_DEPTH - 1, None)
        except UnicodeDecodeError:
            raise Malformed("a string in it is not valid UTF-8") from None
        if arms:
            arm = _only_arm(envelope, arms)
            return self._event(arm, arms[arm.tag])
        cause = f"its type is unknown (envelope field {_unknown_arm_number(self._data)})"
        self.dropped.append(("unknown-event", "", cause))
        return None

    def _gather(
        self, slots: Slots, at: int, end: int, levels: int, found: Gathered | None
    ) -> Gathered:
        """Adds the fields in a range to `found`. `levels` is the nesting left below this object."""
        if found is None:
            found = slots.defaults.copy()
        while at < end:
            tag, start, at = wire_format.next_field(self._data, at, end)
            slot = slots.by_tag.get(tag)
            if slot is None or (slot.is_raw and not self._keep_raw):
                continue
            if slot.repeated:
                self._count(1)
                items = found[slot.tag] = found.get(slot.tag) or []
                items.append(self._value(slot, start, at, levels, None))
            else:
                found[slot.tag] = self._value(slot, start, at, levels, found)
        return found

    def _value(self, slot: Slot, at: int, end: int, levels: int, beside: Gathered | None) -> object:
        """Reads one field. `beside` may hold an earlier piece of it, except for a list item."""
        if slot.type is _STRING:
            return self._data[at:end].decode()
        earlier = beside.get(slot.tag, _ABSENT) if beside else _ABSENT
        if slot.slots is not None:
            found = None if earlier is _ABSENT else earlier
            return self._gather(slot.slots, at, end, levels - slot.levels, found)
        levels -= slot.levels - 1
        if slot.type is _VALUE:
            return wire_format.read_value(self._data, at, end, levels, earlier)
        if slot.type is _STRUCT:
            members = {} if earlier is _ABSENT else earlier
            return wire_format.read_struct(self._data, at, end, levels, members)
        return _scalar(slot, wire_format.varint_at(self._data, at, end)[0])

    def _count(self, items: int) -> None:
        """Counts keys or list items against the limit for one event, which bounds its memory."""
        self._items_left -= items
        if self._items_left < 0:
            raise Malformed(f"it holds more than {MAX_DESCRIBED_ITEMS} keys and elements")

    def _event(self, arm: Slot, found: Gathered) -> JsonObject:
        """Returns the event in an arm of the envelope, with its base fields ahead of its own."""
        assert arm.slots is not None
        if _BASE_TAG not in found:
            raise Malformed(f"it has no {BASE_FIELD.name}")
        base = arm.slots.by_tag[_BASE_TAG]
        assert base.slots is not None
        event: JsonObject = {}
        self._fill(event, base.slots, found.pop(_BASE_TAG), ())
        if event["type"] != arm.key:
            raise Malformed(f"its envelope says {arm.key}, but its type is {event['type']}")
        self._fill(event, arm.slots, found, ())
        if arm.slots.nest is not None:
            arm.slots.nest(event)
        return event

    def _object(self, slots: Slots, found: Gathered, path: Path) -> JsonObject | None:
        """Returns the JSON object, or None if a oneof in it has no arm that we know."""
        members: JsonObject = {}
        if slots.arm_key:
            if not found:
                return None
            arm = _only_arm(slots, found)
            assert arm.slots is not None
            members[slots.arm_key] = arm.key
            slots, found = arm.slots, found[arm.tag]
        if not self._fill(members, slots, found, path):
            return None
        self._count(len(members))
        if slots.nest is not None:
            slots.nest(members)
        return members

    def _fill(self, members: JsonObject, slots: Slots, found: Gathered, path: Path) -> bool:
        """Adds the gathered fields to `members`. Returns False if one has an unknown arm."""
        for tag in sorted(found):
            slot, value = slots.by_tag[tag], found[tag]
            if slot.repeated:
                if not value:
                    value = []
                elif slot.slots is not None:
                    value = self._objects(slot.slots, value, path + slot.path)
            elif slot.slots is not None:
                value = self._object(slot.slots, value, path + slot.path)
                if value is None:
                    return False
            if value is not _ABSENT:
                members[slot.key] = value
        return True

    def _objects(self, slots: Slots, items: list[Gathered], path: Path) -> list[Json]:
        """Returns the objects of a repeated field, without those that have an unknown arm."""
        kept: list[Json] = []
        for index, item in enumerate(items):
            members = self._object(slots, item, (*path, index))
            if members is not None:
                kept.append(members)
            elif len(self.dropped) < MAX_WARNINGS_PER_EVENT:
                where = pointer((*path, index))
                self.dropped.append(("unknown-member", where, "its kind or source is unknown"))
        return kept


def _scalar(slot: Slot, bits: int) -> bool | int | str:
    """Returns the boolean, enum name or integer in a varint. An unknown enum gives its number."""
    if slot.type is _BOOL:
        return bits != 0
    if slot.names:
        bits &= 0xFFFF_FFFF
        return slot.names[bits] if bits < len(slot.names) else str(_signed(bits, 32))
    number = _signed(bits, 64) if bits >> 63 else bits
    if abs(number) > MAX_SAFE_INTEGER:
        raise Malformed("an integer field is beyond ±(2^53 - 1)")
    return number


def _signed(bits: int, width: int) -> int:
    return bits - (bits >> (width - 1) << width)


def _only_arm(oneof: Slots, arms: Gathered) -> Slot:
    """Returns the arm that a oneof has. Two arms are malformed, since readers would disagree."""
    if len(arms) > 1:
        first, second = [oneof.by_tag[tag].name for tag in sorted(arms)[:2]]
        raise Malformed(f"it holds both {first} and {second}")
    (tag,) = arms
    return oneof.by_tag[tag]


def _unknown_arm_number(data: bytes) -> int:
    """Returns the envelope field of a newer event type, which must hold a well-formed message."""
    at = 0
    while at < len(data):
        tag, inner, at = wire_format.next_field(data, at, len(data))
        if tag & 7 == wire_format.DELIMITED:
            while inner < at:
                inner = wire_format.next_field(data, inner, at)[2]
            return tag >> 3
    raise Malformed("it holds no event")
