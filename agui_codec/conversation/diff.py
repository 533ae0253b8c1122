"""Computes the JSON Patch from one value to another, in about linear time.

Objects are compared key by key. Two lists first lose their common prefix and suffix. Of the items
between, those that occur once in each list and keep their order become *anchors*, as in patience
diff, and only the gaps between anchors are patched. So inserting or removing an item costs one
operation, and not one for every item after it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from typing import Any, TypeAlias

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.objects import is_plain
from agui_codec.conversation.content import json_copy
from agui_codec.events import JsonPatchOperation

# This is a linked list of pairs of indexes, from the last pair back to the first.
_Chain: TypeAlias = "tuple[tuple[int, int], _Chain] | None"

_ABSENT = object()
_FEW = 32


def state_patch(old: object, new: object) -> list[JsonPatchOperation]:
    """Returns the JSON Patch (RFC 6902) that turns one state into another, for a `STATE_DELTA`.

    Both values are converted as the encoders convert them, and compared as JSON, so `1` equals
    `1.0` but not `True`. That takes about linear time, and adding or removing one item of a list is
    one operation. JavaScript clients refuse a path through `__proto__` or `constructor/prototype`,
    so a change there replaces the object around it.

    Args:
        old: The state that the client has.
        new: The state that it should have.

    Returns:
        The operations, which share nothing with either value. The list is empty if they are equal.

    Raises:
        EncodeError: A value cannot be written as JSON.
    """
    differ = _Differ(None)
    differ.compare(json_copy(old), json_copy(new), "")
    return differ.operations


def diff_if_plain(old: object, new: object, levels: int) -> list[JsonPatchOperation] | None:
    """Returns the patch from `old`, which is plain JSON, to `new`, without copying either.

    The operations therefore hold parts of `new`. Returns None unless `new` is plain JSON too,
    within `levels` of nesting. Only its changed parts need that check.
    """
    differ = _Differ(levels)
    try:
        differ.compare(old, new, "")
    except _NotPlain:
        return None
    return differ.operations


def is_longer_than(value: object, size: int) -> bool:
    """Tells whether plain JSON surely takes over `size` bytes, without reading more than those."""
    unread = [value]
    while unread and size >= 0:
        item = unread.pop()
        size -= 1 + len(item) if isinstance(item, (str, list, dict)) else 1
        if size >= 0 and isinstance(item, (list, dict)):
            unread += [*item, *item.values()] if isinstance(item, dict) else item
    return size < 0


class _NotPlain(Exception):
    """The new value holds something that has to be converted to JSON, or refused."""


class _Differ:
    def __init__(self, levels: int | None) -> None:
        """`levels` is the depth that the new value may have, or None if it needs no check."""
        self.operations: list[JsonPatchOperation] = []
        self._levels = levels
        self._fingerprints_by_id: dict[int, object] = {}
        self._fingerprints_by_content: dict[Hashable, object] = {}

    def compare(self, old: object, new: object, path: str) -> None:
        if type(old) is dict and type(new) is dict:
            self._compare_objects(old, new, path)
        elif type(old) is list and type(new) is list:
            self._compare_lists(old, new, path)
        elif not _same(old, new):
            self._replace(path, new)

    def _plain(self, value: Any, path: str) -> Any:
        """Returns the value that belongs at `path`, which is plain JSON if this does not raise."""
        if self._levels is not None and not is_plain(value, max(self._levels - path.count("/"), 0)):
            raise _NotPlain
        return value

    def _replace(self, path: str, value: object) -> None:
        self.operations.append({"op": "replace", "path": path, "value": self._plain(value, path)})

    def _compare_objects(self, old: JsonObject, new: JsonObject, path: str) -> None:
        if self._needs_forbidden_path(old, new, path):
            self._replace(path, new)
            return
        for key in old:
            if key not in new:
                self.operations.append({"op": "remove", "path": _child_path(path, key)})
        for key, value in new.items():
            if type(key) is not str:
                raise _NotPlain
            held = old.get(key, _ABSENT)
            if held is _ABSENT:
                place = _child_path(path, key)
                self.operations.append(
                    {"op": "add", "path": place, "value": self._plain(value, place)}
                )
            # Among a few members, trying a large one whole before entering it would walk it twice.
            elif held is not value and (len(new) <= _FEW or not _same(held, value)):
                self.compare(held, value, _child_path(path, key))

    def _needs_forbidden_path(self, old: JsonObject, new: JsonObject, path: str) -> bool:
        """Tells whether a change lies under a key that JavaScript clients refuse in a path."""
        keys = ("__proto__", "prototype") if path.endswith("/constructor") else ("__proto__",)
        for key in keys:
            if key in old and key in new:
                if not _same(old[key], new[key]):
                    return True
            elif key in old or key in new:
                return True
        return False

    def _compare_lists(self, old: list[Json], new: list[Json], path: str) -> None:
        # Gaps are patched from the left, so every item before a gap already has its new index.
        for was, now in self._gaps(old, new, path):
            for old_index, index in zip(was, now, strict=False):
                self.compare(old[old_index], new[index], f"{path}/{index}")
            for index in reversed(range(now.stop, now.start + len(was))):
                self.operations.append({"op": "remove", "path": f"{path}/{index}"})
            for index in now[len(was) :]:
                self.operations.append(
                    {"op": "add", "path": f"{path}/{index}", "value": new[index]}
                )

    def _gaps(self, old: list[Json], new: list[Json], path: str) -> list[tuple[range, range]]:
        """Returns the ranges of the two lists that lie between the items that stay."""
        was, now = _trimmed(old, new, range(len(old)), range(len(new)))
        self._plain(new[now.start : now.stop], path)
        anchors, gaps = [], []
        if was and now and len(was) + len(now) > 2:
            anchors = _anchors(self._unique_items(old, was), self._unique_items(new, now))
        old_start, new_start = was.start, now.start
        for old_stop, new_stop in [*anchors, (was.stop, now.stop)]:
            if old_start < old_stop or new_start < new_stop:
                gap = range(old_start, old_stop), range(new_start, new_stop)
                gaps.append(_trimmed(old, new, gap[0], gap[1]) if anchors else gap)
            old_start, new_start = old_stop + 1, new_stop + 1
        return gaps

    def _unique_items(self, items: list[Json], stretch: range) -> dict[Hashable, int]:
        """Maps the fingerprint of each item that occurs only once in `stretch` to its index."""
        fingerprints = [self._fingerprint(items[index]) for index in stretch]
        counts = Counter(fingerprints)
        return {
            fingerprint: index
            for fingerprint, index in zip(fingerprints, stretch, strict=True)
            if counts[fingerprint] == 1
        }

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


def _trimmed(old: list[Json], new: list[Json], was: range, now: range) -> tuple[range, range]:
    """Returns the two ranges without their common prefix and suffix."""
    old_start, old_stop, new_start, new_stop = was.start, was.stop, now.start, now.stop
    while old_start < old_stop and new_start < new_stop and _same(old[old_start], new[new_start]):
        old_start, new_start = old_start + 1, new_start + 1
    while old_start < old_stop and new_start < new_stop:
        if not _same(old[old_stop - 1], new[new_stop - 1]):
            break
        old_stop, new_stop = old_stop - 1, new_stop - 1
    return range(old_start, old_stop), range(new_start, new_stop)


def _same(old: object, new: object) -> bool:
    """Tells whether `new` is plain JSON that equals `old`, which is. 1 equals 1.0, but not true."""
    if old is new:
        return True
    if type(old) is dict:
        return type(new) is dict and _same_objects(old, new)
    if type(old) is list:
        return type(new) is list and _same_lists(old, new)
    if type(old) is str:
        return type(new) is str and old == new
    is_number = type(old) is int or type(old) is float
    return is_number and (type(new) is int or type(new) is float) and old == new


def _same_objects(old: JsonObject, new: JsonObject) -> bool:
    if len(old) != len(new):
        return False
    for key, member in old.items():
        other = new.get(key, _ABSENT)
        if member is not other and not _same(member, other):
            return False
    return True


def _same_lists(old: list[Json], new: list[Json]) -> bool:
    index = 0
    while index < len(old) and index < len(new) and _same(old[index], new[index]):
        index += 1
    return index == len(old) == len(new)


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
