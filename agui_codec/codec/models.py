"""Reads pydantic models, the official `ag_ui.core` ones above all, without importing either."""

from typing import Any

from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import Basic, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import EVENT
from agui_codec.schema.walk import RECORDS

# The fields of each record that can hold another object of the protocol.
_NESTING = {
    record: [
        (name, field.kind)
        for name, field in record.fields.items()
        if isinstance(field.kind, ListOf | TextOr | Record | Union)
    ]
    for record in RECORDS
}


def is_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_serializer__")


def has_model(value: object, kind: Kind) -> bool:
    """Whether a model stands for the value or for an object in it. Open JSON is not searched."""
    if type(value) is dict:
        if type(kind) is Union:
            tag = value.get(kind.tag)
            kind = kind.members.get(tag, kind) if isinstance(tag, str) else kind
        return type(kind) is Record and bool(_NESTING[kind]) and _holds_model(value, kind)
    if type(value) is list:
        kind = kind.parts if type(kind) is TextOr else kind
        return type(kind) is ListOf and any(has_model(item, kind.item) for item in value)
    return type(value) is not str and is_model(value)


def _holds_model(members: dict[str, object], record: Record) -> bool:
    if not is_clean(members, record):
        for name, kind in _NESTING[record]:
            if name in members and has_model(members[name], kind):
                return True
    return False


def dump_options(model: object) -> dict[str, bool]:
    """Recent official models omit absent fields themselves; older ones need telling."""
    return {"by_alias": True, "exclude_none": not hasattr(model, "_omittable_keys")}


def dump_model(model: Any, exclude_none: bool = False) -> Any:
    try:
        return model.model_dump(mode="json", by_alias=True, exclude_none=exclude_none)
    except ValueError:
        # Our own walk then finds the value that pydantic refused, and names its path.
        return model.model_dump(by_alias=True, exclude_none=exclude_none)


def dump_event(model: Any) -> Any:
    members = dump_model(model, dump_options(model)["exclude_none"])
    event_type = members.get("type") if isinstance(members, dict) else None
    if isinstance(event_type, str) and (record := EVENT.members.get(event_type)):
        # exclude_none also takes the nulls that are data.
        for name in record.required:
            if record.fields[name].kind is Basic.JSON and getattr(model, name, ...) is None:
                members[name] = None
    return members
