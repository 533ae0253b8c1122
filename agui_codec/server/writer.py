"""Turns what an agent does into the events of a valid run.

Each method checks all that it is given before it changes anything, so a call that raises leaves
the run as it was.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn
from uuid import uuid4

from agui_codec._base.hints import Json, JsonObject, Path
from agui_codec._base.reporting import pointer, quote
from agui_codec.conversation.client_view import ClientView
from agui_codec.conversation.content import as_received, tool_content
from agui_codec.conversation.history import CUT_OFF
from agui_codec.errors import ProtocolError
from agui_codec.events import Event, Interrupt
from agui_codec.pipeline.enforcement import Violation, enforce
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import EVENT, PROTOCOL_VERSION
from agui_codec.wire.values import well_formed

_SURROGATE = re.compile("[\ud800-\udfff]")
_UNANSWERED = "The subagent stopped before this tool call had a result."


class _SharedRun:
    """Holds what all the writers of one run share."""

    def __init__(self, client: ClientView) -> None:
        self.client = client
        # The type of the event that ended the run.
        self.ended_by = ""
        # The writer of each of this run's tool calls, in the order of the calls.
        self.callers: dict[str, AgentWriter] = {}
        self.subagents: dict[str, SubagentWriter] = {}

    def unanswered_calls(self) -> list[str]:
        return [call_id for call_id in self.callers if call_id not in self.client.answered_calls]


class AgentWriter:
    """The methods that `RunWriter` and `SubagentWriter` share. Most return events to send."""

    def __init__(
        self, run: _SharedRun, opening: Mapping[str, Json], parent: "AgentWriter | None"
    ) -> None:
        self._run = run
        self._parent = parent
        # The RUN_STARTED or SUBAGENT_STARTED, until it is sent.
        self._opening: Mapping[str, Json] | None = opening
        # The field that marks each event as a subagent's.
        self._tag: JsonObject = {"subagentRunId": opening["subagentRunId"]} if parent else {}
        self._has_ended = False
        # The open message, and whether its role is "assistant" or "reasoning".
        self._message: _DeltaWriter | None = None
        self._role = ""
        # The assistant message that the next tool call joins.
        self._turn_id: str | None = None
        self._open_calls: dict[str, _DeltaWriter] = {}
        self._open_steps: dict[str, None] = {}

    def start(self) -> list[Event]:
        """Starts the run or the subagent now. Otherwise the first other call starts it."""
        self._check_active()
        return self._emit()

    def text(self, delta: str, *, message_id: str | None = None) -> list[Event]:
        """Adds text to the open assistant message.

        It opens a message first if none is open, or if `message_id` names another.
        """
        return self._extend_message("assistant", delta, message_id)

    def reasoning(self, delta: str, *, message_id: str | None = None) -> list[Event]:
        """Adds text to the open reasoning message, or opens one, as `text` does."""
        return self._extend_message("reasoning", delta, message_id)

    def encrypted_value(self, value: str, *, tool_call_id: str | None = None) -> list[Event]:
        """Attaches a provider's opaque value to a tool call, or to the reasoning, ending it."""
        self._check_active()
        event = checked_event(
            "REASONING_ENCRYPTED_VALUE",
            subtype="message" if tool_call_id is None else "tool-call",
            entityId="" if tool_call_id is None else tool_call_id,
            encryptedValue=value,
            **self._tag,
        )
        if tool_call_id is not None:
            self._check_own_call(tool_call_id)
            return self._emit(event)
        events = [] if self._role == "reasoning" else self._open_message("reasoning", _new_id())
        assert self._message is not None
        event["entityId"] = self._message.id
        return self._emit(*events, *self._end_turn(), event)

    def end_message(self) -> list[Event]:
        """Closes the open text or reasoning, so that what follows is a new message."""
        self._check_active()
        return self._emit(*self._end_turn())

    def tool_call(self, id: str, name: str | None = None, delta: str = "") -> list[Event]:
        """Opens a tool call, or adds `delta` to its arguments. Only opening needs `name`."""
        self._check_active()
        _require_text(id, "the tool call's id")
        _require_text(delta, "the delta")
        if id not in self._open_calls:
            return self._emit(*self._open_call(id, name), *self._open_calls[id].extend(delta))
        if name and name != self._run.client.call_names[id]:
            raise ProtocolError(f"the tool call {quote(id)} was opened under another name")
        return self._emit(*self._open_calls[id].extend(delta))

    def end_tool_call(self, id: str) -> list[Event]:
        """Marks a call's arguments as complete. Otherwise its result or `finish` does that."""
        self._check_active()
        self._check_own_call(id)
        return self._emit(*self._close_call(id))

    def tool_result(
        self, id: str, content: object, *, message_id: str | None = None
    ) -> list[Event]:
        """Gives the result of a tool call of this run or of the input.

        `content` is text or a list of valid content parts. Any other value becomes JSON text.
        """
        self._check_active()
        content = tool_content(content)
        message_id = _new_id() if message_id is None else message_id
        result = checked_event(
            "TOOL_CALL_RESULT", messageId=message_id, toolCallId=id, content=content, **self._tag
        )
        _require_text(message_id, "the message's id")
        self._run.client.add_result(id, message_id)
        caller = self._run.callers.get(id, self)
        return self._emit(*self._end_turn(), *caller._close_call(id), result)

    def start_step(self, name: str) -> list[Event]:
        """Starts a step, and closes the open message. Steps may overlap."""
        self._check_active()
        started = checked_event("STEP_STARTED", stepName=name, **self._tag)
        if name in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is already running")
        self._open_steps[name] = None
        return self._emit(*self._end_turn(), started)

    def finish_step(self, name: str) -> list[Event]:
        """Finishes a step, and closes the open message."""
        self._check_active()
        finished = checked_event("STEP_FINISHED", stepName=name, **self._tag)
        if name not in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is not running")
        del self._open_steps[name]
        return self._emit(*self._end_turn(), finished)

    def state(self, value: object) -> list[Event]:
        """Brings the client's state to `value`, by a snapshot or a delta, whichever is smaller."""
        self._check_active()
        snapshot = checked_event("STATE_SNAPSHOT", snapshot=value, **self._tag)
        return self._emit(*self._run.client.update_state(snapshot["snapshot"], self._tag))

    def activity(self, id: str, activity_type: str, content: object) -> list[Event]:
        """Shows or updates an activity, such as a plan, as `state` does. `content` is an object."""
        self._check_active()
        fields: JsonObject = {"messageId": id, "activityType": activity_type, **self._tag}
        snapshot = checked_event("ACTIVITY_SNAPSHOT", **fields, content=content)
        _require_text(id, "the message's id")
        return self._emit(*self._run.client.update_activity(id, snapshot["content"], fields))

    def subagent(
        self,
        name: str,
        *,
        id: str | None = None,
        description: str | None = None,
        tool_call_id: str | None = None,
    ) -> "SubagentWriter":
        """Returns a writer for one invocation of a subagent. Its first call starts the subagent."""
        self._check_active()
        opening = checked_event(
            "SUBAGENT_STARTED",
            subagentRunId=_new_id() if id is None else id,
            name=name,
            description=description,
            parentSubagentRunId=self._tag.get("subagentRunId"),
            parentToolCallId=tool_call_id,
        )
        subagents, run_id = self._run.subagents, opening["subagentRunId"]
        if run_id in subagents:
            raise ProtocolError(f"the id {quote(run_id)} belongs to another subagent")
        subagents[run_id] = writer = SubagentWriter(self._run, opening, self)
        return writer

    def _check_active(self) -> None:
        if self._run.ended_by:
            raise ProtocolError(f"the run has already ended, with {self._run.ended_by}")
        if self._has_ended:
            raise ProtocolError(f"the subagent {quote(str(self._tag['subagentRunId']))} has ended")

    def _check_own_call(self, call_id: str) -> None:
        _require_text(call_id, "the tool call's id")
        if self._run.callers.get(call_id) is not self:
            raise ProtocolError(f"this agent has made no tool call {quote(call_id)} in this run")

    def _emit(self, *events: JsonObject) -> list[Any]:
        """Returns `events`, behind the starts of this writer and its parents that are still due."""
        if self._opening is None:
            return list(events)
        opening, self._opening = self._opening, None
        return [*(self._parent._emit() if self._parent else ()), opening, *events]

    def _extend_message(self, role: str, delta: str, message_id: str | None) -> list[Any]:
        self._check_active()
        _require_text(delta, "the delta")
        message = self._message
        if message and role == self._role and message_id in (None, message.id):
            return message.extend(delta)
        message_id = _new_id() if message_id is None else message_id
        _require_text(message_id, "the message's id")
        self._run.client.check_message(message_id, role, self)
        if not delta:
            return self._emit()
        events = self._open_message(role, message_id)
        assert self._message is not None
        return self._emit(*events, *self._message.extend(delta))

    def _open_message(self, role: str, message_id: str) -> list[JsonObject]:
        events = self._end_turn()
        self._run.client.add_message(message_id, role, self)
        fields: JsonObject = {"messageId": message_id, **self._tag}
        prefix = "TEXT_MESSAGE" if role == "assistant" else "REASONING_MESSAGE"
        end_types = [f"{prefix}_END"]
        if role == "assistant":
            self._turn_id = message_id
        else:
            events.append({"type": "REASONING_START", **fields})
            end_types.append("REASONING_END")
        self._message = _DeltaWriter(message_id, fields, f"{prefix}_CONTENT", end_types)
        self._role = role
        return [*events, {"type": f"{prefix}_START", **fields, "role": role}]

    def _close_message(self) -> list[JsonObject]:
        message, self._message, self._role = self._message, None, ""
        return message.close() if message else []

    def _end_turn(self) -> list[JsonObject]:
        """Closes the open message, and makes the next tool call start a message of its own."""
        self._turn_id = None
        return self._close_message()

    def _open_call(self, call_id: str, name: str | None) -> list[JsonObject]:
        client = self._run.client
        client.check_call(call_id)
        # The reference client takes an empty parent id for none.
        turn_id = self._turn_id or _new_id()
        fields: JsonObject = {"toolCallId": call_id, **self._tag}
        started = checked_event(
            "TOOL_CALL_START", **fields, toolCallName=name, parentMessageId=turn_id
        )
        client.add_message(turn_id, "assistant", self)
        client.add_call(call_id, started["toolCallName"])
        self._turn_id, self._run.callers[call_id] = turn_id, self
        self._open_calls[call_id] = _DeltaWriter(
            call_id, fields, "TOOL_CALL_ARGS", ["TOOL_CALL_END"]
        )
        return [*self._close_message(), started]

    def _close_call(self, call_id: str) -> list[JsonObject]:
        return self._open_calls.pop(call_id).close() if call_id in self._open_calls else []

    def _cut_off_calls(self) -> list[JsonObject]:
        """Closes the open calls, as the protocol demands, but marks them as incomplete."""
        events: list[JsonObject] = []
        for call_id in list(self._open_calls):
            events += self._close_call(call_id)
            events[-1]["metadata"] = {CUT_OFF: True}
        return events

    def _end(self, ending: JsonObject) -> list[Event]:
        """Closes the open message, calls and steps, and ends this writer with `ending`."""
        events = self._end_turn()
        for call_id in list(self._open_calls):
            events += self._close_call(call_id)
        for name in reversed(self._open_steps):
            events.append({"type": "STEP_FINISHED", "stepName": name, **self._tag})
        self._has_ended = True
        return self._emit(*events, ending)


