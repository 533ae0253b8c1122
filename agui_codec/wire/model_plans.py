"""Decides from a model's pydantic schema whether it may be written without its serializer.

The native writers can read a model's `__dict__` much faster than pydantic can dump it. But a model
can hide data in many ways, such as serializers and exclusions, and pydantic adds new ones. Writing
past one of those would leak what the model's author meant to hide.

So this module lists the schema types and keys that are known to leave a value as it is, and treats
everything else as unproven. For an official model or a subclass that keeps to the list, it makes a
*plan*: the key of each field, and the values that may be written as they stand. The writers test
each value against the plan, since a field can hold what its annotation does not allow.

A model with no plan, or with a value outside it, is dumped by pydantic in JSON mode, as all models
are on the Python engine. `build_plans.py` does the same job for the other direction.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum
from itertools import permutations
from typing import Any, NamedTuple

from agui_codec.wire.core_schemas import ANY, AllowList, Schema, Unproven, require
from agui_codec.wire.models import is_official, omits_absent_fields, overrides

_BOUNDS = "ge gt le lt multiple_of"
_LENGTHS = "min_length max_length fail_fast"
_VALIDATOR = "schema function json_schema_input_schema"
_allowed = AllowList(
    {
        "any": "",
        "none": "",
        "bool": "",
        "int": _BOUNDS,
        "float": f"{_BOUNDS} allow_inf_nan",
        "str": f"{_LENGTHS} pattern strip_whitespace to_lower to_upper coerce_numbers_to_str",
        "literal": "expected",
        "enum": "cls members sub_type missing",
        "list": f"{_LENGTHS} items_schema",
        "dict": f"{_LENGTHS} keys_schema values_schema",
        "union": "choices mode",
        "tagged-union": "choices discriminator from_attributes",
        "nullable": "schema",
        "default": "schema default default_factory default_factory_takes_data validate_default",
        "function-before": _VALIDATOR,
        "function-after": _VALIDATOR,
        "function-wrap": _VALIDATOR,
        "definitions": "schema definitions",
        "definition-ref": "schema_ref",
        "model": "schema cls config custom_init post_init generic_origin serialization",
        "model-fields": "fields model_name",
        "model-field": "schema validation_alias serialization_alias frozen",
    },
    anywhere="strict",
    if_empty="root_model computed_fields serialization_exclude",
).check
_ALLOWED_CONFIG = {
    *("title", "strict", "extra_fields_behavior", "from_attributes", "revalidate_instances"),
    *("validate_default", "validate_by_alias", "validate_by_name", "serialize_by_alias"),
    *("str_min_length", "str_max_length", "str_strip_whitespace", "str_to_lower", "str_to_upper"),
    *("allow_inf_nan", "coerce_numbers_to_str", "hide_input_in_errors", "loc_by_alias"),
}
_SCALARS: dict[str, type] = {
    "any": object,
    "none": type(None),
    "bool": bool,
    "int": int,
    "float": float,
    "str": str,
}
_DUMP_METHODS = ("model_dump", "model_dump_json", "__getattribute__")


@dataclass
class Accepted:
    """The values of a field that pydantic is known to write as the native engine does."""

    # Values of exactly these classes are written as plain JSON. `object` stands for every class.
    plain: set[type] = field(default_factory=set)
    models: set[type] = field(default_factory=set)
    # These are enum members, each with the text that is written for it.
    constants: list[tuple[Enum, str]] = field(default_factory=list)
    items: "Accepted | None" = None


class FieldPlan(NamedTuple):
    """How one field of a model is written."""

    key: str
    accepted: Accepted
    omits_none: bool


class ModelPlan(NamedTuple):
    """How the instances of one model class are written."""

    fields: dict[str, FieldPlan]
    # Older SDKs leave out even the nulls that are data.
    writes_null: bool
    writes_extras: bool
    # pydantic may treat an extra field under one of these keys as a declared one.
    reserved_keys: frozenset[str]


def plan_model(model_class: type) -> ModelPlan | None:
    """Returns the plan for an official model or a subclass, or None if pydantic must write it."""
    try:
        return _Planner(model_class, ()).plan
    except (Unproven, KeyError, RecursionError):
        return None


def _has_official_serializer(model: Schema) -> bool:
    """Tells whether the model has the SDK's serializer, which omits absent fields, or has none."""
    serializer = model.get("serialization")
    if serializer is None:
        return False
    function = serializer.get("function")
    require(is_official(function) and function.__name__ == "_omit_fields_without_value")
    require(serializer == {"type": "function-wrap", "function": function, "info_arg": False})
    return True


