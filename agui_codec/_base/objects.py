"""JSON objects as dicts."""

from typing import Any, TypeAlias

# An event or a part of one, before it is known to be well formed.
JsonObject: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]

_DEEPEST_COPY = 400


def without(members: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in members.items() if key not in keys}


def only(members: JsonObject, *keys: str) -> JsonObject:
    return {key: members[key] for key in keys if key in members}


def copied(value: Any) -> Any:
    """`copy.deepcopy` for JSON, at a fraction of the cost."""
    return copied_within(value, _DEEPEST_COPY)


def copied_within(value: Any, levels: int) -> Any:
    """`RecursionError` if it is nested deeper than `levels`."""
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
