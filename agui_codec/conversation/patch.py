"""RFC 6902 JSON Patch: in place, atomic, and at a cost that follows the patch, not the document."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.limits import MAX_DEPTH

# Each `copy` of the root doubles the document, so a short patch could otherwise fill memory.
MAX_COPIED_VALUES = 1_000_000

_INDEX = re.compile("0|[1-9][0-9]{0,17}")


class PatchError(Exception):
    def __init__(self, problem: str, operation: int = 0) -> None:
        self.problem = problem
        self.operation = operation


def apply_patch(document: Any, operations: Iterable[Mapping[str, Any]]) -> Any:
    """The patched document, sharing nothing with the patch. On `PatchError` it is as before."""
    patcher = _Patcher(document)
    for index, operation in enumerate(operations):
        try:
            patcher.apply(operation)
        except PatchError as error:
            patcher.undo()
            problem = f"{operation['op']} at {quote(operation['path'])}: {error.problem}"
            raise PatchError(problem, index) from None
    return patcher.holder[""]


class _Patcher:
    def __init__(self, document: Any) -> None:
        # With a holder above it, the root is a member like any other.
        self.holder = {"": document}
        self._undo_steps: list[Callable[[], object]] = []
        self._copies_left = MAX_COPIED_VALUES

    def apply(self, operation: Mapping[str, Any]) -> None:
        op, path = operation["op"], _keys(operation["path"])
        levels = MAX_DEPTH - len(path)
        if op == "test":
            if not _equal(self._get(path), operation["value"]):
                raise PatchError("the value differs")
        elif op == "remove":
            self._remove(path)
        elif op == "move":
            self._move(_keys(operation["from"]), path)
        elif op == "copy":
            self._add(path, self._copy(self._get(_keys(operation["from"])), levels, cost=1))
        elif op == "add":
            self._add(path, self._copy(operation["value"], levels, cost=0))
        else:
            parent = self._get(path[:-1])
            self._set(
                parent, _existing(parent, path[-1]), self._copy(operation["value"], levels, 0)
            )

    def undo(self) -> None:
        while self._undo_steps:
            self._undo_steps.pop()()

    def _get(self, path: list[str]) -> Any:
        value = self.holder
        for key in path:
            value = value[_existing(value, key)]
        return value

    def _set(self, parent: Any, key: str | int, value: Any) -> None:
        self._undo_steps.append(partial(parent.__setitem__, key, parent[key]))
        parent[key] = value

    def _add(self, path: list[str], value: Any) -> None:
        parent, key = self._get(path[:-1]), path[-1]
        if isinstance(parent, list):
            index = len(parent) if key == "-" else _index(key, len(parent) + 1)
            parent.insert(index, value)
            self._undo_steps.append(partial(parent.pop, index))
        elif not isinstance(parent, dict):
            raise PatchError("its parent is neither an object nor an array")
        elif key in parent:
            self._set(parent, key, value)
        else:
            parent[key] = value
            self._undo_steps.append(partial(parent.pop, key))

    def _remove(self, path: list[str]) -> None:
        parent = self._get(path[:-1])
        key = _existing(parent, path[-1])
        if parent is self.holder:
            self._set(parent, key, None)
        else:
            restore = parent.insert if isinstance(parent, list) else parent.__setitem__
            self._undo_steps.append(partial(restore, key, parent.pop(key)))

    def _move(self, source: list[str], path: list[str]) -> None:
        value = self._get(source)
        if source != path:
            if path[: len(source)] == source:
                raise PatchError("a value cannot move into itself")
            self._remove(source)
            self._add(path, value)

    def _copy(self, value: Any, levels: int, cost: int) -> Any:
        self._copies_left -= cost
        if self._copies_left < 0:
            raise PatchError(f"the patch copies more than {MAX_COPIED_VALUES} values")
        if not isinstance(value, dict | list):
            return value
        if levels <= 0:
            raise PatchError(f"the result is nested deeper than {MAX_DEPTH} levels")
        if isinstance(value, list):
            return [self._copy(item, levels - 1, cost) for item in value]
        return {key: self._copy(member, levels - 1, cost) for key, member in value.items()}


def _keys(pointer: str) -> list[str]:
    return [key.replace("~1", "/").replace("~0", "~") for key in pointer.split("/")]


def _existing(container: Any, key: str) -> Any:
    if isinstance(container, list):
        return _index(key, len(container))
    if not isinstance(container, dict) or key not in container:
        raise PatchError(f"there is no member {quote(key)}")
    return key


def _index(key: str, limit: int) -> int:
    if not _INDEX.fullmatch(key) or int(key) >= limit:
        raise PatchError(f"there is no index {quote(key)}")
    return int(key)


def _equal(left: Any, right: Any) -> bool:
    """As JSON: 1 equals 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key]) for key in right)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
