"""How the encoders refuse a value."""

from collections.abc import Mapping

from agui_codec._base.display import pointer, quote
from agui_codec.errors import EncodeError
from agui_codec.schema.kinds import snake_case


class Unwritable(Exception):
    """Gathers its path on the way out, so that writing keeps no record of where it is."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path = path

    def within(self, *path: str | int) -> "Unwritable":
        self.path = (*path, *self.path)
        return self

    def as_error(self, whole: str = "the event") -> EncodeError:
        path = pointer(self.path)
        return EncodeError(f"cannot encode {path or whole}: {self.problem}", path=path)


def wrong_type(expected: str, value: object, *path: str) -> Unwritable:
    found = "None" if value is None else type(value).__name__
    return Unwritable(f"expected {expected}, got {found}", *path)


def no_json_form(type_name: str, *path: str | int) -> Unwritable:
    return Unwritable(f"a value of type {type_name} has no JSON form", *path)


def missing(*path: str) -> Unwritable:
    return Unwritable("this required field is missing", *path)


def unknown_field(*path: str) -> Unwritable:
    return Unwritable("protobuf has no such field here; `metadata` can carry extra data", *path)


def check_spelling(members: Mapping[str, object], key: str) -> None:
    """`key` is required and absent."""
    if snake_case(key) in members:
        found = quote(snake_case(key))
        raise Unwritable(
            f"found {found} in its place; AG-UI keys are camelCase, not snake_case", key
        )
