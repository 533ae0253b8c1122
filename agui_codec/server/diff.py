"""The JSON Patch from one value to another, in about linear time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any, cast

from agui_codec._base.objects import JsonObject
from agui_codec.conversation.content import json_copy
from agui_codec.events import JsonPatchOperation


def state_patch(old: object, new: object) -> list[JsonPatchOperation]:
    """The RFC 6902 operations that turn `old` into `new`; none if they are equal as JSON.

    Both are read as the encoders read them, and the patch shares nothing with either.
    """
    return cast("list[JsonPatchOperation]", plain_patch(json_copy(old), json_copy(new)))


def plain_patch(old: Any, new: Any) -> list[JsonObject]:
    """The same for plain JSON. The operations hold parts of `new`."""
    differ = _Differ()
    differ.compare(old, new, "")
    return differ.operations


class _Differ:
    def __init__(self) -> None:
        self.operations: list[JsonObject] = []
        self._marks_by_identity: dict[int, object] = {}
        self._marks_by_content: dict[Hashable, object] = {}

    def compare(self, old: Any, new: Any, path: str) -> None:
        if type(old) is dict and type(new) is dict:
            self._compare_objects(old, new, path)
        elif type(old) is list and type(new) is list:
            self._compare_lists(old, new, path)
        elif old != new or (type(old) is bool) != (type(new) is bool):
            self._replace(path, new)

    def _replace(self, path: str, value: Any) -> None:
        self.operations.append({"op": "replace", "path": path, "value": value})

    def _compare_objects(self, old: JsonObject, new: JsonObject, path: str) -> None:
        if self._needs_forbidden_path(old, new, path):
            self._replace(path, new)
            return
        self.operations += [
            {"op": "remove", "path": _below(path, key)} for key in old if key not in new
        ]
        for key, value in new.items():
            if key not in old:
                self.operations.append({"op": "add", "path": _below(path, key), "value": value})
            elif value is not old[key]:
                self.compare(old[key], value, _below(path, key))

    def _needs_forbidden_path(self, old: JsonObject, new: JsonObject, path: str) -> bool:
        """JavaScript clients refuse a patch whose path leads into a prototype."""
        keys = ("__proto__", "prototype") if path.endswith("/constructor") else ("__proto__",)
        for key in keys:
            if key in old and key in new:
                if not self._same(old[key], new[key]):
                    return True
            elif key in old or key in new:
                return True
        return False

    def _compare_lists(self, old: list[Any], new: list[Any], path: str) -> None:
        # Gaps are mended from the left, so all before a gap already has its new index.
        for was, now in self._gaps(old, new):
            for old_index, index in zip(was, now, strict=False):
                self.compare(old[old_index], new[index], f"{path}/{index}")
            for index in reversed(range(now.stop, now.start + len(was))):
                self.operations.append({"op": "remove", "path": f"{path}/{index}"})
            for index in now[len(was) :]:
                self.operations.append(
                    {"op": "add", "path": f"{path}/{index}", "value": new[index]}
                )

    def _gaps(self, old: list[Any], new: list[Any]) -> Iterator[tuple[range, range]]:
        """The stretches of the two lists that lie between the items that stay."""
        was, now = self._trimmed(old, new, range(len(old)), range(len(new)))
        anchors = []
        if was and now and len(was) + len(now) > 2:
            anchors = _anchors(self._places(old, was), self._places(new, now))
        old_start, new_start = was.start, now.start
        for old_stop, new_stop in [*anchors, (was.stop, now.stop)]:
            if old_start < old_stop or new_start < new_stop:
                gap = range(old_start, old_stop), range(new_start, new_stop)
                yield self._trimmed(old, new, *gap) if anchors else gap
            old_start, new_start = old_stop + 1, new_stop + 1

    def _trimmed(
        self, old: list[Any], new: list[Any], was: range, now: range
    ) -> tuple[range, range]:
        """Without what both begin and end with."""
        shorter, head, tail = min(len(was), len(now)), 0, 0
        while head < shorter and self._same(old[was[head]], new[now[head]]):
            head += 1
        while head + tail < shorter and self._same(old[was[~tail]], new[now[~tail]]):
            tail += 1
        return was[head : len(was) - tail], now[head : len(now) - tail]

    def _places(self, items: list[Any], stretch: range) -> dict[Hashable, int]:
        """The index of each item that occurs only once in the stretch, by its mark."""
        marks = [self._mark(items[index]) for index in stretch]
        counts = Counter(marks)
        return {
            mark: index for mark, index in zip(marks, stretch, strict=True) if counts[mark] == 1
        }

    def _same(self, old: Any, new: Any) -> bool:
        # Python takes True for 1. Equal text rules that out far sooner than marks do.
        return bool(old == new) and (repr(old) == repr(new) or self._mark(old) == self._mark(new))

    def _mark(self, value: Any) -> Hashable:
        """Equal for equal JSON, and quick to compare. Each container is walked only once."""
        if type(value) is str:
            return value
        if type(value) is not dict and type(value) is not list:
            # As text, True is not 1, and a peer cannot choose numbers whose hashes collide.
            return (repr(int(value) if type(value) is float and value.is_integer() else value),)
        mark = self._marks_by_identity.get(id(value))
        if mark is None:
            content: Hashable = (
                tuple(map(self._mark, value))
                if isinstance(value, list)
                else frozenset(zip(value, map(self._mark, value.values()), strict=True))
            )
            mark = self._marks_by_content.setdefault(content, object())
            self._marks_by_identity[id(value)] = mark
        return mark


def _below(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"


def _anchors(old: dict[Hashable, int], new: dict[Hashable, int]) -> list[tuple[int, int]]:
    """The most items that are on both sides and keep their order, as pairs of indexes."""
    # For each length, the rising chain that ends lowest: that end, and the chain as links.
    ends: list[int] = []
    chains: list[Any] = [None]
    for mark, index in new.items():
        if mark in old:
            length = bisect_left(ends, old[mark])
            ends[length : length + 1] = [old[mark]]
            chains[length + 1 : length + 2] = [((old[mark], index), chains[length])]
    anchors, link = [], chains[-1]
    while link:
        anchor, link = link
        anchors.append(anchor)
    return anchors[::-1]
