"""What a client sends: an input whose history a model accepts."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, without
from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.conversation.history import results_by_call
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import PROTOCOL_VERSION

_STOPPED = "The run was stopped before this tool call had a result."


def outgoing_input(value: Any, on_warning: OnWarning) -> RunAgentInput:
    """As a client sends it. A `protocolVersion` of None declares none, for an older server."""
    run_input = checked_input(value, on_warning)
    run_input["messages"] = messages_to_send(run_input["messages"], (), True, on_warning)
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


def error_result(call: JsonObject) -> JsonObject:
    identity = {"id": str(uuid4()), "role": "tool", "toolCallId": call["id"]}
    return {**identity, "content": _STOPPED, "error": _STOPPED}


def messages_to_send(
    messages: list[Any], left_out: Iterable[JsonObject], keeps_strays: bool, on_warning: OnWarning
) -> list[Any]:
    """Models want one result for a call, right behind it, so each call is followed by its latest.

    Results are paired before any call is left out, or they would pass to a call with the same id.
    """
    results = results_by_call(messages)
    places = {id(message): place for place, message in enumerate(messages)}
    paired = {id(result) for of_call in results.values() for result in of_call}
    left_out_ids = set(map(id, left_out))
    sent: list[Any] = []
    strays: list[Any] = []
    outdated: list[Any] = []
    for message in messages:
        if message["role"] == "tool":
            if id(message) not in paired:
                (sent if keeps_strays else strays).append(message)
        elif message["role"] != "activity":
            latest = []
            for call in message.get("toolCalls", ()):
                of_call = results.get(id(call), [])
                if id(call) in left_out_ids:
                    strays += of_call
                else:
                    outdated += of_call[:-1]
                    latest += of_call[-1:]
            if (trimmed := _trimmed(message, left_out_ids)) is not None:
                sent += [trimmed, *sorted(latest, key=lambda result: places[id(result)])]
    _warn_of(strays, "unknown-target", "results without a call are not sent", on_warning)
    _warn_of(outdated, "repeated-result", "a call's earlier results are not sent", on_warning)
    return sent


def _warn_of(results: list[Any], kind: str, problem: str, on_warning: OnWarning) -> None:
    if results:
        note = f"{problem}, such as that for {quote(results[0]['toolCallId'])}"
        on_warning(StreamWarning(kind, "/messages", f"the run input: {note}"))


def _trimmed(message: JsonObject, left_out: set[int]) -> JsonObject | None:
    calls = message.get("toolCalls", ())
    kept = [call for call in calls if id(call) not in left_out]
    if len(kept) == len(calls):
        return message
    if kept:
        return {**message, "toolCalls": kept}
    return without(message, "toolCalls") if message.get("content") else None
