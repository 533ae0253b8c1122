"""Computes the JSON Patch from one value to another, in about linear time."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import TypeAlias

from agui_codec._base.hints import Json, JsonObject
from agui_codec.conversation.content import json_copy
from agui_codec.events import JsonPatchOperation

# A linked list of pairs of indexes, from the last pair back to the first.
_Chain: TypeAlias = "tuple[tuple[int, int], _Chain] | None"


def state_patch(old: object, new: object) -> list[JsonPatchOperation]:
    """Returns the RFC 6902 operations that turn `old` into `new`, or none if both are equal JSON.

    Both are read as the encoders read them, and the patch shares nothing with either.
    """
    return json_diff(json_copy(old), json_copy(new))


def json_diff(old: object, new: Json) -> list[JsonPatchOperation]:
    """Does the same for plain JSON, without copying, so the operations hold parts of `new`."""
    differ = _Differ()
    differ.compare(old, new, "")
    return differ.operations


class _Differ:
    def __init__(self) -> None:
        self.operations: list[JsonPatchOperation] = []
        self._fingerprints_by_id: dict[int, object] = {}
        self._fingerprints_by_content: dict[Hashable, object] = {}

    def compare(self, old: object, new: Json, path: str) -> None:
        if type(old) is dict and type(new) is dict:
            self._compare_objects(old, new, path)
        elif type(old) is list and type(new) is list:
            self._compare_lists(old, new, path)
        elif old != new or (type(old) is bool) != (type(new) is bool):
            self._replace(path, new)

    def _replace(self, path: str, value: Json) -> None:
        self.operations.append({"op": "replace", "path": path, "value": value})

    def _compare_objects(self, old: JsonObject, new: JsonObject, path: str) -> None:
        if self._needs_forbidden_path(old, new, path):
            self._replace(path, new)
            return
        self.operations += [
            {"op": "remove", "path": _child_path(path, key)} for key in old if key not in new
        ]
        for key, value in new.items():
            if key not in old:
                self.operations.append(
                    {"op": "add", "path": _child_path(path, key), "value": value}
                )
            elif value is not old[key]:
                self.compare(old[key], value, _child_path(path, key))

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

    def _compare_lists(self, old: list[Json], new: list[Json], path: str) -> None:
        # Gaps are patched from the left, so every item before a gap already has its new index.
        for was, now in self._gaps(old, new):
            for old_index, index in zip(was, now, strict=False):
                self.compare(old[old_index], new[index], f"{path}/{index}")
            for index in reversed(range(now.stop, now.start + len(was))):
                self.operations.append({"op": "remove", "path": f"{path}/{index}"})
            for index in now[len(was) :]:
                self.operations.append(
                    {"op": "add", "path": f"{path}/{index}", "value": new[index]}
                )

    def _gaps(self, old: list[Json], new: list[Json]) -> Iterator[tuple[range, range]]:
        """Yields the ranges of the two lists that lie between the items that stay."""
        was, now = self._trimmed(old, new, range(len(old)), range(len(new)))
        anchors = []
        if was and now and len(was) + len(now) > 2:
            anchors = _anchors(self._unique_items(old, was), self._unique_items(new, now))
        old_start, new_start = was.start, now.start
        for old_stop, new_stop in [*anchors, (was.stop, now.stop)]:
            if old_start < old_stop or new_start < new_stop:
                gap = range(old_start, old_stop), range(new_start, new_stop)
                yield self._trimmed(old, new, *gap) if anchors else gap
            old_start, new_start = old_stop + 1, new_stop + 1

    def _trimmed(
        self, old: list[Json], new: list[Json], was: range, now: range
    ) -> tuple[range, range]:
        """Returns the two ranges without their common prefix and suffix."""
        shorter, head, tail = min(len(was), len(now)), 0, 0
        while head < shorter and self._same(old[was[head]], new[now[head]]):
            head += 1
        while head + tail < shorter and self._same(old[was[~tail]], new[now[~tail]]):
            tail += 1
        return was[head : len(was) - tail], now[head : len(now) - tail]

    def _unique_items(self, items: list[Json], stretch: range) -> dict[Hashable, int]:
        """Maps the fingerprint of each item that occurs only once in `stretch` to its index."""
        fingerprints = [self._fingerprint(items[index]) for index in stretch]
        counts = Counter(fingerprints)
        return {
            fingerprint: index
            for fingerprint, index in zip(fingerprints, stretch, strict=True)
            if counts[fingerprint] == 1
        }

    def _same(self, old: Json, new: Json) -> bool:
        # Python takes True for 1. Equal text rules that out far sooner than fingerprints do.
        return bool(old == new) and (
            repr(old) == repr(new) or self._fingerprint(old) == self._fingerprint(new)
        )

    def _fingerprint(self, value: Json) -> Hashable:
        """Returns a key that is equal for equal JSON. Each container is walked only once."""
        if type(value) is str:
            return value
        if not isinstance(value, (dict, list)):
            # As text, True is not 1, and a peer cannot choose numbers whose hashes collide.
            return (repr(int(value) if type(value) is float and value.is_integer() else value),)
        fingerprint = self._fingerprints_by_id.get(id(value))
        if fingerprint is None:
            content: Hashable = (
                tuple(map(self._fingerprint, value))
                if isinstance(value, list)
                else frozenset(zip(value, map(self._fingerprint, value.values()), strict=True))
            )
            fingerprint = self._fingerprints_by_content.setdefault(content, object())
            self._fingerprints_by_id[id(value)] = fingerprint
        return fingerprint


def _child_path(path: str, key: str) -> str:
    return f"{path}/{key.replace('~', '~0').replace('/', '~1')}"


def _anchors(old: dict[Hashable, int], new: dict[Hashable, int]) -> list[tuple[int, int]]:
    """Returns the longest series of items that keep their order, as pairs of old and new index."""
    # This is patience sorting. For each length, it keeps the rising chain that ends lowest.
    ends: list[int] = []
    chains: list[_Chain] = [None]
    for fingerprint, index in new.items():
        if fingerprint in old:
            length = bisect_left(ends, old[fingerprint])
            ends[length : length + 1] = [old[fingerprint]]
            chains[length + 1 : length + 2] = [((old[fingerprint], index), chains[length])]
    anchors, link = [], chains[-1]
    while link:
        anchor, link = link
        anchors.append(anchor)
    return anchors[::-1]
