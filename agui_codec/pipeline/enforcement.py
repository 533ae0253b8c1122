"""Stage 3: unknown material is stripped, and a malformed known value is fatal."""

from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, Path
from agui_codec._base.warning import MAX_WARNINGS_PER_EVENT
from agui_codec.pipeline.validation import check_for
from agui_codec.pipeline.violation import Violation, Warn
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import Choice, Kind, ListOf, Record, TextOr, Union
from agui_codec.wire.values import as_dict


class _Unknown:
    """Stands for a value of an unknown kind. It takes with it each object that requires it."""

    def __init__(self, key: str | int, value: str) -> None:
        self._key, self._value = key, value

    def cause(self) -> str:
        return f"the {self._key} {quote(self._value)} is unknown"


def enforce(value: Any, kind: Kind, warn: Warn) -> JsonObject | None:
    """The value itself if it is clean, a stripped copy, or None if nothing of it is left."""
    check = check_for(kind)
    try:
        check(value)
    except Violation:
        if not isinstance(value, dict):
            raise
        # What is stripped is not judged, so the verdict waits for the copy.
        value = _strip_and_report(as_dict(value, kind), kind, warn)
        if value is not None and not is_clean(value, kind):
            check(value)
    clean: JsonObject | None = value
    return clean


def _strip_and_report(value: Any, kind: Kind, warn: Warn) -> Any:
    stripper = _Stripper()
    value = stripper.strip(value, kind, ())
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

    def strip(self, value: Any, kind: Kind, path: Path) -> Any:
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

    def _union(self, members: JsonObject, union: Union, path: Path) -> Any:
        tag = members.get(union.tag)
        if not isinstance(tag, str):
            return members
        if tag not in union.members:
            return _Unknown(union.tag, tag)
        return self._record(members, union.members[tag], path)

    def _list(self, items: list[Any], kind: ListOf, path: Path) -> list[Any]:
        kept = []
        for index, item in enumerate(items):
            count, where = len(self.losses), (*path, index)
            item = self.strip(item, kind.item, where)
            if isinstance(item, _Unknown):
                self._lose_member(count, where, item)
            else:
                kept.append(item)
        return kept

    def _record(self, members: JsonObject, record: Record, path: Path) -> Any:
        if is_clean(members, record):
            return members
        kept = {}
        for key, member in members.items():
            field, count, where = record.fields.get(key), len(self.losses), (*path, key)
            if field is not None:
                member = self.strip(member, field.kind, where)
            elif not record.is_open:
                if self._has_room():
                    note = "stripped, since the field is unknown"
                    self.losses.append(("unknown-field", where, note))
                continue
            if not isinstance(member, _Unknown):
                kept[key] = member
            elif key in record.required:
                return member
            else:
                self._lose_member(count, where, member)
        return kept

    def _lose_member(self, count_before: int, path: Path, unknown: _Unknown) -> None:
        # What was stripped inside it is no longer worth a report.
        del self.losses[count_before:]
        if self._has_room():
            self.losses.append(("unknown-member", path, f"stripped, since {unknown.cause()}"))

    def _has_room(self) -> bool:
        # One more than is reported shows that there were more.
        return len(self.losses) <= MAX_WARNINGS_PER_EVENT
