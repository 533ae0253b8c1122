"""Makes the input of a run: a history that a model accepts, and the answers to interrupts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from agui_codec._base.objects import copied, new_id
from agui_codec._base.reporting import OnWarning, StreamWarning, pointer, quote
from agui_codec.conversation.history import calls_of, pair_results
from agui_codec.conversation.thread import ThreadState
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.events import Interrupt, Message, ResumeEntry, RunAgentInput, ToolCall, ToolMessage
from agui_codec.pipeline.enforcement import Violation, check_for
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import INTERRUPT, PROTOCOL_VERSION
from agui_codec.wire.values import as_dict

_STOPPED = "The run was stopped before this tool call had a result."

# `datetime.fromisoformat` reads few of ISO 8601's forms on Python 3.10.
_INSTANT = re.compile(
    r"(?P<year>\d{4})-?(?:(?P<month>\d\d)-?(?P<day>\d\d)|W(?P<week>\d\d)-?(?P<weekday>\d)?)"
    r"(?:[T ](?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:Z|(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)


class Request(NamedTuple):
    """The input of a run, and the messages that join the thread once the agent answers."""

    input: RunAgentInput
    added: Sequence[Message]


def make_request(
    thread: ThreadState, content: object, fields: Mapping[str, object], on_warning: OnWarning
) -> Request:
    """Makes a thread's next request, with a new user message unless `content` is None.

    `fields` has all of the input but its messages, with None for what is absent.
    The thread is not changed.
    """
    left_out = thread.reducer.incomplete_calls() + thread.stopped_calls(False)
    added: list[Message] = []
    if content is None:
        # The agent may yet stream these again, so they stay open in the thread.
        left_out += thread.stopped_calls(True)
    else:
        added += map(_error_result, thread.stopped_calls(True))
    history = thread.reducer.messages()
    # Results with no turn around them are for an agent that keeps the calls itself.
    keeps_strays = not any(message["role"] in ("user", "assistant") for message in history)
    messages: list[object] = [
        *_messages_to_send(history + added, left_out, keeps_strays, on_warning)
    ]
    if content is not None:
        messages.append({"id": new_id(), "role": "user", "content": content})
    unchecked = {key: value for key, value in fields.items() if value is not None}
    unchecked["messages"], unchecked["protocolVersion"] = messages, PROTOCOL_VERSION
    run_input = checked_input(unchecked, on_warning)
    if content is not None:
        added.append(run_input["messages"][-1])
    thread.check_answered({tool["name"] for tool in run_input["tools"]}, bool(added))
    return Request(run_input, added)


def outgoing_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """Checks an input that a transport was given, and puts each result behind its call.

    A `protocolVersion` of None declares no version, for an older server.
    """
    run_input = checked_input(value, on_warning)
    run_input["messages"] = _messages_to_send(run_input["messages"], (), True, on_warning)
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


def _error_result(call: ToolCall) -> ToolMessage:
    return {
        "id": new_id(),
        "role": "tool",
        "toolCallId": call["id"],
        "content": _STOPPED,
        "error": _STOPPED,
    }


def _messages_to_send(
    messages: list[Message], left_out: Iterable[ToolCall], keeps_strays: bool, on_warning: OnWarning
) -> list[Message]:
    """Puts each call's latest result right behind its message, as model providers demand.

    Activities are not sent. Nor are the calls in `left_out`, or their results.
    """
    left_out_ids = set(map(id, left_out))
    # Calls are left out only after pairing, or their results would pass to others with their ids.
    has_results = any(message["role"] == "tool" for message in messages)
    pairs = pair_results(messages) if has_results else {}
    behind = _latest_results(messages, pairs, left_out_ids, on_warning)
    sent: list[Message] = []
    strays = []
    for message in messages:
        if message["role"] == "tool":
            pair = pairs.get(id(message))
            if pair is None and keeps_strays:
                sent.append(message)
            elif pair is None or id(pair[1]) in left_out_ids:
                strays.append(message)
        elif message["role"] != "activity":
            sent += _without_calls(message, left_out_ids) if left_out_ids else (message,)
            if id(message) in behind:
                sent += behind[id(message)].values()
    _warn_of(strays, "unknown-target", "results without a call are not sent", on_warning)
    return sent


def _latest_results(
    messages: list[Message],
    pairs: Mapping[int, tuple[Message, ToolCall]],
    left_out_ids: Collection[int],
    on_warning: OnWarning,
) -> dict[int, dict[int, ToolMessage]]:
    """Returns the latest result of each call, by the `id()` of its message and then of the call."""
    latest: dict[int, dict[int, ToolMessage]] = {}
    outdated = []
    for message in messages:
        if message["role"] == "tool" and id(message) in pairs:
            parent, call = pairs[id(message)]
            if id(call) not in left_out_ids:
                results = latest.setdefault(id(parent), {})
                if id(call) in results:
                    outdated.append(results.pop(id(call)))
                results[id(call)] = message
    _warn_of(outdated, "repeated-result", "a call's earlier results are not sent", on_warning)
    return latest


def _without_calls(message: Message, left_out_ids: Collection[int]) -> list[Message]:
    """Returns the message without these calls, or nothing if it held nothing else."""
    kept = [call for call in calls_of(message) if id(call) not in left_out_ids]
    if message["role"] != "assistant" or len(kept) == len(calls_of(message)):
        return [message]
    trimmed = message.copy()
    if kept:
        trimmed["toolCalls"] = kept
    else:
        del trimmed["toolCalls"]
    return [trimmed] if kept or message.get("content") else []


def _warn_of(results: list[ToolMessage], kind: str, problem: str, on_warning: OnWarning) -> None:
    if results:
        note = f"{problem}, such as that for {quote(results[0]['toolCallId'])}"
        on_warning(StreamWarning(kind, "/messages", f"the run input: {note}"))


def checked_interrupt(given: object) -> Interrupt:
    """Returns a copy of an interrupt that the application saved, or raises `ConfigError`."""
    plain = as_dict(given, INTERRUPT)
    try:
        check_for(INTERRUPT)(plain)
    except Violation as error:
        raise ConfigError(f"interrupts{pointer(error.path)}: {error.problem}") from None
    interrupt: Interrupt = copied(plain)
    return interrupt


def resume_entries(
    interrupts: Sequence[Interrupt],
    answers: Mapping[str, object],
    cancel: Collection[str],
    metadata: Mapping[str, Mapping[str, object]],
) -> list[Mapping[str, object]]:
    """Returns one `resume` entry for each interrupt, or raises `ProtocolError`."""
    pending = {interrupt["id"]: interrupt for interrupt in interrupts}
    for interrupt_id in (*answers, *cancel, *metadata):
        if interrupt_id not in pending:
            raise _refusal(interrupt_id, "is not pending")
    return [
        {**_resume_entry(interrupt, answers, cancel), "metadata": metadata.get(interrupt_id)}
        for interrupt_id, interrupt in pending.items()
    ]


def _resume_entry(
    interrupt: Interrupt, answers: Mapping[str, object], cancel: Collection[str]
) -> ResumeEntry:
    interrupt_id = interrupt["id"]
    if interrupt_id in cancel:
        if interrupt_id in answers:
            raise _refusal(interrupt_id, "is both answered and cancelled")
        return {"interruptId": interrupt_id, "status": "cancelled"}
    if interrupt_id not in answers:
        raise _refusal(interrupt_id, "is pending; resume() must answer or cancel it")
    if _has_expired(interrupt):
        raise _refusal(interrupt_id, "has expired, and can only be cancelled")
    return {"interruptId": interrupt_id, "status": "resolved", "payload": answers[interrupt_id]}


def _refusal(interrupt_id: str, problem: str) -> ProtocolError:
    return ProtocolError(f"the interrupt {quote(str(interrupt_id))} {problem}", path="/resume")


def _has_expired(interrupt: Interrupt) -> bool:
    """A time that cannot be read never passes, and one without a zone is in UTC."""
    found = _INSTANT.fullmatch(interrupt.get("expiresAt", ""))
    try:
        return found is not None and _instant(found) <= datetime.now(timezone.utc)
    except (ValueError, OverflowError):
        return False


def _instant(found: re.Match[str]) -> datetime:
    def number(name: str, default: str = "0") -> float:
        return float((found[name] or default).replace(",", "."))

    if found["week"]:
        day = datetime.fromisocalendar(
            int(found["year"]), int(found["week"]), int(number("weekday", "1"))
        )
    else:
        day = datetime(int(found["year"]), int(found["month"]), int(found["day"]))
    time = timedelta(hours=number("hours"), minutes=number("minutes"), seconds=number("seconds"))
    offset = timedelta(hours=number("zone_hours"), minutes=number("zone_minutes"))
    return day.replace(tzinfo=timezone(-offset if found["sign"] == "-" else offset)) + time
