"""Makes the input of a run: a history that a model accepts, and the answers to interrupts.

Model providers refuse a history in which a call lacks a result, a result lacks a call, or the two
are apart. A stopped run or a new question easily leaves a thread in such a state, so every request
is repaired. `repair` holds the rules, for a session and for `repair_messages`. It sees only what an
application saves, its tools and what it adds, so a thread that was saved and restored makes the
same request as the live one.

A request that resumes or answers *continues* the last turn. The agent may still be at work on that
turn's calls, so they are sent as they are. Any other complete call without a result is *closed*,
with a result that says only what is known. A call that was cut off is left out, and so is a result
without a call. Of several results, the latest is sent, right behind its call. No call that a model
should see is lost, and each kind of repair gives a warning.

The repairs work on a `History` of their own, and leave the thread as it is. Only the new messages
join it, with the results that close a turn, once the agent has begun to answer.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from agui_codec._base.objects import copied, new_id
from agui_codec._base.reporting import OnWarning, StreamWarning, handler_or_log, pointer, quote
from agui_codec.conversation.history import (
    ANSWER_PREFIX,
    CUT_OFF,
    NO_RESULT_PREFIX,
    Call,
    Entry,
    History,
    calls_of,
)
from agui_codec.conversation.thread import NOT_RESUMED, ThreadState, has_user_message, no_result
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.events import Interrupt, Message, ResumeEntry, RunAgentInput
from agui_codec.pipeline.enforcement import Violation, check_for
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import INTERRUPT, PROTOCOL_VERSION
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

_CONFIRM_CHANGES = "confirm_changes"
# This maps the kind of each repair's warning to what the warning says.
_REPAIRS = {
    "closed-call": "calls without a result are given one that says so",
    "unanswered-call": "a message's further `confirm_changes` calls are not sent",
    "incomplete-call": "calls whose arguments were cut off are not sent",
    "repeated-result": "a call's earlier results are not sent",
    "misplaced-result": "results are moved behind their calls",
    "unknown-target": "results without a call are not sent",
}

# `datetime.fromisoformat` reads few of ISO 8601's forms on Python 3.10.
_INSTANT = re.compile(
    r"(?P<year>\d{4})-?(?:(?P<month>\d\d)-?(?P<day>\d\d)|W(?P<week>\d\d)-?(?P<weekday>\d)?)"
    r"(?:[T ](?P<hours>\d\d)(?::?(?P<minutes>\d\d)(?::?(?P<seconds>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?:Z|(?P<sign>[+-])(?P<zone_hours>\d\d)(?::?(?P<zone_minutes>\d\d))?(?::?\d\d)?)?)?",
    re.ASCII | re.IGNORECASE,
)


class Request:
    """The input of a run, and the messages that join the thread once the agent answers."""

    def __init__(self, input: RunAgentInput, added: list[Message]) -> None:
        self.input, self.added = input, added


def make_request(
    thread: ThreadState, content: object, fields: dict[str, object], on_warning: OnWarning
) -> Request:
    """Makes a thread's next request, and leaves the thread as it is.

    `content` is that of a new user message, a message, a list of messages, or None. `fields` has
    the rest of the input, and is changed in place.
    """
    history = thread.messages()
    given = _as_messages(content)
    if given is not None:
        new = _checked_messages(given, history, on_warning)
    else:
        new = [] if content is None else [{"id": new_id(), "role": "user", "content": ""}]
    repairs: dict[str, str] = {}
    tools = tool_names(fields["tools"])
    sent, added = repair(history, new, tools, thread.interrupts or None, repairs)
    messages: list[Any] = sent
    has_content = given is None and content is not None
    if has_content:
        messages[-1] = {**new[0], "content": content}
    fields["messages"], fields["protocolVersion"] = messages, PROTOCOL_VERSION
    run_input = checked_input(fields, on_warning)
    if has_content:
        added[-1] = run_input["messages"][-1]
    thread.check_answered(tools, new)
    _warn_of(repairs, on_warning)
    return Request(run_input, added)


def repair_messages(run_input: object, on_warning: OnWarning | None = None) -> list[Message]:
    """Returns a copy of an input's messages, repaired as a session would before sending them.

    Other clients send a thread as it is, and after a stopped run a strict model refuses it. In the
    result, each call has its latest result right behind it, or one which says that there was none.
    Activities, calls that were cut off, and results without a call are left out. The last are kept
    if there is no user or assistant message, as for an agent that stores its own history.

    If the input continues its last turn, that turn's complete calls stay without results, since the
    agent has yet to finish them. It does so if it has `resume`, if a call of that turn to one of
    its `tools` has a result, or if it has no tools and ends with a result.

    Args:
        run_input: The run's input, as a dict or an official model. It is not changed.
        on_warning: Receives one `StreamWarning` for each kind of repair. By default, they are
            logged.

    Raises:
        ProtocolError: The input is malformed.
    """
    on_warning = handler_or_log(on_warning)
    checked = checked_input(run_input, on_warning)
    messages, tools = checked["messages"], tool_names(checked.get("tools", ()))
    # Without tools, nothing tells the application's result from the agent's.
    may_answer = not tools and [message["role"] for message in messages[-1:]] == ["tool"]
    repairs: dict[str, str] = {}
    is_continued = bool(checked.get("resume")) or may_answer
    messages, _ = repair(messages, [], tools, [] if is_continued else None, repairs)
    _warn_of(repairs, on_warning)
    return messages


def tool_names(tools: Any) -> set[str]:
    """Returns the names of tools that are dicts or models, and that may not have been checked."""
    names = set()
    for tool in tools:
        is_mapping = type(tool) is dict or isinstance(tool, Mapping)
        name = tool.get("name") if is_mapping else getattr(tool, "name", None)
        if isinstance(name, str):
            names.add(name)
    return names


def outgoing_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """Checks an input that a transport was given, and puts each result behind its call.

    Unlike `repair`, it keeps every call, and results without a call, since only the caller knows
    what the agent holds. A `protocolVersion` of None declares no version, for an older server.
    """
    run_input = checked_input(value, on_warning)
    repairs: dict[str, str] = {}
    messages: list[Message] = [each for each in run_input["messages"] if each["role"] != "activity"]
    if _has_tool_use(messages):
        messages = _in_order(History(messages), set(), True, repairs)
    run_input["messages"] = messages
    _warn_of(repairs, on_warning)
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


def repair(
    old: list[Message],
    new: list[Message],
    tools: Container[str],
    interrupts: list[Interrupt] | None,
    repairs: dict[str, str],
) -> tuple[list[Message], list[Message]]:
    """Returns the messages of a request, and those of them that join the thread.

    `tools` has the names of the application's tools, and `interrupts` are the known ones that the
    request resumes, or None if it is no resume. `repairs` receives the id of a call for each kind
    of repair. No message is changed.
    """
    messages = old + new
    if not _has_tool_use(messages):
        return [each for each in messages if each["role"] != "activity"], list(new)
    history = History(old)
    surplus = set() if _CONFIRM_CHANGES in tools else _surplus_calls(history)
    added = _add_new(history, new, tools, surplus, repairs)
    asked = {history.newest_call(each.get("toolCallId", "")) for each in interrupts or ()}
    # A snapshot that renames the user's message puts it behind the calls that it led to.
    continued = {call.place[0] for call in asked if call is not None}
    if interrupts is not None or _is_answering(history, new, tools):
        continued.add(history.turn)
    left_out = set()
    for call in history.calls:
        is_cut = _is_cut_off(call, call in asked)
        if is_cut or (call in surplus and not call.results and call not in asked):
            left_out.add(id(call.tool_call))
            repairs.setdefault("incomplete-call" if is_cut else "unanswered-call", call.place[1])
        elif not call.results:
            is_open = call.place[0] in continued and history.is_awaited(call)
            if not is_open or call.has_mark(NOT_RESUMED):
                _close(history, call, tools, repairs)
    # Results with no turn around them are for an agent that keeps the calls itself.
    keeps_strays = not _has_turns(old)
    return _in_order(history, left_out, keeps_strays, repairs), added


def _has_tool_use(messages: list[Message]) -> bool:
    for message in messages:  # noqa: SIM110 - Compiled, a generator is slow.
        if message["role"] == "tool" or "toolCalls" in message:
            return True
    return False


def _has_turns(messages: list[Message]) -> bool:
    return any(message["role"] in ("user", "assistant") for message in messages)


def _add_new(
    history: History,
    new: list[Message],
    tools: Container[str],
    surplus: set[Call],
    repairs: dict[str, str],
) -> list[Message]:
    """Adds a request's new messages to `history`, and returns all that will join the thread.

    Answers to waiting calls come first. If a user message follows, the calls that still wait are
    closed before it. In that order, the thread will pair results and calls as `history` did.
    """
    added, rest = [], []
    for message in new:
        call = history.call_for_result(message["toolCallId"]) if message["role"] == "tool" else None
        if call is None or call.results:
            rest.append(message)
        else:
            added.append(history.add_result(message, call).message)
    for call in history.calls if has_user_message(rest) else ():
        is_next = not call.results and call is history.call_for_result(call.tool_call["id"])
        if is_next and call.looks_complete() and call not in surplus:
            added.append(_close(history, call, tools, repairs))
    for message in rest:
        history.add(message)
    return added + rest


def _is_answering(history: History, new: list[Message], tools: Container[str]) -> bool:
    """Tells whether the application has given a result in the last turn."""
    new_ids = {message["id"] for message in new}
    for call in history.last_calls():
        for result_id in call.results:
            is_ours = call.name() in tools or result_id.startswith(ANSWER_PREFIX)
            if result_id in new_ids or (is_ours and not result_id.startswith(NO_RESULT_PREFIX)):
                return True
    return False


def _is_cut_off(call: Call, is_asked_about: bool) -> bool:
    """Tells whether a call is left out because its arguments are unfinished."""
    if call.results:
        # A call with a result is sent, unless its arguments are both marked and visibly unfinished.
        return call.has_mark(CUT_OFF) and call.is_unclosed()
    # If the agent asks about a call, any fault in its arguments is the model's own.
    return call.has_mark(CUT_OFF) or (call.is_unclosed() and not is_asked_about)


def _surplus_calls(history: History) -> set[Call]:
    """Returns each message's `confirm_changes` calls but the first.

    Agent Framework adds one to each approval, and never gives it a result. Its server then fails on
    any history that has two in one message, and hides them from the model in any case.
    """
    surplus, parents = set(), set()
    for call in history.calls:
        if call.tool_call["function"]["name"] == _CONFIRM_CHANGES:
            if call.parent in parents:
                surplus.add(call)
            parents.add(call.parent)
    return surplus


def _close(history: History, call: Call, tools: Container[str], repairs: dict[str, str]) -> Message:
    """Gives a call a result which says that it had none, and returns that result."""
    repairs.setdefault("closed-call", call.tool_call["id"])
    return history.add_result(no_result(history, call, tools), call).message


def _in_order(
    history: History, left_out: set[int], keeps_strays: bool, repairs: dict[str, str]
) -> list[Message]:
    """Returns the messages without activities, and with the latest result behind each call.

    `left_out` has the `id()` of each call to drop. `keeps_strays` keeps results without a call.
    """
    latest = set()
    for call in history.calls:
        if call.results and id(call.tool_call) not in left_out:
            latest.add(call.latest_result())
            if len(call.results) > 1:
                repairs.setdefault("repeated-result", call.tool_call["id"])
    # This holds each message that is sent, with the results that follow it.
    blocks: dict[Entry, list[Message]] = {}
    entries = history.in_order()
    for entry in entries:
        message = entry.message
        if message["role"] == "tool" and entry.holder is None and not keeps_strays:
            repairs.setdefault("unknown-target", message["toolCallId"])
        elif message["role"] != "activity" and entry.holder is None:
            blocks[entry] = _without_calls(message, left_out) if left_out else [message]
    for entry in entries:
        if entry.holder is not None and entry in latest:
            blocks[entry.holder].append(entry.message)
            if entry.block != entry.holder.block:
                repairs.setdefault("misplaced-result", str(entry.message.get("toolCallId")))
    return [message for block in blocks.values() for message in block]


def _without_calls(message: Message, left_out: set[int]) -> list[Message]:
    """Returns the message without the calls that have these `id()`s, if anything is left of it."""
    kept = [call for call in calls_of(message) if id(call) not in left_out]
    if message["role"] != "assistant" or len(kept) == len(calls_of(message)):
        return [message]
    trimmed = message.copy()
    if kept:
        trimmed["toolCalls"] = kept
    else:
        del trimmed["toolCalls"]
    return [trimmed] if kept or message.get("content") else []


def _warn_of(repairs: dict[str, str], on_warning: OnWarning) -> None:
    for kind, call_id in repairs.items():
        note = f"the run input: {_REPAIRS[kind]}, such as for the call {quote(call_id)}"
        on_warning(StreamWarning(kind, "/messages", note))


def not_sent(
    newer: list[Message], older: list[Message], sent: list[Message], streamed_ids: Container[str]
) -> list[Message]:
    """Returns the messages that a run added, for `run.new_messages`.

    Those are the `newer` ones, without any that only bring back a message that the request sent. A
    snapshot may bring one back under its own id, or put an equal message with a new id in its
    place.
    """
    held_keys = set(map(_key_of, older + newer))
    gone = Counter(map(_key_of, sent)) - Counter(map(_key_of, older))
    lost = Counter([_substance_of(each) for each in sent if _key_of(each) not in held_keys])
    found = []
    for message in newer:
        if gone and gone[_key_of(message)]:
            gone[_key_of(message)] -= 1
        elif lost and message["id"] not in streamed_ids and lost[_substance_of(message)]:
            lost[_substance_of(message)] -= 1
        else:
            found.append(message)
    return found


def _key_of(message: Message) -> tuple[str, str]:
    return message["id"], message["role"]


def _substance_of(message: Message) -> tuple[object, ...]:
    """Returns what stays the same when an agent stores a message in a form of its own."""
    content = message.get("content")
    if isinstance(content, list):
        content = "".join([part["text"] for part in content if part["type"] == "text"])
    calls = tuple([Call(call).signature() for call in calls_of(message)])
    return message["role"], str(content or ""), message.get("toolCallId"), calls


def _as_messages(content: object) -> Sequence[object] | None:
    """Returns the messages that `content` is, or None if it is the content of one."""
    if content is None or isinstance(content, str):
        return None
    if isinstance(content, Mapping) or is_model(content):
        return [content]
    if isinstance(content, Sequence):
        for item in content:
            # No content part has a role.
            if "role" in item if isinstance(item, Mapping) else hasattr(item, "role"):
                return content
    return None


def _checked_messages(
    given: Sequence[object], history: list[Message], on_warning: OnWarning
) -> list[Message]:
    """Copies the application's new messages, and gives an id to any that has none."""
    named = [{"id": new_id(), **each} if isinstance(each, Mapping) else each for each in given]
    new = checked_input({"threadId": "", "runId": "", "messages": named}, on_warning)["messages"]
    taken = {message["id"] for message in history}
    for place, message in enumerate(new):
        if message["id"] in taken:
            problem = f"the thread already has a message with the id {quote(message['id'])}"
            raise ProtocolError(problem, path=f"/messages/{place}/id")
        taken.add(message["id"])
    return new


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
    """Returns one `resume` entry for each interrupt, or raises `ProtocolError`.

    If `cancel` is a mapping, its values are the payloads of the cancelled entries.
    """
    pending = {interrupt["id"]: interrupt for interrupt in interrupts}
    for interrupt_id in (*answers, *cancel, *metadata):
        if interrupt_id not in pending:
            raise _refusal(interrupt_id, "is not pending")
    payloads = cancel if isinstance(cancel, Mapping) else dict.fromkeys(cancel)
    return [
        {**_resume_entry(interrupt, answers, payloads), "metadata": metadata.get(interrupt_id)}
        for interrupt_id, interrupt in pending.items()
    ]


def _resume_entry(
    interrupt: Interrupt, answers: Mapping[str, object], cancel: Mapping[str, object]
) -> ResumeEntry:
    interrupt_id = interrupt["id"]
    if interrupt_id in cancel:
        if interrupt_id in answers:
            raise _refusal(interrupt_id, "is both answered and cancelled")
        payload = cancel[interrupt_id]
        entry: ResumeEntry = {"interruptId": interrupt_id, "status": "cancelled"}
        return entry if payload is None else {**entry, "payload": payload}
    if interrupt_id not in answers:
        raise _refusal(interrupt_id, "is pending; resume() must answer or cancel it")
    if _has_expired(interrupt):
        raise _refusal(interrupt_id, "has expired, and can only be cancelled")
    return {"interruptId": interrupt_id, "status": "resolved", "payload": answers[interrupt_id]}


def _refusal(interrupt_id: str, problem: str) -> ProtocolError:
    return ProtocolError(f"the interrupt {quote(str(interrupt_id))} {problem}", path="/resume")


def _has_expired(interrupt: Interrupt) -> bool:
    """Tells whether `expiresAt` has passed. An unreadable time never does. No zone means UTC."""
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
