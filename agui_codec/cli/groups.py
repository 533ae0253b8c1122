"""Warnings that differ only in where they occur, as one with a count."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from agui_codec._base.warning import StreamWarning
from agui_codec.cli.source import Place

_MAX_GROUPS = 1000
_MAX_TYPES = 40
# The event that a message starts with: as the pipeline names it, or as the folding does.
_EVENT = re.compile(r"event \d+(?: \((.*?)\))?(?= at /|: )|([A-Z_]+)(?= at /|: )")
_POSITION = re.compile(r"(?<=/)\d+(?=[/:'])|(?<= byte )\d+")


@dataclass
class _Group:
    first: StreamWarning
    place: Place
    count: int = 0
    types: dict[str, None] = field(default_factory=dict)


class WarningGroups:
    def __init__(self) -> None:
        self.count = 0
        self._groups: dict[tuple[str, str], _Group] = {}

    def add(self, warning: StreamWarning, place: Place) -> None:
        self.count += 1
        event = _EVENT.match(warning.message)
        key = warning.kind, _POSITION.sub("", warning.message[event.end() if event else 0 :])
        if key not in self._groups and len(self._groups) < _MAX_GROUPS:
            self._groups[key] = _Group(warning, place)
        if group := self._groups.get(key):
            group.count += 1
            if event and event.lastindex and len(group.types) < _MAX_TYPES:
                group.types[event[event.lastindex]] = None

    def as_json(self) -> list[dict[str, object]]:
        return [
            group.first._asdict()
            | {"offset": group.place.offset, "count": group.count, "types": list(group.types)}
            for group in self._in_order()
        ]

    def as_lines(self) -> Iterator[str]:
        for group in self._in_order():
            others = ", ".join(list(group.types)[1:])
            also = f", also in {others}" if others else ""
            times = f" ({group.count:,} times{also})" if group.count > 1 else ""
            yield f"warning at {group.place.shown}: {group.first}{times}"
        if unlisted := self.count - sum(group.count for group in self._groups.values()):
            yield f"{unlisted:,} more warnings are not listed"

    def _in_order(self) -> list[_Group]:
        return sorted(self._groups.values(), key=lambda group: group.place.offset)
