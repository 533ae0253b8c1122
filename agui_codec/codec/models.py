"""Reads pydantic models, the official `ag_ui.core` ones above all, without importing either."""

from typing import Any

from agui_codec.schema.kinds import Basic, Kind
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT


def is_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_serializer__")


def has_model(value: object, kind: Kind) -> bool:
    """Whether a model stands for the value or for an object in it. Open JSON is not searched."""
    if type(value) is not dict:
        return is_model(value)
    return _holds_model(value, outline_of(value, kind))


def _holds_model(members: object, outline: Outline) -> bool:
    if type(members) is not dict:
        return is_model(members)
    for key, inner in outline.objects:
        if key in members and _holds_model(members[key], inner):
            return True
    for key, inner in outline.lists:
        if type(items := members.get(key)) is list:
            for item in items:
                if _holds_model(item, inner):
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