class RunWriter(AgentWriter):
    """Writes the run that answers `run_input`, which is a dict or an official model.

    Each method returns a list of events, to be sent in the order of the calls. A call that would
    break the run raises `ProtocolError` or `EncodeError`, and changes nothing.
    """

    def __init__(self, run_input: object) -> None:
        request = checked_input(run_input, lambda warning: None)
        self._ids = {"threadId": request["threadId"], "runId": request["runId"]}
        opening: JsonObject = {"type": "RUN_STARTED", **self._ids}
        if "parentRunId" in request:
            opening["parentRunId"] = request["parentRunId"]
        opening["protocolVersion"] = PROTOCOL_VERSION
        super().__init__(_SharedRun(ClientView(request)), opening, None)

    def finish(
        self,
        result: object = None,
        interrupts: Sequence[object] | None = None,
        usage: object = None,
    ) -> list[Event]:
        """Closes all that is open, and ends the run with `interrupts`, or else as a success.

        An interrupt that has no `id` is given one. `usage` is one entry or a list of them.
        """
        outcome = None
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": list(map(_with_id, _as_list(interrupts)))}
        elif pending := self._run.unanswered_calls():
            outcome = {"type": "success", "pendingToolCallIds": pending}
        return self._finish(result, outcome, usage)

    def cancel(self, usage: object = None) -> list[Event]:
        """Ends a run that was stopped on purpose before its work was done."""
        return self._finish(None, {"type": "cancelled"}, usage)

    def fail(self, message: str, code: str | None = None, usage: object = None) -> list[Event]:
        """Ends the run as failed, even after `finish`. Open tool calls stay incomplete."""
        if self._run.ended_by != "RUN_FINISHED":
            self._check_active()
        error = checked_event(
            "RUN_ERROR", message=message, code=code, usage=_as_list(usage) or None
        )
        self._run.ended_by = "RUN_ERROR"
        events: list[JsonObject] = []
        for writer in (*self._run.subagents.values(), self):
            events += writer._end_turn()
            events += (event for call in writer._open_calls.values() for event in call.flush())
        return self._emit(*events, error)

    def _finish(self, result: object, outcome: object, usage: object) -> list[Event]:
        self._check_active()
        finished = checked_event(
            "RUN_FINISHED",
            **self._ids,
            result=result,
            outcome=outcome,
            usage=_as_list(usage) or None,
        )
        checked_outcome = finished.get("outcome", {})
        interrupts: list[Interrupt] = checked_outcome.get("interrupts", [])
        if len({each["id"] for each in interrupts}) < len(interrupts):
            raise ProtocolError(
                "two interrupts have the same id, so they could not both be answered"
            )
        is_cancelled = checked_outcome.get("type") == "cancelled"
        events: list[Event] = []
        for subagent in reversed(self._run.subagents.values()):
            events += subagent._end_with_run(is_cancelled, interrupts)
        if is_cancelled:
            events += self._emit(*self._cut_off_calls())
        self._run.ended_by = "RUN_FINISHED"
        return events + self._end(finished)


