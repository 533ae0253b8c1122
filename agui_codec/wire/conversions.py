"""The usual JSON forms of the standard library's types, spelt as pydantic spells them.

This module imports much, so it is loaded only when an event holds something that is not JSON.
"""

import dataclasses
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID


def simplify(value: object) -> object:
    """Returns a value one step closer to JSON, or `NotImplemented` if it has no JSON form.

    The members of a container are left as they are.
    """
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
    return _as_text(value)


def key_text(key: object) -> str | None:
    """Returns the text that stands for a dict key in JSON, or None if there is none."""
    if isinstance(key, Enum):
        return key_text(key.value)
    has_text = isinstance(key, str | int | UUID | date | timedelta | PurePath) or _is_url(key)
    return str(simplify(key)) if has_text and not isinstance(key, bool) else None


def _without_subclass(value: str | int | float) -> object:
    if isinstance(value, str):
        return str.__str__(value)
    return int.__int__(value) if isinstance(value, int) else float.__float__(value)


def _in_stable_order(items: Iterable[Any]) -> list[object]:
    """Sorts a set where its items allow that, so that it is written alike in every process."""
    try:
        return sorted(items)
    except (TypeError, ArithmeticError):
        return list(items)


def _as_text(value: object) -> object:
    if isinstance(value, datetime | time) and value.utcoffset() == timedelta(0):
        return value.isoformat().removesuffix("+00:00") + "Z"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return str(value) if value.is_finite() else None
    if isinstance(value, timedelta):
        return _iso_duration(value)
    if isinstance(value, UUID | PurePath) or _is_url(value):
        return str(value)
    return NotImplemented


def _is_url(value: object) -> bool:
    """Recognizes pydantic's URLs without importing it."""
    return any(
        each.__module__.startswith("pydantic") and each.__name__.endswith("Url")
        for each in type(value).__mro__
    )


def _iso_duration(duration: timedelta) -> str:
    """Spells a duration as pydantic does, with a year of 365 days and no months or weeks."""
    length = abs(duration)
    years, days = divmod(length.days, 365)
    hours, rest = divmod(length.seconds, 3600)
    minutes, seconds = divmod(rest, 60)
    exact_seconds = f"{seconds}.{length.microseconds:06}".rstrip("0").rstrip(".")
    day_part = _with_units(Y=years, D=days)
    time_part = _with_units(H=hours, M=minutes, S=exact_seconds) or ("" if day_part else "0S")
    return f"{'-' if duration.days < 0 else ''}P{day_part}T{time_part}".removesuffix("T")


def _with_units(**amounts: int | str) -> str:
    return "".join(f"{amount}{unit}" for unit, amount in amounts.items() if str(amount) != "0")
