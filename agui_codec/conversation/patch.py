"""RFC 6902 JSON Patch: in place, atomic, and at a cost that follows the patch, not the document.

Copying the state before each patch would make a long run quadratic. So operations change the
document itself, and each records how to undo it. If one fails, the steps are undone in reverse.

The jsonpatch package is not used, since it takes time in proportion to the document for a removal
or a failure, and its atomic mode needs Python 3.11. The tests compare the two.
"""

from collections.abc import Iterable
from typing import Any

from agui_codec._base import objects
from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.reporting import quote
from agui_codec.events import JsonPatchOperation

# A `copy` of the root doubles the document, so a short patch could fill memory. A budget, counted
# in values, bounds what the patches of a run may cost beyond their own size.
_BUDGET_OF_A_RUN = 1_000_000
# Each operation earns a little, so that a long run of small copies never runs out.
_EARNED_BY_AN_OPERATION = 64
# Text counts by its length, since the state is sent back with every run.
_CHARACTERS_IN_A_VALUE = 32
# Shifting list items is much cheaper than copying them.
_SHIFTS_IN_A_VALUE = 4096

# An undo step has this in place of a value where there was none.
_DELETE = object()
_MAX_KNOWN_PATHS = 64
_LONGEST_KNOWN_PATH = 100


class PatchError(Exception):
    """A patch could not be applied. `operation` is the index of the operation that failed."""

    def __init__(self, problem: str, operation: int) -> None:
        self.problem = problem
        self.operation = operation


class _OperationError(Exception):
    """One operation cannot be applied, for the reason in the argument."""


class Patcher:
    """Applies the patches of one thread, which share a budget for copying."""

    def __init__(self) -> None:
        self._budget = _BUDGET_OF_A_RUN
        # With a holder above it, the root is a member like any other.
        self._holder: JsonObject = {}
        self._known_paths: dict[str, list[str]] = {}
        # Each step has a container, a key, the old value, and whether that has to be inserted.
        self._undo_steps: list[tuple[Any, str | int, object, bool]] = []

    def refill_budget(self) -> None:
        """Gives a new run its full budget."""
        self._budget = _BUDGET_OF_A_RUN

    def apply(
        self,
        document: Json,
        operations: Iterable[JsonPatchOperation],
        levels: int,
        stays_object: bool,
    ) -> Any:
        """Patches a document in place, and returns it, or its replacement if the root changed.

        The result shares nothing with the patch, and is nested at most `levels` deep. With
        `stays_object`, it must be an object. If this raises `PatchError`, the document is as it
        was.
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

    def _apply_one(self, operation: JsonPatchOperation, index: int, levels: int) -> None:
        self._budget += _EARNED_BY_AN_OPERATION
        try:
            path = self._keys(operation["path"])
            self._carry_out(operation, path, levels + 1 - len(path))
        except _OperationError as error:
            self._undo()
            problem = f"{operation['op']} at {quote(operation['path'])}: {error}"
            raise PatchError(problem, index) from None

    def _carry_out(self, operation: JsonPatchOperation, path: list[str], levels: int) -> None:
        if operation["op"] == "replace":
            parent = self._get(path, len(path) - 1)
            key, value = _existing(parent, path[-1]), _copy(operation["value"], levels)
            self._undo_steps.append((parent, key, parent[key], False))
            parent[key] = value
        elif operation["op"] == "add":
            self._add(path, _copy(operation["value"], levels))
        elif operation["op"] == "remove":
            self._remove(path)
        elif operation["op"] == "move":
            self._move(self._keys(operation["from"]), path, levels)
        elif operation["op"] == "copy":
            source = self._keys(operation["from"])
            value = self._get(source, len(source))
            self._pay_to_visit(value, levels, True)
            self._add(path, objects.copied(value))
        elif not objects.are_equal(self._get(path, len(path)), operation["value"], MAX_DEPTH):
            raise _OperationError("the value differs")

    def _keys(self, pointer: str) -> list[str]:
        """Splits a JSON Pointer, with a cache, since an agent patches the same few paths often."""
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
        value: Any = self._holder
        for place in range(length):
            value = value[_existing(value, path[place])]
        return value

    def _add(self, path: list[str], value: Json) -> None:
        parent, key = self._get(path, len(path) - 1), path[-1]
        if isinstance(parent, list):
            index = len(parent) if key == "-" else _index(key, len(parent) + 1)
            self._pay((len(parent) - index) // _SHIFTS_IN_A_VALUE)
            parent.insert(index, value)
            self._undo_steps.append((parent, index, _DELETE, False))
        elif isinstance(parent, dict):
            self._undo_steps.append((parent, key, parent.get(key, _DELETE), False))
            parent[key] = value
        else:
            raise _OperationError("its parent is neither an object nor an array")

    def _remove(self, path: list[str]) -> None:
        parent = self._get(path, len(path) - 1)
        key = _existing(parent, path[-1])
        if parent is self._holder:
            self._add(path, None)
        else:
            is_list = isinstance(parent, list)
            self._pay((len(parent) - key) // _SHIFTS_IN_A_VALUE if isinstance(key, int) else 0)
            self._undo_steps.append((parent, key, parent.pop(key), is_list))

    def _move(self, source: list[str], path: list[str], levels: int) -> None:
        value = self._get(source, len(source))
        if source != path:
            if path[: len(source)] == source:
                raise _OperationError("a value cannot move into itself")
            if len(path) > len(source):
                self._pay_to_visit(value, levels, False)
            self._remove(source)
            self._add(path, value)

    def _pay_to_visit(self, value: Json, levels: int, counts_text: bool) -> None:
        """Charges for each value within `value`, and checks that it fits in `levels`."""
        if isinstance(value, (dict, list)):
            if levels <= 0:
                raise _too_deep()
            self._pay(len(value))
            for key in value if counts_text and isinstance(value, dict) else ():
                self._pay(len(key) // _CHARACTERS_IN_A_VALUE)
            for member in value.values() if isinstance(value, dict) else value:
                self._pay_to_visit(member, levels - 1, counts_text)
        elif counts_text and isinstance(value, str):
            self._pay(len(value) // _CHARACTERS_IN_A_VALUE)
        elif counts_text and isinstance(value, int):
            self._pay(value.bit_length() // (3 * _CHARACTERS_IN_A_VALUE))

    def _pay(self, cost: int) -> None:
        if cost > self._budget:
            raise _OperationError(f"the run's patches copy more than {_BUDGET_OF_A_RUN} values")
        self._budget -= cost


def _too_deep() -> _OperationError:
    return _OperationError(f"the result is nested too deeply for the limit of {MAX_DEPTH} levels")


def _copy(value: Json, levels: int) -> Json:
    """Copies a value from the patch. That is free, since the patch's own size bounds it."""
    try:
        copy: Json = objects.copied_within(value, max(levels, 0))
    except RecursionError:
        raise _too_deep() from None
    return copy


def _keys(pointer: str) -> list[str]:
    keys = pointer.split("/")
    return [key.replace("~1", "/").replace("~0", "~") for key in keys] if "~" in pointer else keys


def _existing(container: Json, key: str) -> str | int:
    """Returns the key or index of a member that must exist."""
    if isinstance(container, list):
        return _index(key, len(container))
    if not isinstance(container, dict) or key not in container:
        raise _OperationError(f"there is no member {quote(key)}")
    return key


def _index(key: str, limit: int) -> int:
    is_number = len(key) < 19 and key.isascii() and key.isdigit() and (key == "0" or key[0] != "0")
    if not is_number or int(key) >= limit:
        raise _OperationError(f"there is no index {quote(key)}")
    return int(key)
