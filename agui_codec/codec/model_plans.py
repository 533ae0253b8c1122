"""Works out from a model's pydantic schema how the native engine can write it without pydantic."""

from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, NamedTuple

from agui_codec.codec.models import dump_options

_SCALARS = {"str": str, "int": int, "bool": bool, "float": float}
# These only validate, fill in or admit None, and write what they hold as it is.
_WRAPPERS = ("default", "nullable", "function-before", "function-after", "function-wrap")
_DUMP_METHODS = ("model_dump", "model_dump_json", "_omittable_keys")


class Shape:
    """The values of a field that pydantic writes as we would."""

    def __init__(self) -> None:
        # Exact classes that are written as plain JSON; `object` stands for any.
        self.plain: set[type] = set()
        self.models: set[type] = set()
        # Enum members, each with its text.
        self.constants: list[tuple[Enum, str]] = []
        self.items: Shape | None = None


class ModelField(NamedTuple):
    key: str
    shape: Shape
    omits_none: bool


class ModelPlan(NamedTuple):
    fields: dict[str, ModelField]
    # Older SDKs leave out even the nulls that are data.
    writes_null: bool


class _CustomSerializer(Exception):
    pass


def plan_model(model_class: Any) -> ModelPlan | None:
    """None unless it is an official model, or a subclass that is serialized like one."""
    if not _dumps_officially(model_class):
        return None
    schema = model_class.__pydantic_core_schema__
    definitions = {each["ref"]: each for each in schema.get("definitions", ())}
    try:
        (model,) = _alternatives(schema, definitions)
        if "serialization" in model and not _is_official(model["serialization"].get("function")):
            return None
        (members,) = _alternatives(model["schema"], definitions)
        if members.get("computed_fields") or "extras_schema" in members:
            return None
        fields = {
            name: _field(name, field, model_class.model_fields[name].default, definitions)
            for name, field in members["fields"].items()
        }
    except (_CustomSerializer, KeyError, ValueError, RecursionError):
        return None
    if len({field.key for field in fields.values()}) < len(fields):
        return None
    return ModelPlan(fields, not dump_options(model_class)["exclude_none"])


def _is_official(definition: object) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("ag_ui.")


def _dumps_officially(model_class: Any) -> bool:
    if not hasattr(model_class, "__pydantic_core_schema__"):
        return False
    own = [each for each in model_class.__mro__ if not _is_official(each)]
    overrides = (
        name in vars(each)
        for each in own
        if not each.__module__.startswith("pydantic.")
        for name in _DUMP_METHODS
    )
    if len(own) == len(model_class.__mro__) or any(overrides):
        return False
    return not any(
        key.startswith(("ser_json", "json_encoders")) for key in model_class.model_config
    )


def _field(name: str, field: Any, default: object, definitions: Mapping[str, Any]) -> ModelField:
    if field.get("serialization_exclude") or field.get("serialization_exclude_if"):
        raise _CustomSerializer
    shape = Shape()
    _widen(shape, field["schema"], definitions)
    return ModelField(field.get("serialization_alias") or name, shape, default is None)


def _alternatives(schema: Any, definitions: Mapping[str, Any]) -> Iterator[Any]:
    kind = schema["type"]
    if "serialization" in schema and kind != "model":
        raise _CustomSerializer
    if kind == "definition-ref":
        yield from _alternatives(definitions[schema["schema_ref"]], definitions)
    elif kind == "definitions" or kind in _WRAPPERS:
        yield from _alternatives(schema["schema"], definitions)
    elif kind in ("union", "tagged-union"):
        choices = schema["choices"]
        for choice in choices.values() if isinstance(choices, dict) else choices:
            yield from _alternatives(choice[0] if type(choice) is tuple else choice, definitions)
    else:
        yield schema


def _widen(shape: Shape, schema: Any, definitions: Mapping[str, Any]) -> None:
    for each in _alternatives(schema, definitions):
        kind = each["type"]
        if kind == "any" or kind in _SCALARS:
            shape.plain.add(_SCALARS.get(kind, object))
        elif kind == "model":
            shape.models.add(each["cls"])
        elif kind in ("literal", "enum"):
            _add_constants(shape, each["expected" if kind == "literal" else "members"])
        elif kind == "list":
            shape.items = shape.items or Shape()
            _widen(shape.items, each.get("items_schema", {"type": "any"}), definitions)
        elif kind == "dict" and _is_open_object(each, definitions):
            shape.plain.add(dict)


def _add_constants(shape: Shape, constants: list[object]) -> None:
    for constant in constants:
        if type(constant) is str:
            shape.plain.add(str)
        elif isinstance(constant, Enum) and type(constant.value) is str:
            shape.constants.append((constant, constant.value))


def _is_open_object(schema: Any, definitions: Mapping[str, Any]) -> bool:
    held = (schema[key] for key in ("keys_schema", "values_schema") if key in schema)
    kinds = {each["type"] for part in held for each in _alternatives(part, definitions)}
    return kinds <= {"str", "any"}
