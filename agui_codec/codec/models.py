"""Reads pydantic models, the official `ag_ui.core` ones above all, without importing either."""

from typing import Any, NamedTuple

from agui_codec.schema.kinds import Basic, Choice, Kind, TextOr
from agui_codec.schema.protocol import EVENT


def is_model(value: object) -> bool:
    return hasattr(type(value), "__pydantic_serializer__")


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


class ModelField(NamedTuple):
    """How to write one attribute without pydantic."""

    key: str
    # The one class that a value may have; `object` for any plain JSON, None for none.
    accepts: type | None
    omits_none: bool


class ModelPlan(NamedTuple):
    # The `type` attribute, which is an enum member, and its text.
    type_member: object
    event_type: str
    fields: dict[str, ModelField]


_ACCEPTED: dict[Kind, type] = {
    Basic.STRING: str,
    Basic.BOOLEAN: bool,
    Basic.INTEGER: int,
    Basic.JSON: object,
    Basic.OBJECT: dict,
}


def plan_model(model: Any) -> ModelPlan | None:
    """None unless the class is an official event. A subclass may serialize in its own way."""
    model_class = type(model)
    if not model_class.__module__.startswith("ag_ui.") or not is_model(model):
        return None
    declared = model_class.model_fields
    type_member = getattr(declared.get("type"), "default", None)
    record = EVENT.members.get(getattr(type_member, "value", ""))
    if record is None:
        return None
    fields = {}
    for attribute, info in declared.items():
        name = info.serialization_alias or attribute
        accepts = _accepted_class(record.fields[name].kind) if name in record.fields else None
        fields[attribute] = ModelField(name, accepts, info.default is None)
    return ModelPlan(type_member, declared["type"].default.value, fields)


def _accepted_class(kind: Kind) -> type | None:
    return str if isinstance(kind, Choice | TextOr) else _ACCEPTED.get(kind)
