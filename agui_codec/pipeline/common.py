"""What the stages share."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

# An event or a part of one, before it is known to be well formed.
Members: TypeAlias = dict[str, Any]
Path: TypeAlias = tuple[str | int, ...]

# warn(kind, path, what happened)
Warn: TypeAlias = Callable[[str, Path, str], None]

TAG = "subagentRunId"


class Violation(Exception):
    """A broken rule. The pipeline adds which event broke it."""

    def __init__(self, problem: str, *path: str | int) -> None:
        self.problem = problem
        self.path: Path = path


class Item(NamedTuple):
    """Something that is opened, streamed in deltas, and closed."""

    noun: str
    id_key: str
    start: str
    delta: str
    end: str


def _item(noun: str, id_key: str, prefix: str, delta: str) -> Item:
    return Item(noun, id_key, f"{prefix}_START", f"{prefix}_{delta}", f"{prefix}_END")


TEXT = _item("text message", "messageId", "TEXT_MESSAGE", "CONTENT")
TOOL_CALL = _item("tool call", "toolCallId", "TOOL_CALL", "ARGS")
REASONING = _item("reasoning message", "messageId", "REASONING_MESSAGE", "CONTENT")

STREAMED = (TEXT, TOOL_CALL, REASONING)
BY_DELTA_TYPE = {item.delta: item for item in STREAMED}


def without(members: Members, *keys: str) -> Members:
    return {key: value for key, value in members.items() if key not in keys}


def only(members: Members, *keys: str) -> Members:
    return {key: members[key] for key in keys if key in members}


def copied(value: Any) -> Any:
    """`copy.deepcopy` for JSON, at a fraction of the cost."""
    if isinstance(value, dict):
        return {key: copied(member) for key, member in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value
