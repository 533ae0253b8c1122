"""Enforcement, the stage that holds a value to the protocol table.

Unknown material is stripped with a warning. A known field with a malformed value is fatal.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

from agui_codec._base.hints import Json, JsonObject, Path
from agui_codec._base.limits import MAX_DESCRIBED_ITEMS, MAX_SAFE_INTEGER
from agui_codec._base.reporting import MAX_WARNINGS_PER_EVENT, quote
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import Basic, Choice, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.outline import Outline, outline_of
from agui_codec.schema.protocol import EVENT
from agui_codec.wire.values import as_dict

# A stage warns through this, with the warning's kind, its path, and a note on what happened.
Warn: TypeAlias = Callable[[str, Path, str], None]
# A check raises `Violation`, or returns.
Check: TypeAlias = Callable[[object], None]

UNKNOWN_FIELD = "stripped, since the field is unknown"

_OPTIONAL_NULL = (
    "expected the optional field to be omitted, got null; "
    "the middleware agui_codec.omit_nulls reads such a null as absent"
)
_BAD_ESCAPE = re.compile("~(?![01])")
_JSON_NAMES = {dict: "an object", list: "an array", bool: "a boolean", type(None): "null"}


class Violation(Exception):
    """A stage raises this for a broken rule. The pipeline adds which event broke it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path: Path = path


def describe(value: object) -> str:
    """Names a peer's value for an error message, in a few safe words."""
    if isinstance(value, str):
        return quote(value)
    if type(value) is float or (type(value) is int and value.bit_length() < 128):
        return repr(value)
    return _JSON_NAMES.get(type(value), f"a value of type {type(value).__name__}")


def expected(what: str, value: object, *path: str) -> Violation:
    return Violation(f"expected {what}, got {describe(value)}", *path)


def enforce(value: object, kind: Kind, warn: Warn) -> JsonObject | None:
    """Returns the value itself if it is clean, a stripped copy, or None if nothing is left."""
    check = check_for(kind)
    if not isinstance(value, dict):
        raise expected("an object", value)
    try:
        check(value)
    except Violation:
        # What is stripped is not judged, so the verdict waits for the copy.
        kept = _strip_and_report(as_dict(value, kind), kind, warn)
        if kept is not None and not is_clean(kept, kind):
            check(kept)
        return kept
    return value


def check_size(event: JsonObject) -> None:
    """Refuses an event with too many parts. It runs before any stage, and so bounds them all."""
    if _items_in(event, outline_of(event, EVENT)) > MAX_DESCRIBED_ITEMS:
        raise Violation(f"expected at most {MAX_DESCRIBED_ITEMS} keys and elements")


def _items_in(members: Json, outline: Outline) -> int:
    if not isinstance(members, dict):
        return 0
    count = len(members)
    for key, inner in outline.objects:
        if key in members:
            count += _items_in(members[key], inner)
    for key, inner in outline.lists:
        if isinstance(items := members.get(key), list):
            count += len(items)
            for item in items:
                if count > MAX_DESCRIBED_ITEMS:
                    break
                count += _items_in(item, inner)
    return count


# Checking, which changes nothing


@cache
def check_for(kind: Kind) -> Check:
    """Returns the check of one kind of the protocol table."""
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
    def check(value: object) -> None:
        if not isinstance(value, accepted):
            raise expected(what, value)

    return check


def _integer_from(lowest: int, what: str) -> Check:
    def check(value: object) -> None:
        is_in_range = (type(value) is int or type(value) is float) and (
            lowest <= value <= MAX_SAFE_INTEGER
        )
        if not is_in_range or (type(value) is float and not value.is_integer()):
            raise expected(what, value)

    return check


def _pointer(value: object) -> None:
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
    def check(value: object) -> None:
        if value not in choice.values:
            raise expected(" or ".join(map(repr, choice.values)), value)

    return check


def _text_or(check_parts: Check) -> Check:
    def check(value: object) -> None:
        if isinstance(value, list):
            check_parts(value)
        elif not isinstance(value, str):
            raise expected("a string or an array", value)

    return check


