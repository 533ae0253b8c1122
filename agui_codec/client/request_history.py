"""The messages of a request: a history that a model accepts."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from agui_codec._base.objects import JsonObject, without

_STOPPED = "The run was stopped before this tool call had a result."


def error_result(call: JsonObject) -> JsonObject:
    identity = {"id": str(uuid4()), "role": "tool", "toolCallId": call["id"]}
    return {**identity, "content": _STOPPED, "error": _STOPPED}


def without_calls(messages: list[Any], calls: Iterable[JsonObject]) -> list[Any]:
    """A message that held nothing else is left out with them."""
    left_out = set(map(id, calls))
    if not left_out:
        return messages
    trimmed = (_trimmed(message, left_out) for message in messages)
    return [message for message in trimmed if message is not None]


def _trimmed(message: JsonObject, left_out: set[int]) -> JsonObject | None:
    calls = message.get("toolCalls", ())
    kept = [call for call in calls if id(call) not in left_out]
    if len(kept) == len(calls):
        return message
    if kept:
        return {**message, "toolCalls": kept}
    return without(message, "toolCalls") if message.get("content") else None
