"""Copies and compares JSON values, and makes the ids that go into them."""

from collections.abc import Mapping
from os import urandom
from typing import Any, TypeVar

T = TypeVar("T")

_DEEPEST_COPY = 400
# `is_plain` refuses larger numbers: infinity, and integers that Python may refuse to print.
_LARGEST_PLAIN_NUMBER = 1e308
_ABSENT = object()
_VARIANT_DIGITS = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


def new_id() -> str:
    """Returns what `str(uuid.uuid4())` would, in a quarter of the time."""
    digits = urandom(16).hex()
    variant = _VARIANT_DIGITS[digits[16]]
    return f"{digits[:8]}-{digits[8:12]}-4{digits[13:16]}-{variant}{digits[17:20]}-{digits[20:]}"


def without(members: Mapping[str, T], *keys: str) -> dict[str, T]:
    return {key: value for key, value in members.items() if key not in keys}


def only(members: Mapping[str, T], *keys: str) -> dict[str, T]:
    return {key: members[key] for key in keys if key in members}


def copied(value: T) -> T:
    """Does for JSON what `copy.deepcopy` does, at a fraction of the cost."""
    copy: T = copied_within(value, _DEEPEST_COPY)
    return copy


def copied_within(value: Any, levels: int) -> Any:
    """Copies a value, or raises `RecursionError` if it is nested deeper than `levels`."""
    if not isinstance(value, (dict, list)):
        return value
    if not levels:
        # Compiled, nothing else would stop at a cycle.
        raise RecursionError("the value contains itself, or is nested far too deeply")
    if isinstance(value, list):
        return [copied_within(item, levels - 1) for item in value]
    members = _as_exact_dict(value).copy()
    for key, member in members.items():
        if isinstance(member, (dict, list)):
            members[key] = copied_within(member, levels - 1)
    return members


def is_plain(value: object, levels: int) -> bool:
    """Tells whether a value is JSON as it stands, within `levels` and with no subclass in it."""
    if type(value) is dict and levels:
        for key, member in _as_exact_dict(value).items():
            if type(key) is not str or not is_plain(member, levels - 1):
                return False
        return True
    if type(value) is list and levels:
        for item in value:  # noqa: SIM110 - Compiled, a generator is slow.
            if not is_plain(item, levels - 1):
                return False
        return True
    if type(value) is int or type(value) is float:
        return abs(value) < _LARGEST_PLAIN_NUMBER
    return type(value) is str or value is None or type(value) is bool


def are_equal(left: object, right: object, levels: int) -> bool:
    """Compares as JSON does: 1 equals 1.0, but not true. Values deeper than `levels` differ."""
    if isinstance(left, dict) and isinstance(right, dict):
        return len(left) == len(right) and has_members(left, right, levels)
    if isinstance(left, list) and isinstance(right, list):
        if not levels or len(left) != len(right):
            return False
        for index in range(len(left)):  # noqa: SIM110 - Compiled, a generator is slow.
            if not are_equal(left[index], right[index], levels - 1):
                return False
        return True
    return left is right or (type(left) is not bool and type(right) is not bool and left == right)


def has_members(whole: Mapping[str, object], part: Mapping[str, object], levels: int) -> bool:
    """Tells whether `whole` has every key of `part`, with an equal value."""
    if not levels:
        return False
    members = _as_exact_dict(whole)
    for key, member in _as_exact_dict(part).items():
        if not are_equal(members.get(key, _ABSENT), member, levels - 1):
            return False
    return True


def _as_exact_dict(members: Mapping[str, T]) -> dict[str, T]:
    """Returns the mapping as a `dict` itself, which compiled code reads with no method calls."""
    return members if type(members) is dict else dict(members)
