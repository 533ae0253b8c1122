"""Reads pydantic models, the official `ag_ui.core` ones above all, without importing either."""

import json
from contextlib import suppress
from typing import Any

from agui_codec._base.hints import Path
from agui_codec.codec.unwritable import Unwritable, no_json_form, wrong_type
from agui_codec.schema.kinds import Basic, Kind
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT


def is_model(value: object) -> bool:
    """Tells whether pydantic writes the value: a model, or its dataclass, URL or secret."""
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
    """Returns the JSON value that pydantic makes of a model, or raises `Unwritable`.

    Only pydantic's JSON mode is ever used, since its Python mode skips the serializers that mask
    secrets.
    """
    try:
        if overrides(type(model), "model_dump_json"):
            return json.loads(model.model_dump_json(by_alias=True, exclude_none=exclude_none))
        if hasattr(type(model), "model_dump"):
            return model.model_dump(mode="json", by_alias=True, exclude_none=exclude_none)
        return _serialized(model, exclude_none=exclude_none)
    except Exception as error:
        raise _refusal(model, error) from None


def dump_event(model: object) -> dict[str, object]:
    """Returns an event model as a dict without its absent fields, or raises `Unwritable`."""
    exclude_none = not omits_absent_fields(type(model))
    members = dump_model(model, exclude_none)
    if not isinstance(members, dict):
        raise wrong_type("a dict or an event model", model)
    event_type = members.get("type")
    if exclude_none and isinstance(event_type, str) and (record := EVENT.members.get(event_type)):
        # `exclude_none` also takes the nulls that are data.
        for name in record.required:
            if record.fields[name].kind is Basic.JSON and getattr(model, name, ...) is None:
                members.setdefault(name, None)
    return members


def official_json(model: Any) -> str | None:
    """Returns the JSON text that the official encoder writes for an event, or raises `Unwritable`.

    The result is None for what `dump_event` can write and that encoder cannot: a pydantic
    dataclass, or a model that holds a lone surrogate.
    """
    if not hasattr(type(model), "model_dump_json"):
        return None
    try:
        exclude_none = not omits_absent_fields(type(model))
        text: str = model.model_dump_json(by_alias=True, exclude_none=exclude_none)
    except Exception as error:
        if "surrogates not allowed" in str(error):
            return None
        raise _refusal(model, error) from None
    return text


def _serialized(model: Any, **options: object) -> object:
    serializer = type(model).__pydantic_serializer__
    return serializer.to_python(model, mode="json", by_alias=True, **options)


def _refusal(model: object, error: Exception) -> Unwritable:
    """Says where a dump failed. The error's own text may quote a secret, so it is left out."""
    if not overrides(type(model), "model_dump_json") and not overrides(type(model), "model_dump"):
        with suppress(Exception):
            if found := _unknown_value(model):
                return found
    problem = f"serializing {type(model).__name__} raised {type(error).__name__}"
    return Unwritable(problem, *_failing_field(model))


def _unknown_value(model: object) -> Unwritable | None:
    """Finds a value of a type that pydantic does not know, by having a marker written for it."""
    marker = "\0no JSON form:"
    marked = _serialized(
        model, fallback=lambda value: marker + type(value).__name__, warnings=False
    )
    pending: list[tuple[Path, object]] = [((), marked)]
    for path, value in pending:
        if isinstance(value, str) and value.startswith(marker):
            return no_json_form(value.removeprefix(marker), *path)
        if isinstance(value, dict | list):
            members = value.items() if isinstance(value, dict) else enumerate(value)
            pending += [((*path, key), member) for key, member in members]
    return None


def _failing_field(model: object) -> Path:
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