class SubagentWriter(AgentWriter):
    """Writes one subagent's part of a run. It may interleave with the run's other writers."""

    @property
    def id(self) -> str:
        """The `subagentRunId` that this writer's events carry."""
        return str(self._tag["subagentRunId"])

    def finish(self, result: object = None) -> list[Event]:
        """Closes what the subagent has open, and ends it."""
        self._check_active()
        return self._end(checked_event("SUBAGENT_FINISHED", **self._tag, result=result))

    def fail(self, message: str, code: str | None = None) -> list[Event]:
        """Ends the subagent as failed, and gives its unanswered calls a result. The run goes on."""
        self._check_active()
        error = checked_event("SUBAGENT_ERROR", **self._tag, message=message, code=code)
        events: list[Event] = self._emit(*self._cut_off_calls())
        # Clients take any call without a result for one that they should carry out.
        for call_id in self._run.unanswered_calls():
            if self._run.callers[call_id] is self:
                events += self.tool_result(call_id, _UNANSWERED)
        return events + self._end(error)

    def _end_with_run(self, is_cancelled: bool, interrupts: list[Interrupt]) -> list[Event]:
        if self._has_ended or self._opening:
            return []
        if is_cancelled:
            return self.fail("The run was cancelled.", "cancelled")
        ending: JsonObject = {"type": "SUBAGENT_FINISHED", **self._tag}
        if interrupts:
            outcome: JsonObject = {"type": "suspended"}
            if own := [each["id"] for each in interrupts if each.get("subagentRunId") == self.id]:
                outcome["interruptIds"] = [*own]
            ending["outcome"] = outcome
        return self._end(ending)


