"""RFC 6902 JSON Patch: in place, atomic, and at a cost that follows the patch, not the document."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base import objects
from agui_codec._base.display import quote
from agui_codec.conversation import budget as budgets
from agui_codec.conversation.budget import Budget, OperationError

# In a step of undoing, instead of the value to put back.
_DELETE = object()
_MAX_KNOWN_PATHS = 64
_LONGEST_KNOWN_PATH = 100


class PatchError(Exception):
    def __init__(self, problem: str, operation: int) -> None:
        self.problem = problem
        self.operation = operation


class Patcher:
    """Applies the patches of one conversation, which share `budget`."""

    def __init__(self) -> None:
        self.budget = Budget()
        # With a holder above it, the root is a member like any other.
        self._holder: dict[str, Any] = {}
        self._known_paths: dict[str, list[str]] = {}
        # A container, a key, what was there, and whether that has to be inserted.
        self._undo_steps: list[tuple[Any, Any, Any, bool]] = []

    def apply(
        self, document: Any, operations: Iterable[Any], levels: int, stays_object: bool
    ) -> Any:
        """The patched document, which shares nothing with the patch and fits in `levels`.

        On `PatchError` it is as before.
        """
        self._holder[""] = document
        index = 0
        try:
            for index, operation in enumerate(operations):
                self._apply_one(operation, index, levels)
            if stays_object and not isinstance(self._holder[""], dict):
                self._undo()
                raise PatchError("its result is not an object", index)
            return self._holder[""]
        finally:
            self._holder[""] = None
            del self._undo_steps[:]

    def _apply_one(self, operation: Any, index: int, levels: int) -> None:
        self.budget.earn()
        try:
            path = self._keys(operation["path"])
            self._carry_out(operation["op"], operation, path, levels + 1 - len(path))
        except OperationError as error:
            self._undo()
            problem = f"{operation['op']} at {quote(operation['path'])}: {error}"
            raise PatchError(problem, index) from None

    def _carry_out(self, op: str, operation: Any, path: list[str], levels: int) -> None:
        if op == "replace":
            parent = self._get(path, len(path) - 1)
            self._set(parent, _existing(parent, path[-1]), _copy(operation["value"], levels))
        elif op == "add":
            self._add(path, _copy(operation["value"], levels))
        elif op == "remove":
            self._remove(path)
        elif op == "move":
            self._move(self._keys(operation["from"]), path, levels)
        elif op == "copy":
            source = self._keys(operation["from"])
            value = self._get(source, len(source))
            self.budget.pay_to_visit(value, levels, True)
            self._add(path, objects.copied(value))
        elif not _equal(self._get(path, len(path)), operation["value"]):
            raise OperationError("the value differs")

    def _keys(self, pointer: str) -> list[str]:
        """An agent patches the same few paths again and again."""
        keys = self._known_paths.get(pointer)
        if keys is None:
            keys = _keys(pointer)
            if len(self._known_paths) == _MAX_KNOWN_PATHS:
                self._known_paths.clear()
            if len(pointer) <= _LONGEST_KNOWN_PATH:
                self._known_paths[pointer] = keys
        return keys

    def _undo(self) -> None:
        for container, key, value, inserts in reversed(self._undo_steps):
            if value is _DELETE:
                del container[key]
            elif inserts:
                container.insert(key, value)
            else:
                container[key] = value

    def _get(self, path: list[str], length: int) -> Any:
        value = self._holder
        for place in range(length):
            value = value[_existing(value, path[place])]
        return value

    def _set(self, parent: Any, key: Any, value: Any) -> None:
        self._undo_steps.append((parent, key, parent[key], False))
        parent[key] = value

    def _add(self, path: list[str], value: Any) -> None:
        parent, key = self._get(path, len(path) - 1), path[-1]
        if isinstance(parent, list):
            index = len(parent) if key == "-" else _index(key, len(parent) + 1)
            self.budget.pay_to_shift(len(parent) - index)
            parent.insert(index, value)
            self._undo_steps.append((parent, index, _DELETE, False))
        elif isinstance(parent, dict):
            self._undo_steps.append((parent, key, parent.get(key, _DELETE), False))
            parent[key] = value
        else:
            raise OperationError("its parent is neither an object nor an array")

    def _remove(self, path: list[str]) -> None:
        parent = self._get(path, len(path) - 1)
        key = _existing(parent, path[-1])
        if parent is self._holder:
            self._set(parent, key, None)
        else:
            is_list = isinstance(parent, list)
            self.budget.pay_to_shift(len(parent) - key if is_list else 0)
            self._undo_steps.append((parent, key, parent.pop(key), is_list))

    def _move(self, source: list[str], path: list[str], levels: int) -> None:
        value = self._get(source, len(source))
        if source != path:
            if path[: len(source)] == source:
                raise OperationError("a value cannot move into itself")
            if len(path) > len(source):
                self.budget.pay_to_visit(value, levels, False)
            self._remove(source)
            self._add(path, value)


def _copy(value: Any, levels: int) -> Any:
    """Of a value in the patch, whose size has paid for it."""
    if isinstance(value, list):
        budgets.check_room(levels)
        return [_copy(item, levels - 1) for item in value]
    if isinstance(value, dict):
        budgets.check_room(levels)
        return {key: _copy(member, levels - 1) for key, member in value.items()}
    return value


def _keys(pointer: str) -> list[str]:
    keys = pointer.split("/")
    return [key.replace("~1", "/").replace("~0", "~") for key in keys] if "~" in pointer else keys


def _existing(container: Any, key: str) -> Any:
    if isinstance(container, list):
        return _index(key, len(container))
    if not isinstance(container, dict) or key not in container:
        raise OperationError(f"there is no member {quote(key)}")
    return key


def _index(key: str, limit: int) -> int:
    is_number = len(key) < 19 and key.isascii() and key.isdigit() and (key == "0" or key[0] != "0")
    if not is_number or int(key) >= limit:
        raise OperationError(f"there is no index {quote(key)}")
    return int(key)


def _equal(left: Any, right: Any) -> bool:
    """As JSON: 1 equals 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        same_keys = len(left) == len(right) and all(map(left.__contains__, right))
        return same_keys and all(map(_equal, map(left.__getitem__, right), right.values()))
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
