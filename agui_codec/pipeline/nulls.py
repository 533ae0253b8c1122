"""`omit_nulls`, the middleware for producers that write null in the fields they leave unset."""

from typing import Any

from agui_codec._base.hints import Json
from agui_codec.schema.kinds import Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT


def omit_nulls(event: dict[str, Any]) -> dict[str, Any]:
    """A middleware that reads every null in an optional field of the protocol as absent.

    .NET and Java serializers write `null` for a field that is not set, such as `timestamp`, and the
    specification makes that fatal. To accept such a stream with no warning, put this function first
    in the `middleware` of a reader, a session or a `Relay`.

    Args:
        event: An event as it was sent. It is not changed.

    Returns:
        The event without those fields, its own and those of the messages, interrupts and other
        records that it holds. Nulls stay in required fields, in unknown fields, and inside open
        JSON such as a state or `metadata`.
    """
    cleaned: dict[str, Any] = _without_nulls(event, EVENT)
    return cleaned


def _without_nulls(value: Json, kind: Kind) -> Any:
    """Copies what the protocol table describes. Malformed values are left for enforcement."""
    if isinstance(value, dict):
        if isinstance(kind, Union) and isinstance(tag := value.get(kind.tag), str):
            kind = kind.members.get(tag, kind)
        if isinstance(kind, Record):
            return _record_without_nulls(value, kind)
    elif isinstance(value, list):
        kind = kind.parts if isinstance(kind, TextOr) else kind
        if isinstance(kind, ListOf):
            return [_without_nulls(item, kind.item) for item in value]
    return value


def _record_without_nulls(members: dict[str, Json], record: Record) -> dict[str, Json]:
    kept = dict(members)
    for key, member in members.items():
        if type(member) is str or (field := record.fields.get(key)) is None:
            continue
        if member is not None:
            kept[key] = _without_nulls(member, field.kind)
        elif not field.required:
            del kept[key]
    return kept
