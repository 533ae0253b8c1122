"""What the stages share."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from agui_codec._base.objects import Path

# warn(kind, path, what happened)
Warn: TypeAlias = Callable[[str, Path, str], None]

SUBAGENT_KEY = "subagentRunId"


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
