"""Reads pydantic's core schemas by an allow-list, for the plans that write and build its models."""

from collections.abc import Mapping
from typing import Any

Schema = Mapping[str, Any]

# This is the schema of a list's items, or of a dict's keys or values, where none is given.
ANY: Schema = {"type": "any"}


class Unproven(Exception):
    """A schema has something that may make pydantic's result differ from the native engine's."""


def require(condition: object) -> None:
    """Raises `Unproven` unless the condition holds."""
    if not condition:
        raise Unproven


class AllowList:
    """The schema types that a planner understands, each with the keys that it may have.

    Keys are separated by spaces. A schema of any listed type may also have the keys in `anywhere`,
    and those in `if_empty` as long as their values are false.
    """

    def __init__(self, keys_by_type: Mapping[str, str], anywhere: str, if_empty: str) -> None:
        self._keys_by_type = {
            schema_type: {"type", "ref", "metadata", *anywhere.split(), *keys.split()}
            for schema_type, keys in keys_by_type.items()
        }
        self._if_empty = set(if_empty.split())

    def check(self, schema: Schema) -> Schema:
        """Returns the schema, or raises `Unproven` if its type or one of its keys is not listed."""
        keys = {key for key, value in schema.items() if value or key not in self._if_empty}
        require(keys <= self._keys_by_type.get(schema["type"], set()))
        return schema
