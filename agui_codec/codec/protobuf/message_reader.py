"""One protobuf message to one event, whatever the order of its fields.

A message may come in several pieces, which protobuf merges. So its fields are first gathered, in a
dict by tag, and only then made into a JSON object.
"""

from typing import Any, TypeAlias

from agui_codec._base.display import pointer
from agui_codec._base.limits import MAX_DEPTH, MAX_DESCRIBED_ITEMS, MAX_SAFE_INTEGER
from agui_codec._base.objects import JsonObject, Path
from agui_codec._base.warning import MAX_WARNINGS_PER_EVENT
from agui_codec.codec.protobuf import open_json, wire_fields
from agui_codec.codec.protobuf.irregular import Malformed
from agui_codec.codec.protobuf.slots import Slot, Slots, envelope_slots
from agui_codec.schema.wire import BASE_FIELD, WireType

Gathered: TypeAlias = dict[int, Any]

# Looking these up in the enum would cost more than reading a field.
_STRING, _BOOL, _VALUE, _STRUCT = WireType.STRING, WireType.BOOL, WireType.VALUE, WireType.STRUCT
_BASE_TAG = BASE_FIELD.tag
# A field that has not been met, or a `Value` of no kind.
_ABSENT: Any = object()
# A oneof with no arm that we know. It takes with it the element of a list that holds it.
_UNKNOWN: Any = object()


class MessageReader:
    """Reads one message. Afterwards `dropped` has the kind, path and cause of each loss."""

    def __init__(self, data: bytes, keep_raw: bool) -> None:
        self.dropped: list[tuple[str, str, str]] = []
        self._data = data
        self._keep_raw = keep_raw
        self._items_left = MAX_DESCRIBED_ITEMS

    def read(self) -> JsonObject | None:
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
        """`levels` is how deep containers may go below this message's own object."""
        if found is None:
            found = slots.defaults.copy()
        while at < end:
            tag, start, at = wire_fields.next_field(self._data, at, end)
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

    def _value(self, slot: Slot, at: int, end: int, levels: int, beside: Gathered | None) -> Any:
        """`beside` may hold an earlier piece of it. An element of a list has none."""
        if slot.type is _STRING:
            return self._data[at:end].decode()
        earlier = beside.get(slot.tag, _ABSENT) if beside else _ABSENT
        if slot.slots is not None:
            found = None if earlier is _ABSENT else earlier
            return self._gather(slot.slots, at, end, levels - slot.levels, found)
        levels -= slot.levels - 1
        if slot.type is _VALUE:
            return open_json.read_value(self._data, at, end, levels, earlier)
        if slot.type is _STRUCT:
            members = {} if earlier is _ABSENT else earlier
            return open_json.read_struct(self._data, at, end, levels, members)
        return _scalar(slot, wire_fields.varint_at(self._data, at, end)[0])

    def _count(self, items: int) -> None:
        self._items_left -= items
        if self._items_left < 0:
            raise Malformed(f"it holds more than {MAX_DESCRIBED_ITEMS} keys and elements")

    def _event(self, arm: Slot, found: Gathered) -> JsonObject:
        assert arm.slots is not None
        if _BASE_TAG not in found:
            raise Malformed(f"it has no {BASE_FIELD.name}")
        base = arm.slots.by_tag[_BASE_TAG]
        assert base.slots is not None
        event: JsonObject = self._fill({}, base.slots, found.pop(_BASE_TAG), ())
        if event["type"] != arm.key:
            raise Malformed(f"its envelope says {arm.key}, but its type is {event['type']}")
        self._fill(event, arm.slots, found, ())
        if arm.slots.nest is not None:
            arm.slots.nest(event)
        return event

    def _object(self, slots: Slots, found: Gathered, path: Path) -> Any:
        members = {}
        if slots.arm_key:
            if not found:
                return _UNKNOWN
            arm = _only_arm(slots, found)
            assert arm.slots is not None
            members[slots.arm_key] = arm.key
            slots, found = arm.slots, found[arm.tag]
        if self._fill(members, slots, found, path) is _UNKNOWN:
            return _UNKNOWN
        self._count(len(members))
        if slots.nest is not None:
            slots.nest(members)
        return members

    def _fill(self, members: JsonObject, slots: Slots, found: Gathered, path: Path) -> Any:
        for tag in sorted(found):
            slot, value = slots.by_tag[tag], found[tag]
            if slot.repeated:
                value = self._list(slot, value, path + slot.path) if value else []
            elif slot.slots is not None:
                value = self._object(slot.slots, value, path + slot.path)
                if value is _UNKNOWN:
                    return _UNKNOWN
            if value is not _ABSENT:
                members[slot.key] = value
        return members

    def _list(self, slot: Slot, items: list[Any], path: Path) -> list[Any]:
        if slot.slots is None:
            return items
        kept = []
        for index, item in enumerate(items):
            members = self._object(slot.slots, item, (*path, index))
            if members is not _UNKNOWN:
                kept.append(members)
            elif len(self.dropped) < MAX_WARNINGS_PER_EVENT:
                where = pointer((*path, index))
                self.dropped.append(("unknown-member", where, "its kind or source is unknown"))
        return kept


def _scalar(slot: Slot, bits: int) -> bool | int | str:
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
    if len(arms) > 1:
        first, second = [oneof.by_tag[tag].name for tag in sorted(arms)[:2]]
        raise Malformed(f"it holds both {first} and {second}")
    (tag,) = arms
    return oneof.by_tag[tag]


def _unknown_arm_number(data: bytes) -> int:
    """A newer event is a well-formed message. An envelope without one is damaged."""
    at = 0
    while at < len(data):
        tag, inner, at = wire_fields.next_field(data, at, len(data))
        if tag & 7 == wire_fields.DELIMITED:
            while inner < at:
                inner = wire_fields.next_field(data, inner, at)[2]
            return tag >> 3
    raise Malformed("it holds no event")
