"""Copies of JSON values, whole or in part."""

from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")

_DEEPEST_COPY = 400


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
    members = dict(value)
    for key, member in members.items():
        if isinstance(member, (dict, list)):
            members[key] = copied_within(member, levels - 1)
    return members
