"""Decides from a pydantic schema which values the native engine may turn into models itself.

Validating an event with pydantic costs more than reading it. Yet most events need nothing of
pydantic but that their values be put into an instance, which `model_builder.pyx` does faster. A
*plan* tells it for which values that is so.

A plan describes only input that pydantic is known to take as it is: no coercion, no validator and
no extra field. It need not describe all such input, since pydantic builds whatever a plan leaves
out, and raises every error.

Plans are derived from the core schemas of the installed classes, by an allow-list. A part of a
schema that is not on the list gets the empty plan, which takes no value. So a new version of
pydantic or of the SDK can make building slower, but not wrong.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from inspect import getattr_static, isabstract, ismemberdescriptor
from typing import NamedTuple

from pydantic import BaseModel

from agui_codec.wire.core_schemas import ANY, AllowList, Schema, Unproven, require

_allowed = AllowList(
    {
        "any": "",
        "bool": "",
        "int": "ge le",
        "str": "min_length pattern",
        "literal": "expected",
        "list": "min_length items_schema",
        "dict": "keys_schema values_schema",
        "union": "choices",
        "tagged-union": "choices discriminator from_attributes",
        "nullable": "schema",
        "default": "schema default",
        "definitions": "schema definitions",
        "definition-ref": "schema_ref",
        "model": "schema cls config frozen",
        "model-fields": "fields model_name computed_fields",
        "model-field": "schema validation_alias serialization_alias serialization_exclude frozen",
    },
    anywhere="serialization",
    if_empty="strict root_model custom_init post_init",
).check
_ALLOWED_CONFIG = {
    *("title", "extra_fields_behavior"),
    *("validate_by_alias", "validate_by_name", "serialize_by_alias"),
}
# The native engine can match this one pattern, which is the SDK's for a JSON Pointer.
_POINTER_PATTERN = r"^(/([^/~]|~[01])*)*$"
_INTEGERS = range(-(2**63), 2**63)
# pydantic shares a default of these types between instances, so the builder may too.
_IMMUTABLE = (type(None), bool, int, float, str)
# These are all of an instance's slots but its `__dict__`.
SLOTS = ("__pydantic_fields_set__", "__pydantic_extra__", "__pydantic_private__")
# This stands in for the default of a field that pydantic must deal with when it is absent.
NO_DEFAULT = object()


@dataclass
class ValuePlan:
    """The values that the native engine may put in one place. By default there are none."""

    takes_anything: bool = False
    takes_none: bool = False
    takes_booleans: bool = False
    integers: range = range(0)
    takes_text: bool = False
    is_pointer: bool = False
    least_characters: int = 0
    # Each string of a closed set has the object that stands for it, such as an enum's member.
    constants: dict[str, object] = field(default_factory=dict)
    items: "ValuePlan | None" = None
    least_items: int = 0
    # A dict is open JSON, or one model, or whichever of several models its `tag` names.
    takes_objects: bool = False
    model: "ClassPlan | None" = None
    tag: str | None = None
    models_by_tag: "dict[str, ClassPlan]" = field(default_factory=dict)


class AttributePlan(NamedTuple):
    """How one field of a model is filled from the member that has its `key`."""

    name: str
    key: str
    values: ValuePlan
    default: object


class ClassPlan(NamedTuple):
    """How the instances of one model class are built."""

    model_class: type
    attributes: list[AttributePlan]
    keeps_extras: bool


def plan_building(schema: Schema) -> ValuePlan:
    """Returns the plan for the core schema of a model, or of a union of models."""
    return _BuildPlanner(schema).values(schema)


class _BuildPlanner:
    """Makes the plans for one schema and all that it refers to."""

    def __init__(self, schema: Schema) -> None:
        self._definitions = {each["ref"]: each for each in schema.get("definitions", ())}

    def values(self, schema: Schema) -> ValuePlan:
        """Returns the plan for a schema, or the empty plan if the schema is not understood."""
        try:
            return self._proven_values(_allowed(schema))
        except Unproven:
            return ValuePlan()

    def _proven_values(self, schema: Schema) -> ValuePlan:
        match schema["type"]:
            case "definitions":
                return self.values(schema["schema"])
            case "definition-ref":
                return self._referred_values(schema["schema_ref"])
            case "nullable":
                plan = self.values(schema["schema"])
                plan.takes_none = True
                return plan
            case "list":
                items = self.values(schema.get("items_schema", ANY))
                return ValuePlan(items=items, least_items=schema.get("min_length", 0))
            case "dict":
                keys = self.values(schema.get("keys_schema", ANY))
                require(keys.takes_anything or keys == ValuePlan(takes_text=True))
                require(self.values(schema.get("values_schema", ANY)).takes_anything)
                return ValuePlan(takes_objects=True)
            case "union":
                return self._text_or_list(schema["choices"])
            case "tagged-union":
                return self._tagged_models(schema["discriminator"], schema["choices"])
            case "model":
                return ValuePlan(model=self._class_plan(schema))
        return _scalars(schema)

    def _referred_values(self, reference: str) -> ValuePlan:
        """Returns the plan for a named schema.

        The name is set aside meanwhile. A model inside itself is thus left to pydantic, and no
        input can make the builder nest without end.
        """
        require(reference in self._definitions)
        schema = self._definitions.pop(reference)
        plan = self.values(schema)
        self._definitions[reference] = schema
        return plan

    def _text_or_list(self, choices: list[Schema]) -> ValuePlan:
        """Returns the plan for a union of a string and a list, which no value fits twice.

        Other untagged unions are left to pydantic, which has to weigh their choices.
        """
        require([type(each) is dict and each["type"] for each in choices] == ["str", "list"])
        plan, lists = map(self.values, choices)
        plan.items, plan.least_items = lists.items, lists.least_items
        return plan

    def _tagged_models(self, tag: object, choices: dict[object, Schema]) -> ValuePlan:
        if not isinstance(tag, str):
            raise Unproven
        plan = ValuePlan(tag=tag)
        for text, constant in _constants([*choices]).items():
            if model := self.values(choices[constant]).model:
                plan.models_by_tag[text] = model
        return plan

    def _class_plan(self, model: Schema) -> ClassPlan:
        config, members = model.get("config", {}), _allowed(model["schema"])
        require(members["type"] == "model-fields" and _is_ordinary(model["cls"]))
        require(config.keys() <= _ALLOWED_CONFIG and config.get("validate_by_alias", True))
        attributes = [self._attribute(*each) for each in members["fields"].items()]
        # pydantic would fill two fields from one member, if its key were a spelling of both.
        spellings = [text for each in attributes for text in {each.name, each.key}]
        require(len(spellings) == len(set(spellings)))
        return ClassPlan(model["cls"], attributes, config.get("extra_fields_behavior") == "allow")

    def _attribute(self, name: str, member: Schema) -> AttributePlan:
        key, schema = _allowed(member).get("validation_alias", name), member["schema"]
        require(type(key) is str)
        default = NO_DEFAULT
        if schema["type"] == "default":
            with suppress(Unproven):
                given, schema = _allowed(schema).get("default", NO_DEFAULT), schema["schema"]
                if type(given) in _IMMUTABLE or _is_text_enum(given):
                    default = given
        return AttributePlan(name, key, self.values(schema), default)


def _scalars(schema: Schema) -> ValuePlan:
    match schema["type"]:
        case "any":
            return ValuePlan(takes_anything=True)
        case "bool":
            return ValuePlan(takes_booleans=True)
        case "int":
            least, most = schema.get("ge", _INTEGERS[0]), schema.get("le", _INTEGERS[-1])
            require(all(type(bound) is int and bound in _INTEGERS for bound in (least, most)))
            return ValuePlan(integers=range(least, most + 1))
        case "str":
            require(schema.get("pattern", _POINTER_PATTERN) == _POINTER_PATTERN)
            is_pointer, least = "pattern" in schema, schema.get("min_length")
            require(least != 0)  # Even that constraint makes pydantic refuse a lone surrogate.
            return ValuePlan(takes_text=True, is_pointer=is_pointer, least_characters=least or 0)
        case "literal":
            return ValuePlan(constants=_constants(schema["expected"]))
    raise Unproven


def _constants(expected: list[object]) -> dict[str, object]:
    """Maps each string to the one of a literal's values that pydantic gives for it.

    pydantic finds an enum's member by its hash, which need not be that of its string.
    """
    require(all(type(each) is str or _is_text_enum(each) for each in expected))
    constants = {str.__str__(each): each for each in expected if isinstance(each, str)}
    require(len(constants) == len(expected))
    return {text: each for text, each in constants.items() if text in {each}}


def _is_text_enum(value: object) -> bool:
    return isinstance(value, Enum) and isinstance(value, str)


def _is_ordinary(model_class: type) -> bool:
    """Tells whether an instance is just `BaseModel`'s slots, and is made and freed without code."""
    inherited = ("__new__", "__dict__", *SLOTS)
    return (
        issubclass(model_class, BaseModel)
        and all(ismemberdescriptor(getattr(model_class, name)) for name in SLOTS)
        and not (isabstract(model_class) or hasattr(model_class, "__del__"))
        and all(getattr_static(model_class, n) is getattr_static(BaseModel, n) for n in inherited)
    )
