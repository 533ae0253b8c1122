"""The usual JSON for Python values that are not JSON themselves."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from agui_codec.codec.models import dump_model, is_model
from agui_codec.codec.unwritable import Unwritable


def simplify(value: object) -> object:
    """One step closer to JSON. What a container holds is left as it is."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str | int | float):
        return _without_subclass(value)
    if isinstance(value, Mapping):
        return dict(value.items())
    if isinstance(value, list | tuple | deque):
        return list(value)
    if isinstance(value, set | frozenset):
        return _in_stable_order(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return dump_model(value) if is_model(value) else _as_text(value)


def simplify_key(key: object) -> str:
    if isinstance(key, Enum):
        return simplify_key(key.value)
    if isinstance(key, str | int | UUID | date) and not isinstance(key, bool):
        return str(simplify(key))
    raise Unwritable(f"a key of type {type(key).__name__} has no JSON form")


def _without_subclass(value: str | int | float) -> object:
    if isinstance(value, str):
        return str.__str__(value)
    return int.__int__(value) if isinstance(value, int) else float.__float__(value)


def _in_stable_order(items: set[Any] | frozenset[Any]) -> list[Any]:
    try:
        return sorted(items)
    except (TypeError, ArithmeticError):
        return list(items)


def _as_text(value: object) -> str | None:
    if isinstance(value, datetime | time) and value.utcoffset() == timedelta(0):
        return value.isoformat().removesuffix("+00:00") + "Z"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else None
    if isinstance(value, UUID):
        return str(value)
    raise Unwritable(f"a value of type {type(value).__name__} has no JSON form")
