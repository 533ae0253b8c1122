"""The things that a run opens, streams and closes."""

from sys import intern
from typing import NamedTuple


class Item(NamedTuple):
    noun: str
    id_key: str
    # The types of its events. A reasoning span has no deltas and no chunks.
    start: str
    delta: str
    end: str
    chunk: str


def _item(noun: str, id_key: str, prefix: str, delta: str) -> Item:
    suffixes = "START", delta, "END", "CHUNK"
    return Item(noun, id_key, *(intern(f"{prefix}_{suffix}") for suffix in suffixes))


TEXT = _item("text message", "messageId", "TEXT_MESSAGE", "CONTENT")
TOOL_CALL = _item("tool call", "toolCallId", "TOOL_CALL", "ARGS")
REASONING = _item("reasoning message", "messageId", "REASONING_MESSAGE", "CONTENT")
SPAN = Item("reasoning span", "messageId", "REASONING_START", "", "REASONING_END", "")

STREAMED = (TEXT, TOOL_CALL, REASONING)
ITEMS = (*STREAMED, SPAN)
BY_DELTA_TYPE = {item.delta: item for item in STREAMED}
