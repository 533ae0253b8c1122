"""Writes the JSON that the official encoder writes for a model, in less time than it takes.

Recent official models have pydantic call back into Python for each object, to leave out its absent
fields. Where a plan shows that nothing else happens, the members are gathered here instead, and
pydantic writes them as plain JSON.
"""

from types import FunctionType
from typing import TYPE_CHECKING, Any

from agui_codec.wire.models import MAX_MODEL_CLASSES, omits_absent_fields

if TYPE_CHECKING:
    from agui_codec.wire.model_plans import Accepted

# A float is left to the model's serializer, which may make None of it and then leave it out.
_PLAIN_CLASSES = frozenset({str, int, bool, dict, list})


class _Unplanned(Exception):
    """A model holds something that its plan does not cover."""


class _ModelDumper:
    """What is known about how the instances of one class are dumped."""

    def __init__(self, model_class: type) -> None:
        dump = getattr(model_class, "model_dump_json", None)
        # `functools.wraps` copies a function's `__module__`, but not its globals.
        is_stock = type(dump) is FunctionType and dump.__globals__["__name__"] == "pydantic.main"
        self.stock_dump = dump if is_stock else None
        self.serializer: Any = getattr(model_class, "__pydantic_serializer__", None)
        self.exclude_none = not omits_absent_fields(model_class)
        self.names: list[str] | None = None
        # Older models make no calls back, so pydantic is the quicker for them.
        if is_stock and not self.exclude_none:
            self._take_plan(model_class)

    def _take_plan(self, model_class: type) -> None:
        from pydantic_core import SchemaSerializer

        from agui_codec.wire.model_plans import plan_model  # Slow to import.

        if (plan := plan_model(model_class)) and plan.writes_extras:
            self.names, self.reserved_keys = [*plan.fields], plan.reserved_keys
            self.fields = [
                (name, *each, _plain_classes(each.accepted)) for name, each in plan.fields.items()
            ]
            self.any_json = SchemaSerializer({"type": "any"})

    def members(self, model: Any) -> dict[str, object]:
        """Returns a model as a dict that shares its open JSON, or raises `_Unplanned`."""
        values = model.__dict__
        if [*values] != self.names or model.__pydantic_serializer__ is not self.serializer:
            raise _Unplanned
        members = {}
        for name, key, accepted, omits_none, plain in self.fields:
            if (value := values[name]) is not None:
                members[key] = value if type(value) in plain else _held(accepted, value)
            elif not omits_none:
                members[key] = None
        if extras := model.__pydantic_extra__:
            if not self.reserved_keys.isdisjoint(extras):
                raise _Unplanned
            members |= extras
        return members


_dumpers: dict[type, _ModelDumper] = {}


def official_json(event: Any) -> str | None:
    """Returns the JSON text that the official encoder writes for an event.

    The result is None for what that encoder cannot write: anything without `model_dump_json`, such
    as a pydantic dataclass, or a model that holds a lone surrogate.
    """
    dumper = _dumpers.get(type(event)) or _new_dumper(type(event))
    try:
        is_stock = event.model_dump_json.__func__ is dumper.stock_dump
    except AttributeError:
        is_stock = False
    try:
        if not is_stock:
            dump = getattr(event, "model_dump_json", None)
            return dump(by_alias=True, exclude_none=dumper.exclude_none) if dump else None
        if dumper.names and (text := _planned_json(dumper, event)):
            return text
        # The stock method only passes its many options on. Skipping it pays for the steps above.
        to_json = event.__pydantic_serializer__.to_json
        written: bytes = to_json(event, by_alias=True, exclude_none=dumper.exclude_none)
        return written.decode()
    except ValueError as error:
        if "surrogates not allowed" in str(error):
            return None
        raise


def _planned_json(dumper: _ModelDumper, model: object) -> str | None:
    try:
        members = dumper.members(model)
    except _Unplanned:
        return None
    # The model's serializer takes these two steps too. The first merges keys such as 1 and "1".
    plain = dumper.any_json.to_python(members, mode="json", by_alias=True)
    return dumper.any_json.to_json(plain).decode()


def _held(accepted: "Accepted", value: object) -> object:
    for constant, text in accepted.constants:
        if value is constant:
            return text
    if type(value) in accepted.models:
        return (_dumpers.get(type(value)) or _new_dumper(type(value))).members(value)
    if type(value) is list and accepted.items is not None:
        return [_held(accepted.items, item) for item in value]
    if type(value) in _plain_classes(accepted):
        return value
    raise _Unplanned


def _plain_classes(accepted: "Accepted") -> frozenset[type]:
    return _PLAIN_CLASSES if object in accepted.plain else _PLAIN_CLASSES & accepted.plain


def _new_dumper(model_class: type) -> _ModelDumper:
    if len(_dumpers) >= MAX_MODEL_CLASSES:
        _dumpers.clear()
    dumper = _dumpers[model_class] = _ModelDumper(model_class)
    return dumper
