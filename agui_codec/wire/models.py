"""Finds and dumps pydantic models, above all the official ones, without importing pydantic.

A model is only ever dumped in pydantic's JSON mode. Its Python mode skips the serializers that mask
secrets.
"""

import json
from contextlib import suppress
from typing import Any

from agui_codec._base.hints import Path
from agui_codec.schema.kinds import Basic, Kind
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT

# A program may make classes without end, so a table that is keyed by class has this bound.
MAX_MODEL_CLASSES = 1000
# This stands in for a value that pydantic cannot write, while a failure's cause is looked for.
_UNKNOWN_MARKER = "\0unknown type "


def is_model(value: object) -> bool:
    """Tells whether pydantic writes the value: a model, or its dataclass, URL or secret."""
    return hasattr(type(value), "__pydantic_serializer__")


def is_official(definition: object) -> bool:
    """Tells whether a class or a function is one of the official SDK's."""
    return str(getattr(definition, "__module__", "")).startswith("ag_ui.")


def has_model(value: object, kind: Kind) -> bool:
    """Tells whether the value or a protocol object in it is a model. Open JSON is not searched."""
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


def omits_absent_fields(model_class: type) -> bool:
    """Tells whether a class leaves out its absent fields itself, as recent official models do."""
    return hasattr(model_class, "_omittable_keys")


def overrides(model_class: type, method: str) -> bool:
    """Tells whether a class has its own version of a method of pydantic's `BaseModel`."""
    for each in model_class.__mro__:
        if method in vars(each):
            return each.__module__ not in ("pydantic.main", "builtins")
    return False


def dump_model(model: Any, exclude_none: bool = False) -> object:
    """Returns the JSON value that pydantic makes of a model. A serializer may raise anything."""
    if overrides(type(model), "model_dump_json"):
        return json.loads(model.model_dump_json(by_alias=True, exclude_none=exclude_none))
    if hasattr(type(model), "model_dump"):
        return model.model_dump(mode="json", by_alias=True, exclude_none=exclude_none)
    return _serialized(model, exclude_none=exclude_none)


def dump_event(model: object) -> object:
    """Dumps an event model without its absent fields, whichever version of the SDK it is from."""
    if omits_absent_fields(type(model)):
        return dump_model(model)
    members = dump_model(model, exclude_none=True)
    if isinstance(members, dict) and (record := EVENT.members.get(str(members.get("type")))):
        # `exclude_none` also takes the nulls that are data.
        for name in record.required:
            if record.fields[name].kind is Basic.JSON and getattr(model, name, ...) is None:
                members.setdefault(name, None)
    return members


def find_unknown_value(model: object) -> tuple[str, Path] | None:
    """Returns the type name and the path of a value in a model that pydantic has no form for.

    It searches the model's JSON, so that the path cannot lead through anything hidden.
    """
    if overrides(type(model), "model_dump_json") or overrides(type(model), "model_dump"):
        return None
    pending: list[tuple[Path, object]] = []
    with suppress(Exception):
        pending.append(((), _serialized(model, fallback=_marker_for, warnings=False)))
    for path, value in pending:
        if isinstance(value, str) and value.startswith(_UNKNOWN_MARKER):
            return value.removeprefix(_UNKNOWN_MARKER), path
        if isinstance(value, dict | list):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [((*path, key), member) for key, member in members]
    return None


def find_failing_field(model: object) -> Path:
    """Returns the path of the first field that cannot be dumped, unless the whole model fails."""
    path: Path = ()
    try:
        _serialized(model, include=set(), warnings=False)
        for name, field in getattr(model, "__pydantic_fields__", {}).items():
            path = (field.serialization_alias or name,)
            _serialized(model, include={name}, warnings=False)
    except Exception:
        return path
    return ()


def _marker_for(value: object) -> str:
    return _UNKNOWN_MARKER + type(value).__name__


def _serialized(model: Any, **options: object) -> object:
    serializer = type(model).__pydantic_serializer__
    return serializer.to_python(model, mode="json", by_alias=True, **options)
