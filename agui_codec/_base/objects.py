"""JSON objects as dicts."""

from typing import Any, TypeAlias

# An event or a part of one, before it is known to be well formed.
JsonObject: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]


def without(members: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in members.items() if key not in keys}


def only(members: JsonObject, *keys: str) -> JsonObject:
    return {key: members[key] for key in keys if key in members}


def copied(value: Any) -> Any:
    """`copy.deepcopy` for JSON, at a fraction of the cost."""
    if isinstance(value, list):
        return [copied(item) for item in value]
    if not isinstance(value, dict):
        return value
    members = dict(value)
    for key, member in members.items():
        if isinstance(member, (dict, list)):
            members[key] = copied(member)
    return members
