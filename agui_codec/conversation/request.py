"""Makes the input of a run: a history that a model accepts, and the answers to interrupts.

`repair` holds the rules of a request, and sees nothing but what an application saves. So they hold
for any history, and a thread that was saved and restored makes the same request as the live one.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Mapping, Sequence
from datetime import datetime, timedelta, timezone

from agui_codec._base.objects import copied, new_id
from agui_codec._base.reporting import OnWarning, StreamWarning, pointer, quote
from agui_codec.conversation.history import (
    NO_RESULT,
    OWN_RESULT_PREFIX,
    Entry,
    History,
    calls_of,
    detached_call,
)
from agui_codec.conversation.thread import ThreadState, calls_to_resume, last_word_calls
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.events import Interrupt, Message, ResumeEntry, RunAgentInput, ToolCall, ToolMessage
from agui_codec.pipeline.enforcement import Violation, check_for
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import INTERRUPT, PROTOCOL_VERSION
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

_CLOSED = f"The run ended or was stopped {NO_RESULT}"
# The kind of each repair's warning, and what the warning says.
_REPAIRS = {
    "closed-call": "calls without a result are closed with an error",
    "unanswered-call": "calls without a result are not sent",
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


class Repaired:
    """A history that a model accepts, and what it took to make it."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        # The new messages, and the results that close calls ahead of them.
        self.added: list[Message] = []
        # By the kind of repair, the ids of the calls that needed it.
        self.repairs: dict[str, list[str]] = {}

    def note(self, kind: str, call_id: str) -> None:
        """Records one repair."""
        self.repairs.setdefault(kind, []).append(call_id)

    def warn(self, on_warning: OnWarning) -> None:
        """Gives one warning for each kind of repair."""
        for kind, call_ids in self.repairs.items():
            note = f"the run input: {_REPAIRS[kind]}, such as for the call {quote(call_ids[0])}"
            on_warning(StreamWarning(kind, "/messages", note))


def make_request(
    thread: ThreadState, content: object, fields: dict[str, object], on_warning: OnWarning
) -> Request:
    """Makes a thread's next request, and leaves the thread as it is.

    `content` is that of a new user message, a message, a list of messages, or None. `fields` has
    the rest of the input, and is used up.
    """
    history = thread.messages()
    given = _as_messages(content)
    if given is not None:
        new = _checked_messages(given, history, on_warning)
    else:
        new = [] if content is None else [{"id": new_id(), "role": "user", "content": ""}]
    repaired = repair(history, new, calls_to_resume(history, thread.interrupts))
    messages: list[object] = [*repaired.messages]
    has_content = given is None and content is not None
    if has_content:
        messages[-1] = {**new[0], "content": content}
    fields["messages"], fields["protocolVersion"] = messages, PROTOCOL_VERSION
    run_input = checked_input(fields, on_warning)
    if has_content:
        repaired.added[-1] = run_input["messages"][-1]
    thread.check_answered({tool["name"] for tool in run_input["tools"]}, new)
    repaired.warn(on_warning)
    return Request(run_input, repaired.added)


def outgoing_input(value: object, on_warning: OnWarning) -> RunAgentInput:
    """Checks an input that a transport was given, and puts each result behind its call.

    It leaves out no call, and no result that lacks one: only the caller knows what the agent holds.
    A `protocolVersion` of None declares no version, for an older server.
    """
    run_input = checked_input(value, on_warning)
    repaired = repair(run_input["messages"], [], None)
    repaired.warn(on_warning)
    run_input["messages"] = repaired.messages
    if not (isinstance(value, dict) and "protocolVersion" in value):
        run_input.setdefault("protocolVersion", PROTOCOL_VERSION)
    return run_input


def repair(old: list[Message], new: list[Message], resumed: list[ToolCall] | None) -> Repaired:
    """Joins a thread and new messages, so that each call has one result right behind its message.

    A call without a result is closed if a new user message cuts in on it, and is otherwise left
    out, unless it is in `resumed`. If `resumed` is None, only the results are put in order.
    Activities are never sent. No message that was given is changed.
    """
    repaired = Repaired()
    messages = old + new
    if not _has_tool_use(messages):
        repaired.messages = [each for each in messages if each["role"] != "activity"]
        repaired.added = list(new)
        return repaired
    history = History(old)
    if new:
        _add_new(history, old, new, repaired)
    # Results with no turn around them are for an agent that keeps the calls itself.
    keeps_strays = resumed is None or not _has_turns(old)
    left_out = set() if resumed is None else _calls_to_leave_out(history, resumed, repaired)
    entries = history.entries.in_order()
    behind = _latest_results(entries, left_out, repaired)
    for entry in entries:
        message = entry.message
        if message["role"] == "tool":
            if entry.call is None and keeps_strays:
                repaired.messages.append(message)
            elif entry.call is None:
                repaired.note("unknown-target", message["toolCallId"])
        elif message["role"] != "activity":
            repaired.messages += _without_calls(message, left_out) if left_out else (message,)
            repaired.messages += behind.get(entry, ())
    return repaired