class _DeltaWriter:
    """Writes the deltas and the end of one open message or tool call.

    A model's API may cut an emoji between its two UTF-16 surrogates. The first is held back until
    the second comes, so that each delta holds whole characters.
    """

    def __init__(self, id: str, fields: JsonObject, delta_type: str, end_types: list[str]) -> None:
        self.id = id
        self._template: JsonObject = {"type": delta_type, **fields}
        self._ends: list[JsonObject] = [{"type": end_type, **fields} for end_type in end_types]
        self._held_surrogate = ""

    def extend(self, delta: str) -> list[JsonObject]:
        if self._held_surrogate or (not delta.isascii() and _SURROGATE.search(delta)):
            text = self._held_surrogate + delta
            self._held_surrogate = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
            delta = well_formed(text.removesuffix(self._held_surrogate))
        return [{**self._template, "delta": delta}] if delta else []

    def flush(self) -> list[JsonObject]:
        """Sends U+FFFD in place of a held surrogate, whose partner can no longer come."""
        held, self._held_surrogate = self._held_surrogate, ""
        return self.extend("\ufffd") if held else []

    def close(self) -> list[JsonObject]:
        return self.flush() + self._ends


def checked_event(event_type: str, **fields: object) -> dict[str, Any]:
    """Builds an event as a plain copy. Raises if a client would refuse it or warn about it."""

    def refuse(kind: str, path: Path, note: str) -> NoReturn:
        raise Violation(note.rpartition(", since ")[2], *path)

    try:
        event = as_received({"type": event_type, **fields})
        enforce(event, EVENT, refuse)
    except Violation as error:
        path = pointer(error.path)
        message = f"{event_type} at {path}: {error.problem}"
        raise ProtocolError(message, event_type=event_type, path=path) from None
    return event


def _require_text(value: object, name: str) -> None:
    if not isinstance(value, str):
        raise ProtocolError(f"expected {name} to be a string, got {type(value).__name__}")


def _new_id() -> str:
    return str(uuid4())


def _as_list(entries: object) -> list[object]:
    if isinstance(entries, list | tuple):
        return list(entries)
    return [] if entries is None else [entries]


def _with_id(interrupt: object) -> object:
    if isinstance(interrupt, Mapping) and interrupt.get("id") is None:
        return {**interrupt, "id": _new_id()}
    return interrupt