class _Planner:
    """Makes the plan of one class. `outer` has the classes whose plans are waiting for this one."""

    def __init__(self, model_class: Any, outer: tuple[type, ...]) -> None:
        require(model_class not in outer and any(map(is_official, model_class.__mro__)))
        require(not any(overrides(model_class, name) for name in _DUMP_METHODS))
        schema = vars(model_class)["__pydantic_core_schema__"]
        require(type(schema) is dict)
        self._outer = (*outer, model_class)
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}
        model = self._unwrapped(schema)
        require(model["type"] == "model" and model["cls"] is model_class)
        self.plan = self._model_plan(model)

    def _model_plan(self, model: Schema) -> ModelPlan:
        model_class, config = model["cls"], model.get("config", {})
        members = self._unwrapped(model["schema"])
        require(members["type"] == "model-fields" and config.keys() <= _ALLOWED_CONFIG)
        omits_absent = omits_absent_fields(model_class)
        require(_has_official_serializer(model) == omits_absent)
        if omits_absent:
            require(is_official(model_class._omittable_keys))
            optional = model_class._omittable_keys()
        else:
            declared = model_class.model_fields.items()
            optional = {
                each.serialization_alias or name for name, each in declared if each.default is None
            }
        fields = {}
        for name, member in members["fields"].items():
            key = _allowed(member).get("serialization_alias", name)
            fields[name] = FieldPlan(key, self._field_values(member["schema"]), key in optional)
        keys = {each.key for each in fields.values()}
        require(len(keys) == len(fields))
        writes_extras = config.get("extra_fields_behavior") == "allow"
        return ModelPlan(
            fields, omits_absent, writes_extras, frozenset({*fields, *keys, *optional})
        )

    def _field_values(self, schema: Schema) -> Accepted:
        """Returns what a field accepts. An optional field of an unproven type accepts only None."""
        try:
            return self._accepted(schema)
        except Unproven:
            # pydantic writes a None without asking the type that it stands in for.
            require(any(each["type"] == "nullable" for each in self._layers(schema)))
            return Accepted()

    def _layers(self, schema: Schema) -> Iterator[Schema]:
        """Yields a schema and those that it wraps. A wrapper only validates or fills in a value."""
        yield _allowed(schema)
        if schema["type"] == "definition-ref":
            yield from self._layers(self._definitions[schema["schema_ref"]])
        elif "schema" in schema and schema["type"] != "model":
            yield from self._layers(schema["schema"])

    def _unwrapped(self, schema: Schema) -> Schema:
        return [*self._layers(schema)][-1]

    def _choices(self, schema: Schema) -> Iterator[Schema]:
        """Yields each alternative of a union, however they nest, or else the schema itself."""
        schema = self._unwrapped(schema)
        if "choices" not in schema:
            yield schema
            return
        choices = schema["choices"]
        for choice in choices.values() if isinstance(choices, dict) else choices:
            yield from self._choices(choice[0] if type(choice) is tuple else choice)

    def _accepted(self, schema: Schema) -> Accepted:
        accepted, choices = Accepted(), [*self._choices(schema)]
        for choice in choices:
            self._add(accepted, choice)
        # Where two choices of a union could take one value, pydantic's pick may hide fields.
        require(object not in accepted.plain or len(choices) == 1)
        require(not any(issubclass(*pair) for pair in permutations(accepted.models, 2)))
        return accepted

    def _add(self, accepted: Accepted, choice: Schema) -> None:
        schema_type = choice["type"]
        if schema_type == "model":
            # An annotation can change a model's schema for one field alone.
            require(_Planner(choice["cls"], self._outer).plan == self._model_plan(choice))
            accepted.models.add(choice["cls"])
        elif schema_type == "list":
            require(accepted.items is None)
            accepted.items = self._accepted(choice.get("items_schema", ANY))
        elif schema_type == "dict":
            for part in ("keys_schema", "values_schema"):
                require(self._unwrapped(choice.get(part, ANY))["type"] in ("str", "any"))
            accepted.plain.add(dict)
        elif schema_type in ("literal", "enum"):
            _add_constants(accepted, choice["expected" if schema_type == "literal" else "members"])
        else:
            accepted.plain.add(_SCALARS[schema_type])


def _add_constants(accepted: Accepted, constants: list[object]) -> None:
    for constant in constants:
        if type(constant) is str:
            accepted.plain.add(str)
        elif isinstance(constant, Enum) and type(constant.value) is str:
            accepted.constants.append((constant, constant.value))