def _list(kind: ListOf) -> Check:
    check_item = check_for(kind.item)

    def check(value: object) -> None:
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

    def check(value: object) -> None:
        if not isinstance(value, dict):
            raise expected("an object", value)
        for key, member in value.items():
            if type(member) is str and key in strings:
                continue  # Most members are these, and a call would double their cost.
            try:
                if member is None and key in checks and key not in required:
                    raise Violation(_OPTIONAL_NULL)
                checks.get(key, check_unknown)(member)
            except Violation as error:
                raise Violation(error.problem, key, *error.path) from None
        for name in required:
            if name not in value:
                raise Violation("expected this required field, but it is missing", name)

    return check


def _refuse_unknown(value: object) -> None:
    raise Violation("expected no such field")


def _union(union: Union) -> Check:
    checks = {tag: check_for(member) for tag, member in union.members.items()}

    def check(value: object) -> None:
        if not isinstance(value, dict):
            raise expected("an object", value)
        tag = value.get(union.tag)
        if not isinstance(tag, str) or tag not in checks:
            found = describe(tag) if union.tag in value else "nothing"
            raise Violation(f"expected a string that names its kind, got {found}", union.tag)
        checks[tag](value)

    return check


# Stripping


class _Unknown:
    """Stands for a value of an unknown kind. It takes with it each object that requires it."""

    def __init__(self, key: str | int, value: str) -> None:
        self._key, self._value = key, value

    def cause(self) -> str:
        return f"the {self._key} {quote(self._value)} is unknown"


def _strip_and_report(members: JsonObject, kind: Kind, warn: Warn) -> JsonObject | None:
    stripper = _Stripper()
    value: JsonObject | _Unknown = stripper.strip(members, kind, ())
    if isinstance(value, _Unknown):
        warn("unknown-event", (), f"dropped, since {value.cause()}")
        return None
    for loss in stripper.losses:
        warn(*loss)
    return value


class _Stripper:
    """Copies what the table describes. Open JSON is shared, and malformed values are kept."""

    def __init__(self) -> None:
        self.losses: list[tuple[str, Path, str]] = []

    def strip(self, value: Json, kind: Kind, path: Path) -> Any:
        """Returns a value of the same type, or an `_Unknown`."""
        if isinstance(kind, Choice):
            if len(kind.values) > 1 and isinstance(value, str) and value not in kind.values:
                return _Unknown(path[-1], value)
        elif isinstance(value, list) and isinstance(kind, (ListOf, TextOr)):
            return self._list(value, kind.parts if isinstance(kind, TextOr) else kind, path)
        elif isinstance(value, dict) and isinstance(kind, Record):
            return self._record(value, kind, path)
        elif isinstance(value, dict) and isinstance(kind, Union):
            return self._union(value, kind, path)
        return value

    def _union(self, members: JsonObject, union: Union, path: Path) -> JsonObject | _Unknown:
        tag = members.get(union.tag)
        if not isinstance(tag, str):
            return members
        if tag not in union.members:
            return _Unknown(union.tag, tag)
        return self._record(members, union.members[tag], path)

    def _list(self, items: list[Json], kind: ListOf, path: Path) -> list[Json]:
        kept = []
        for index, item in enumerate(items):
            count, where = len(self.losses), (*path, index)
            stripped = self.strip(item, kind.item, where)
            if isinstance(stripped, _Unknown):
                self._lose_member(count, where, stripped)
            else:
                kept.append(stripped)
        return kept

    def _record(self, members: JsonObject, record: Record, path: Path) -> JsonObject | _Unknown:
        if is_clean(members, record):
            return members
        kept = {}
        for key, member in members.items():
            field, count, where = record.fields.get(key), len(self.losses), (*path, key)
            if field is None and not record.is_open:
                if self._has_room():
                    self.losses.append(("unknown-field", where, UNKNOWN_FIELD))
                continue
            stripped = member if field is None else self.strip(member, field.kind, where)
            if not isinstance(stripped, _Unknown):
                kept[key] = stripped
            elif key in record.required:
                return stripped
            else:
                self._lose_member(count, where, stripped)
        return kept

    def _lose_member(self, count_before: int, path: Path, unknown: _Unknown) -> None:
        # What was stripped inside it is no longer worth a report.
        del self.losses[count_before:]
        if self._has_room():
            self.losses.append(("unknown-member", path, f"stripped, since {unknown.cause()}"))

    def _has_room(self) -> bool:
        # One more than is reported shows that there were more.
        return len(self.losses) <= MAX_WARNINGS_PER_EVENT