def _has_tool_use(messages: list[Message]) -> bool:
    for message in messages:  # noqa: SIM110 - Compiled, a generator is slow.
        if message["role"] == "tool" or "toolCalls" in message:
            return True
    return False


def _has_turns(messages: list[Message]) -> bool:
    return any(message["role"] in ("user", "assistant") for message in messages)


def _add_new(history: History, old: list[Message], new: list[Message], repaired: Repaired) -> None:
    """Adds the answers among the new messages, then closes calls, and then adds the rest."""
    rest: list[Message] = []
    for message in new:
        if message["role"] == "tool" and history.waiting_calls(message["toolCallId"]):
            _add(history, message, repaired)
        else:
            rest.append(message)
    if any(message["role"] == "user" for message in rest):
        for call_id in last_word_calls(old):
            for call in list(history.waiting_calls(call_id)):
                if call.looks_complete():
                    wanted_id = f"{OWN_RESULT_PREFIX}{call.parent.message['id']}-{call_id}"
                    message_id = history.entries.unused_id(wanted_id)
                    _add(history, _closing_result(message_id, call_id), repaired)
                    repaired.note("closed-call", call_id)
    for message in rest:
        _add(history, message, repaired)


def _add(history: History, message: Message, repaired: Repaired) -> None:
    repaired.added.append(message)
    if message["role"] == "tool":
        history.add_result(message, history.call_for_result(message["toolCallId"]))
    else:
        history.append(message)


def _closing_result(message_id: str, call_id: str) -> ToolMessage:
    return {
        "id": message_id,
        "role": "tool",
        "toolCallId": call_id,
        "content": _CLOSED,
        "error": _CLOSED,
    }


def _calls_to_leave_out(history: History, resumed: list[ToolCall], repaired: Repaired) -> set[int]:
    """Returns the `id()` of each call that no model would accept."""
    left_out, resumed_ids = set(), set(map(id, resumed))
    for call_id, calls in history.calls.items():
        waiting = set(history.waiting_calls(call_id)) if resumed else set()
        for call in calls:
            if call.results:
                # A result vouches for the arguments, unless it only reports that they were cut.
                is_sent = not (call.is_marked() and call.is_unclosed())
            elif call in waiting and id(call.tool_call) in resumed_ids:
                # The agent asks about it, so any fault in its arguments is the model's own.
                is_sent = not call.is_marked() if len(waiting) == 1 else call.looks_complete()
            else:
                is_sent = False
            if not is_sent:
                left_out.add(id(call.tool_call))
                kind = "unanswered-call" if call.looks_complete() else "incomplete-call"
                repaired.note(kind, call_id)
    return left_out


def _latest_results(
    entries: list[Entry], left_out: set[int], repaired: Repaired
) -> dict[Entry, list[Message]]:
    """Returns the latest result of each call that is sent, by the entry of the call's message."""
    behind: dict[Entry, list[Message]] = {}
    parent = None
    for entry in entries:
        call = entry.call
        if call is None:
            if entry.message["role"] not in ("tool", "activity"):
                parent = entry
        elif left_out and id(call.tool_call) in left_out:
            continue
        elif entry is not call.latest_result():
            repaired.note("repeated-result", call.tool_call["id"])
        else:
            behind.setdefault(call.parent, []).append(entry.message)
            if call.parent is not parent:
                repaired.note("misplaced-result", call.tool_call["id"])
    return behind


def _without_calls(message: Message, left_out: set[int]) -> list[Message]:
    """Returns the message without these calls, or nothing if it held nothing else."""
    kept = [call for call in calls_of(message) if id(call) not in left_out]
    if message["role"] != "assistant" or len(kept) == len(calls_of(message)):
        return [message]
    trimmed = message.copy()
    if kept:
        trimmed["toolCalls"] = kept
    else:
        del trimmed["toolCalls"]
    return [trimmed] if kept or message.get("content") else []


def not_sent(
    newer: list[Message], older: list[Message], sent: list[Message], streamed_ids: Container[str]
) -> list[Message]:
    """Returns a run's newer messages, without those that only bring back one that it sent.

    A snapshot may bring one back under its own id, or put an equal message in its place.
    """
    sent_keys, held_keys = set(map(_key_of, sent)), set(map(_key_of, older + newer))
    lost = Counter([_substance_of(each) for each in sent if _key_of(each) not in held_keys])
    found = []
    for message in newer:
        if _key_of(message) in sent_keys:
            continue
        if lost and message["id"] not in streamed_ids and lost[_substance_of(message)]:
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
    calls = tuple([detached_call(call).signature() for call in calls_of(message)])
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
        payload = cancel[interrupt_id] if isinstance(cancel, Mapping) else None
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
