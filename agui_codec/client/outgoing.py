"""What a client sends: an input whose history a model accepts."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, without
from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.conversation.history import with_results_behind_calls
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import PROTOCOL_VERSION

_STOPPED = "The run was stopped before this tool call had a result."


def outgoing_input(value: Any, on_warning: OnWarning) -> RunAgentInput:
    """As a client sends it. A `protocolVersion` of None declares none, for an older server."""
    run_input = checked_input(value, on_warning)
    messages = [each for each in run_input["messages"] if each["role"] != "activity"]
    run_input["messages"] = with_results_behind_calls(messages)
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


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


def without_stray_results(messages: list[Any], on_warning: OnWarning) -> list[Any]:
    """Models refuse a result that is not right behind its call. The others have been put there."""
    kept, strays, call_ids = [], [], set[str]()
    for message in messages:
        if message["role"] != "tool":
            call_ids = {call["id"] for call in message.get("toolCalls", ())}
        elif message["toolCallId"] not in call_ids:
            strays.append(message["toolCallId"])
            continue
        kept.append(message)
    if strays:
        note = f"results without a call are not sent, such as that for {quote(strays[0])}"
        on_warning(StreamWarning("unknown-target", "/messages", f"the run input: {note}"))
    return kept


def _trimmed(message: JsonObject, left_out: set[int]) -> JsonObject | None:
    calls = message.get("toolCalls", ())
    kept = [call for call in calls if id(call) not in left_out]
    if len(kept) == len(calls):
        return message
    if kept:
        return {**message, "toolCalls": kept}
    return without(message, "toolCalls") if message.get("content") else None
