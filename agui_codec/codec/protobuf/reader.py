"""One protobuf message to one event, through the protobuf runtime."""

from typing import Any

from google.protobuf.message import DecodeError as RuntimeDecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from agui_codec._base.display import pointer
from agui_codec._base.limits import MAX_DESCRIBED_ITEMS, MAX_SAFE_INTEGER
from agui_codec._base.objects import JsonObject, Path
from agui_codec._base.warning import MAX_WARNINGS_PER_EVENT
from agui_codec.codec.protobuf.descriptor import parse
from agui_codec.codec.protobuf.irregular import NEST, Malformed
from agui_codec.codec.protobuf.open_json import read_struct, read_value
from agui_codec.schema.wire import BASE, BASE_FIELD, ENVELOPE, WireField, WireMessage, WireType

_LENGTH_DELIMITED = 2
_ABSENT: Any = object()


class _UnknownArm(Exception):
    pass


class MessageReader:
    """Reads one message. Afterwards `dropped` has the kind, path and cause of each loss."""

    def __init__(self, keep_raw: bool) -> None:
        self.dropped: list[tuple[str, str, str]] = []
        self._keep_raw = keep_raw
        self._items_left = MAX_DESCRIBED_ITEMS

    def read(self, data: bytes) -> JsonObject | None:
        try:
            return self._event(parse(ENVELOPE.name, data))
        except RuntimeDecodeError:
            raise Malformed("its bytes are not a protobuf message") from None
        except UnicodeDecodeError:
            raise Malformed("a string in it is not valid UTF-8") from None

    def _event(self, envelope: Any) -> JsonObject | None:
        try:
            arm, message, body = _chosen_arm(ENVELOPE, envelope)
        except _UnknownArm:
            cause = f"its type is unknown (envelope field {_unknown_arm_number(envelope)})"
            self.dropped.append(("unknown-event", "", cause))
            return None
        if not body.HasField(BASE_FIELD.name):
            raise Malformed(f"it has no {BASE_FIELD.name}")
        event = self._fields(BASE, body.base_event, {}, ())
        if event["type"] != arm:
            raise Malformed(f"its envelope says {arm}, but its type is {event['type']}")
        return self._fields(message, body, event, ())

    def _message(self, message: WireMessage, parsed: Any, path: Path) -> JsonObject:
        if not message.tag:
            return self._fields(message, parsed, {}, path)
        arm, inner, body = _chosen_arm(message, parsed)
        return self._fields(inner, body, {message.tag: arm}, path)

    def _fields(
        self, message: WireMessage, parsed: Any, members: JsonObject, path: Path
    ) -> JsonObject:
        present = {descriptor.number: value for descriptor, value in parsed.ListFields()}
        for field in message.fields:
            if field.is_raw and not self._keep_raw:
                continue
            value = self._field(field, present.get(field.number), (*path, *field.path))
            if value is not _ABSENT:
                members[field.key] = value
        if nest := NEST.get(message.name):
            nest(members)
        return members

    def _field(self, field: WireField, found: Any, path: Path) -> Any:
        if field.repeated:
            if found is None:
                return [] if field.decodes_empty else _ABSENT
            return self._list(field, found, path)
        if field.enum:
            number, names = found or 0, field.enum.values
            return names[number] if 0 <= number < len(names) else str(number)
        if found is None:
            return "" if field.is_implicit else _ABSENT
        if field.message:
            return self._message(field.message, found, path)
        return _leaf(field.type, found, len(path) + 1)

    def _list(self, field: WireField, items: Any, path: Path) -> list[Any]:
        self._items_left -= len(items)
        if self._items_left < 0:
            raise Malformed(f"its lists hold more than {MAX_DESCRIBED_ITEMS} described items")
        if field.message is None:
            return [item.decode() for item in items]
        kept = []
        for index, item in enumerate(items):
            try:
                parsed = parse(field.message.name, item)
                kept.append(self._message(field.message, parsed, (*path, index)))
            except _UnknownArm:
                if len(self.dropped) < MAX_WARNINGS_PER_EVENT:
                    where = pointer((*path, index))
                    self.dropped.append(("unknown-member", where, "its kind or source is unknown"))
        return kept


def _leaf(wire_type: WireType, found: Any, depth: int) -> Any:
    if wire_type is WireType.STRING:
        return found.decode()
    if wire_type is WireType.STRUCT:
        return read_struct(parse("Struct0", _merged(found)), depth)
    if wire_type is WireType.VALUE:
        value = parse("Value0", _merged(found))
        return read_value(value, depth) if value.WhichOneof("kind") else _ABSENT
    if abs(found) > MAX_SAFE_INTEGER:
        raise Malformed("an integer field is beyond ±(2^53 - 1)")
    return found


def _merged(repeats: Any) -> bytes:
    if len(repeats) > 1:
        # Each must be a message alone, or a field could straddle two.
        for repeat in repeats:
            parse("Unknown", repeat)
    return b"".join(repeats)


def _chosen_arm(oneof: WireMessage, parsed: Any) -> tuple[str, WireMessage, Any]:
    arms = parsed.ListFields()
    if not arms:
        raise _UnknownArm
    if len(arms) > 1:
        raise Malformed(f"it holds both {arms[0][0].name} and {arms[1][0].name}")
    ((descriptor, body),) = arms
    arm = next(arm for arm in oneof.fields if arm.number == descriptor.number)
    assert arm.message is not None
    return arm.key, arm.message, body


def _unknown_arm_number(envelope: Any) -> int:
    """A newer event is a well-formed message. Anything else in an envelope is damage."""
    number = 0
    unknown_fields: Any = UnknownFieldSet(envelope)
    for field in unknown_fields:
        if field.wire_type == _LENGTH_DELIMITED:
            parse("Unknown", bytes(field.data))
            number = number or field.field_number
    if not number:
        raise Malformed("it holds no event")
    return number
