"""Checks a value against the protocol table, and changes nothing."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from agui_codec._base.display import quote
from agui_codec._base.limits import MAX_SAFE_INTEGER
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.kinds import Basic, Choice, Kind, ListOf, Record, TextOr, Union

# Raises Violation, or returns.
Check: TypeAlias = Callable[[Any], None]

_BAD_ESCAPE = re.compile("~(?![01])")
_JSON_NAMES = {dict: "an object", list: "an array", bool: "a boolean", type(None): "null"}


def describe(value: object) -> str:
    if isinstance(value, str):
        return quote(value)
    if type(value) is float or (type(value) is int and value.bit_length() < 128):
        return repr(value)
    return _JSON_NAMES.get(type(value), f"a value of type {type(value).__name__}")


def expected(what: str, value: object, *path: str) -> Violation:
    return Violation(f"expected {what}, got {describe(value)}", *path)


@cache
def check_for(kind: Kind) -> Check:
    if isinstance(kind, Basic):
        return _BASIC[kind]
    if isinstance(kind, Choice):
        return _choice(kind)
    if isinstance(kind, ListOf):
        return _list(kind)
    if isinstance(kind, TextOr):
        return _text_or(check_for(kind.parts))
    return _record(kind) if isinstance(kind, Record) else _union(kind)


def _instance_of(accepted: type, what: str) -> Check:
    def check(value: Any) -> None:
        if not isinstance(value, accepted):
            raise expected(what, value)

    return check


def _integer_from(lowest: int, what: str) -> Check:
    def check(value: Any) -> None:
        is_whole = type(value) is int or (type(value) is float and value.is_integer())
        if not (is_whole and lowest <= value <= MAX_SAFE_INTEGER):
            raise expected(what, value)

    return check


def _pointer(value: Any) -> None:
    if not isinstance(value, str) or value[:1] not in ("", "/") or _BAD_ESCAPE.search(value):
        raise expected("a JSON pointer", value)


_BASIC: dict[Basic, Check] = {
    Basic.STRING: _instance_of(str, "a string"),
    Basic.POINTER: _pointer,
    Basic.BOOLEAN: _instance_of(bool, "a boolean"),
    Basic.INTEGER: _integer_from(-MAX_SAFE_INTEGER, "an integer within ±(2^53 - 1)"),
    Basic.COUNT: _integer_from(0, "an integer from 0 to 2^53 - 1"),
    Basic.JSON: lambda value: None,
    Basic.OBJECT: _instance_of(dict, "an object"),
    Basic.OBJECT_IN_VALUE: _instance_of(dict, "an object"),
}


def _choice(choice: Choice) -> Check:
    def check(value: Any) -> None:
        if value not in choice.values:
            raise expected(" or ".join(map(repr, choice.values)), value)

    return check


def _text_or(check_parts: Check) -> Check:
    def check(value: Any) -> None:
        if isinstance(value, list):
            check_parts(value)
        elif not isinstance(value, str):
            raise expected("a string or an array", value)

    return check


def _list(kind: ListOf) -> Check:
    check_item = check_for(kind.item)

    def check(value: Any) -> None:
        if not isinstance(value, list):
            raise expected("an array", value)
        if kind.non_empty and not value:
            raise Violation("expected at least one element, got none")
        for index, item in enumerate(value):
            try:
                check_item(item)
            except Violation as error:
                raise Violation(error.problem, index, *error.path) from None

    return check


def _record(record: Record) -> Check:
    checks = {name: check_for(field.kind) for name, field in record.fields.items()}
    check_unknown = _BASIC[Basic.JSON] if record.is_open else _refuse_unknown
    required = record.required
    strings = {name for name, field in record.fields.items() if field.kind is Basic.STRING}

    def check(value: Any) -> None:
        if not isinstance(value, dict):
            raise expected("an object", value)
        for key, member in value.items():
            if type(member) is str and key in strings:
                continue  # Most members are these, and a call would double their cost.
            try:
                if member is None and key in checks and key not in required:
                    raise Violation("expected the optional field to be omitted, got null")
                checks.get(key, check_unknown)(member)
            except Violation as error:
                raise Violation(error.problem, key, *error.path) from None
        for name in required:
            if name not in value:
                raise Violation("expected this required field, but it is missing", name)

    return check


def _refuse_unknown(value: Any) -> None:
    raise Violation("expected no such field")


def _union(union: Union) -> Check:
    checks = {tag: check_for(member) for tag, member in union.members.items()}

    def check(value: Any) -> None:
        if not isinstance(value, dict):
            raise expected("an object", value)
        tag = value.get(union.tag)
        if not isinstance(tag, str) or tag not in checks:
            found = describe(tag) if union.tag in value else "nothing"
            raise Violation(f"expected a string that names its kind, got {found}", union.tag)
        checks[tag](value)

    return check
