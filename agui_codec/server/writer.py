"""Turns what an agent does into the events of a valid run.

Each method checks all that it is given before it changes anything, so a call that raises leaves
the run as it was.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from agui_codec._base.hints import JsonObject
from agui_codec._base.objects import copied, new_id, only, without
from agui_codec._base.reporting import quote
from agui_codec.conversation.content import tool_content
from agui_codec.conversation.history import CUT_OFF
from agui_codec.errors import ProtocolError
from agui_codec.events import Event, Interrupt, Message, RunAgentInput
from agui_codec.pipeline.passthrough import custom_event
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import PROTOCOL_VERSION
from agui_codec.server.building import DeltaWriter, Keywords, checked_event, require_text
from agui_codec.server.call_ids import CallIds, CallSplitter, number_repeated_ids
from agui_codec.server.client_view import ClientView

_UNANSWERED = "The subagent stopped before this tool call had a result."


class _SharedRun:
    """Holds what all the writers of one run share."""

    def __init__(self, run_input: RunAgentInput) -> None:
        self.client = ClientView(run_input)
        self.call_ids = CallIds(self.client.reducer, run_input)
        # The type of the event that ended the run.
        self.ended_by = ""
        self.subagents: dict[str, SubagentWriter] = {}
        # By wire id.
        self.open_calls: dict[str, tuple[DeltaWriter, CallSplitter]] = {}

    def close_call(
        self, wire_id: str, given: Keywords, is_cut_off: bool = False
    ) -> list[JsonObject]:
        if wire_id not in self.open_calls:
            return []
        arguments, splitter = self.open_calls[wire_id]
        events = arguments.close(given)
        del self.open_calls[wire_id]
        if not is_cut_off:
            splitter.review()
        return events


class AgentWriter:
    """The methods that `RunWriter` and `SubagentWriter` share. Most return events to send.

    `**fields` takes the optional fields of the method's event, such as `metadata`, `raw_event` and
    `timestamp`.
    """

    def __init__(self, run: _SharedRun, opening: JsonObject, parent: "AgentWriter | None") -> None:
        self._run = run
        self._parent = parent
        # The RUN_STARTED or SUBAGENT_STARTED, until it is sent.
        self._opening: JsonObject | None = opening
        self._subagent_id = str(opening["subagentRunId"]) if parent else None
        # The field that marks each event as a subagent's.
        self._tag: JsonObject = {"subagentRunId": self._subagent_id} if parent else {}
        self._has_ended = False
        # The open message and its role.
        self._message: DeltaWriter | None = None
        self._role = ""
        # By role, the id and the fields that came with empty deltas, and wait for their message.
        self._announced: dict[str, dict[str, Any]] = {}
        # The assistant message that the next tool call joins.
        self._turn_id: str | None = None
        self._open_steps: dict[str, None] = {}

    def start(self, **fields: object) -> list[Event]:
        """Starts the run or the subagent now. Otherwise the first other call starts it."""
        self._check_active()
        if fields:
            if self._opening is None:
                raise ProtocolError("the start has already been written, so it takes no fields")
            opening = self._opening
            required = only(opening, "threadId", "runId", "subagentRunId", "name")
            self._opening = opening | checked_event(str(opening["type"]), fields, **required)
        return self._emit()

    def text(
        self,
        delta: str,
        *,
        message_id: str | None = None,
        role: Literal["assistant", "user", "system", "developer"] = "assistant",
        name: str | None = None,
        **fields: object,
    ) -> list[Event]:
        """Adds text to the open message, or opens one if the id, the role or the name is new.

        An empty delta opens no message, but its id and fields are kept for the next.
        """
        if role not in ("assistant", "user", "system", "developer"):
            raise ProtocolError(f"a text message cannot have the role {quote(str(role))}")
        return self._extend_message(role, delta, message_id, name, fields)

    def reasoning(
        self, delta: str, *, message_id: str | None = None, **fields: object
    ) -> list[Event]:
        """Adds text to the open reasoning message, or opens one, as `text` does."""
        return self._extend_message("reasoning", delta, message_id, None, fields)

    def encrypted_value(
        self,
        value: str,
        *,
        tool_call_id: str | None = None,
        message_id: str | None = None,
        **fields: object,
    ) -> list[Event]:
        """Attaches a provider's opaque value to a tool call, a message, or else the reasoning.

        Reasoning that is open ends here, and reasoning that has no text gets an empty message.
        """
        self._check_active()
        event = checked_event(
            "REASONING_ENCRYPTED_VALUE",
            fields,
            subtype="message" if tool_call_id is None else "tool-call",
            entityId="" if message_id is None else message_id,
            encryptedValue=value,
            **self._tag,
        )
        if tool_call_id is not None:
            if message_id is not None:
                raise ProtocolError("an encrypted value belongs to a call or a message, not both")
            return self._emit(event | {"entityId": self.wire_id(tool_call_id)})
        reasoning = self._message if self._role == "reasoning" else None
        if reasoning and message_id in (None, reasoning.id):
            return self._emit(*self._end_turn(), event | {"entityId": reasoning.id})
        held = None if message_id is None else self._run.client.reducer.message(message_id)
        if held is None:
            role = self._announced_role(message_id) or "reasoning"
            started = self._message_start(role, message_id, None, {})
            events = self._open_message(started)
            if role == "reasoning":
                events += self._end_turn()
            return self._emit(*events, event | {"entityId": started["messageId"]})
        if held["role"] == "activity" or held.get("subagentRunId") != self._subagent_id:
            raise ProtocolError(f"{quote(held['id'])} is an activity, or another agent's message")
        return self._emit(event)

    def end_message(self, **fields: object) -> list[Event]:
        """Closes the open text or reasoning, so that what follows is a new message."""
        self._check_active()
        if self._message is None:
            self._announced.clear()
        return self._emit(*self._end_turn(fields))

    def tool_call(
        self,
        id: str,
        name: str | None = None,
        delta: str = "",
        *,
        message_id: str | None = None,
        index: int | None = None,
        **fields: object,
    ) -> list[Event]:
        """Opens a tool call in the message `message_id`, or adds `delta` to its arguments.

        Only opening needs `name`. The id may be one that was used before, and `index` tells apart
        calls that are open under one id at the same time.
        """
        self._check_active()
        require_text(id, "the tool call's id")
        require_text(delta, "the delta")
        run = self._run
        wire_id = run.call_ids.newest.get((self._subagent_id, id, index))
        if wire_id is None or wire_id not in run.open_calls:
            return self._emit(*self._open_call(id, name, delta, message_id, index, fields))
        arguments, splitter = run.open_calls[wire_id]
        if "{" in delta or (
            name and (name != arguments.name or splitter.is_moved(name, message_id))
        ):
            arguments.catch_up()
            if splitter.begins_another(name, delta, message_id):
                name = name or str(arguments.name)
                events = self._open_call(id, name, delta, message_id, index, fields)
                return self._emit(*run.close_call(wire_id, {}), *events)
        written = self._emit(*arguments.write(delta, fields)) if fields else arguments.extend(delta)
        if name:
            splitter.was_named_again = True
        return written

    def end_tool_call(self, id: str, *, index: int | None = None, **fields: object) -> list[Event]:
        """Marks a call's arguments as complete. Otherwise its result or `finish` does that."""
        self._check_active()
        return self._emit(*self._run.close_call(self.wire_id(id, index=index), fields))

    def wire_id(self, id: str, *, index: int | None = None) -> str:
        """Returns the id under which this agent's newest call with the provider's `id` was sent."""
        require_text(id, "the tool call's id")
        return self._run.call_ids.own(self._subagent_id, id, index)

    def tool_result(
        self,
        id: str,
        content: object,
        *,
        message_id: str | None = None,
        index: int | None = None,
        **fields: object,
    ) -> list[Event]:
        """Gives the result of a tool call of this run or of the input.

        `content` is text or a list of valid content parts. Any other value becomes JSON text.
        Calls that share an id take their results in order, unless `index` names one.
        """
        self._check_active()
        message_id = new_id() if message_id is None else message_id
        members = {"messageId": message_id, "toolCallId": id, "content": tool_content(content)}
        result = checked_event("TOOL_CALL_RESULT", fields, **members, **self._tag)
        call_ids = self._run.call_ids
        require_text(id, "the tool call's id")
        result["toolCallId"] = wire_id = call_ids.to_answer(self._subagent_id, id, index)
        self._run.client.check_message(message_id, "tool", self._tag, None)
        call_ids.note_result(wire_id)
        self._announced.clear()
        return self._emit(*self._end_turn(), *self._run.close_call(wire_id, {}), result)

    def start_step(self, name: str, **fields: object) -> list[Event]:
        """Starts a step, and closes the open message. Steps may overlap."""
        self._check_active()
        started = checked_event("STEP_STARTED", fields, stepName=name, **self._tag)
        if name in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is already running")
        self._open_steps[name] = None
        return self._emit(*self._end_turn(), started)

    def finish_step(self, name: str, **fields: object) -> list[Event]:
        """Finishes a step, and closes the open message."""
        self._check_active()
        finished = checked_event("STEP_FINISHED", fields, stepName=name, **self._tag)
        if name not in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is not running")
        del self._open_steps[name]
        return self._emit(*self._end_turn(), finished)

    def state(self, value: object, **fields: object) -> list[Event]:
        """Brings the client's state to `value`, by a snapshot or a delta, whichever is smaller."""
        self._check_active()
        return self._emit(*self._run.client.state_update(value, self._tag, fields))

    def activity(
        self, id: str, activity_type: str, content: object, **fields: object
    ) -> list[Event]:
        """Shows or updates an activity, such as a plan, as `state` does. `content` is an object."""
        self._check_active()
        client = self._run.client
        return self._emit(*client.activity_update(id, activity_type, content, self._tag, fields))

    def custom(self, name: str, value: object, **fields: object) -> list[Event]:
        """Writes a CUSTOM event, and leaves messages and calls open. `name` needs a prefix."""
        self._check_active()
        event = checked_event("CUSTOM", fields, name=name, value=value, **self._tag)
        custom_event(event["name"], None)  # It warns of a name that has no vendor prefix.
        return self._emit(event)

    def raw(self, event: object, *, source: str | None = None, **fields: object) -> list[Event]:
        """Passes on another system's event as a RAW event, and leaves messages and calls open."""
        self._check_active()
        return self._emit(checked_event("RAW", fields, event=event, source=source, **self._tag))

    def subagent(
        self,
        name: str,
        *,
        id: str | None = None,
        description: str | None = None,
        tool_call_id: str | None = None,
        **fields: object,
    ) -> "SubagentWriter":
        """Returns a writer for one invocation of a subagent. Its first call starts the subagent."""
        self._check_active()
        opening = checked_event(
            "SUBAGENT_STARTED",
            fields,
            subagentRunId=new_id() if id is None else id,
            name=name,
            description=description,
            parentSubagentRunId=self._subagent_id,
            parentToolCallId=tool_call_id,
        )
        subagents, run_id = self._run.subagents, opening["subagentRunId"]
        if run_id in subagents:
            raise ProtocolError(f"the id {quote(run_id)} belongs to another subagent")
        if tool_call_id is not None:
            taken = [each._parent_call_id for each in subagents.values()]
            opening["parentToolCallId"] = self._call_meant(self._subagent_id, tool_call_id, taken)
        subagents[run_id] = writer = SubagentWriter(self._run, opening, self)
        return writer

    def _call_meant(self, caller: str | None, id: str, taken: Sequence[object]) -> str:
        """Returns the wire id for a subagent or an interrupt. They take waiting calls in order."""
        call_ids = self._run.call_ids
        waiting = [*call_ids.waiting(caller, id)] or [call_ids.newest.get((caller, id, None), id)]
        return next((each for each in waiting if each not in taken), waiting[-1])

    def _check_active(self) -> None:
        if self._run.ended_by:
            raise ProtocolError(f"the run has already ended, with {self._run.ended_by}")
        if self._has_ended:
            raise ProtocolError(f"the subagent {quote(str(self._subagent_id))} has ended")

    def _emit(self, *events: JsonObject) -> list[Any]:
        """Folds and returns `events`, behind the starts of this writer and its parents if due."""
        earlier = []
        if self._opening is not None:
            events, self._opening = (self._opening, *events), None
            earlier = self._parent._emit() if self._parent else []
        for event in events:
            self._run.client.fold(event)
        return _with_one_time([*earlier, *events])

    def _extend_message(
        self, role: str, delta: str, message_id: str | None, name: str | None, given: Keywords
    ) -> list[Any]:
        require_text(delta, "the delta")
        message = self._message  # A writer that has ended has none.
        if (
            message is not None
            and role == self._role
            and (message_id is None or message_id == message.id)
            and (name is None or name == message.name)
        ):
            return self._emit(*message.write(delta, given)) if given else message.extend(delta)
        self._check_active()
        started = self._message_start(role, message_id, name, given)
        if delta:
            return self._emit(*self._open_message(started, delta))
        if message_id is None and "messageId" not in self._announced.get(role, ()):
            del started["messageId"]  # The provider may yet give one.
        self._announced[role] = without(started, "type", "role", "subagentRunId")
        return self._emit(*(self._end_turn() if role == self._role else ()))

    def _announced_role(self, message_id: str | None) -> str | None:
        """Returns the role of the message that an empty delta has announced with this id."""
        for role, announced in self._announced.items():
            if message_id is not None and announced.get("messageId") == message_id:
                return role
        return None

    def _message_start(
        self, role: str, message_id: str | None, name: str | None, given: Keywords
    ) -> dict[str, Any]:
        """Builds the event that would open a message, with what empty deltas have announced."""
        announced = self._announced.get(role, {})
        if message_id is None:
            message_id = announced["messageId"] if "messageId" in announced else new_id()
        elif announced.get("messageId", message_id) != message_id:
            announced = {}
        event_type = "REASONING_MESSAGE_START" if role == "reasoning" else "TEXT_MESSAGE_START"
        members = {"messageId": message_id, **self._tag, "role": role}
        if name is not None:
            given = {"name": name, **given}
        started: dict[str, Any] = {"type": event_type, **members}
        if given:
            started = checked_event(event_type, given, **members)
        if "metadata" in announced:
            started["metadata"] = announced["metadata"] | started.get("metadata", {})
        started |= without(announced, *started)
        self._run.client.check_message(message_id, role, self._tag, started.get("name"))
        return started

    def _open_message(self, started: dict[str, Any], delta: str = "") -> list[JsonObject]:
        events = self._end_turn()
        self._role, message_id = started["role"], started["messageId"]
        self._announced.pop(self._role, None)
        if self._role == "assistant":
            self._turn_id = message_id
        elif self._role == "reasoning":
            events.append({"type": "REASONING_START", "messageId": message_id, **self._tag})
        self._message = DeltaWriter(started, self._run.client.fold)
        return [*events, started, *self._message.write(delta, {})]

    def _end_turn(self, given: Keywords | None = None) -> list[JsonObject]:
        """Closes the open message, and makes the next tool call start a message of its own."""
        events: list[JsonObject] = []
        if self._message is not None:
            events = self._message.close(given or {})
            if self._role == "reasoning":
                events.append({"type": "REASONING_END", "messageId": self._message.id, **self._tag})
        self._message, self._role, self._turn_id = None, "", None
        return events

    def _open_call(
        self,
        id: str,
        name: str | None,
        delta: str,
        message_id: str | None,
        index: int | None,
        given: Keywords,
    ) -> list[JsonObject]:
        implied_id = self._announced.get("assistant", {}).get("messageId", self._turn_id)
        parent_id = implied_id if message_id is None else message_id
        # The reference client takes an empty parent id for none.
        if parent_id in (None, ""):
            parent_id = new_id()
        parent = self._message_start("assistant", parent_id, None, {})
        members = {"toolCallName": name, "parentMessageId": parent_id}
        started = checked_event("TOOL_CALL_START", given, toolCallId=id, **self._tag, **members)
        # Only a message's own start can carry these.
        events = self._open_message(parent) if parent.keys() & {"name", "metadata"} else []
        events += self._end_turn()
        self._announced.pop("assistant", None)
        run, self._turn_id = self._run, parent_id
        started["toolCallId"] = wire_id = run.call_ids.add(self._subagent_id, id, index)
        arguments = DeltaWriter(started, run.client.fold)
        splitter = CallSplitter(run.client.reducer, wire_id, started["toolCallName"], message_id)
        run.open_calls[wire_id] = arguments, splitter
        return [*events, started, *arguments.write(delta, {})]

    def _close_calls(self, *, are_cut_off: bool = False) -> list[JsonObject]:
        """Closes this agent's open calls. The protocol demands that even of incomplete ones."""
        run, given = self._run, {"metadata": {CUT_OFF: True}} if are_cut_off else {}
        own = [each for each in run.open_calls if run.call_ids.callers[each] == self._subagent_id]
        return [event for wire_id in own for event in run.close_call(wire_id, given, are_cut_off)]

    def _end(self, ending: JsonObject) -> list[Event]:
        """Closes the open message, calls and steps, and ends this writer with `ending`."""
        events = self._end_turn() + self._close_calls()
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
        super().__init__(_SharedRun(request), opening, None)

    @property
    def messages(self) -> list[Message]:
        """A copy of the thread as the client now holds it: the input's messages and this run's."""
        for writer in self._writers():
            if writer._message is not None:
                writer._message.catch_up()
        for arguments, _ in self._run.open_calls.values():
            arguments.catch_up()
        return copied(self._run.client.reducer.messages())

    def messages_snapshot(
        self, messages: Iterable[object] | None = None, **fields: object
    ) -> list[Event]:
        """Sends the thread so far, or replaces it with `messages`, which are dicts or models.

        Replacing it closes every open message and call first.
        """
        self._check_active()
        if messages is None:
            # One activity would make the client drop all those that it leaves out of its requests.
            own = [message for message in self.messages if message["role"] != "activity"]
            return self._emit(checked_event("MESSAGES_SNAPSHOT", fields, messages=own))
        snapshot = checked_event("MESSAGES_SNAPSHOT", fields, messages=list(messages))
        number_repeated_ids(snapshot["messages"])
        closing = [each for one in self._writers() for each in one._end_turn() + one._close_calls()]
        events = self._emit(*closing, snapshot)
        self._run.call_ids.learn(snapshot["messages"])
        return events

    def finish(
        self,
        result: object = None,
        interrupts: Sequence[object] | None = None,
        usage: object = None,
        **fields: object,
    ) -> list[Event]:
        """Closes all that is open, and ends the run with `interrupts`, or else as a success.

        An interrupt that has no `id` is given one. `usage` is one entry or a list of them.
        """
        outcome = None
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": list(map(_with_id, _as_list(interrupts)))}
        elif pending := self._run.call_ids.unanswered():
            outcome = {"type": "success", "pendingToolCallIds": pending}
        return self._finish(result, outcome, usage, fields)

    def cancel(self, usage: object = None, **fields: object) -> list[Event]:
        """Ends a run that was stopped on purpose before its work was done."""
        return self._finish(None, {"type": "cancelled"}, usage, fields)

    def fail(
        self, message: str, code: str | None = None, usage: object = None, **fields: object
    ) -> list[Event]:
        """Ends the run as failed, even after `finish`. Open tool calls stay incomplete."""
        if self._run.ended_by != "RUN_FINISHED":
            self._check_active()
        usage = _as_list(usage) or None
        error = checked_event("RUN_ERROR", fields, message=message, code=code, usage=usage)
        self._run.ended_by = "RUN_ERROR"
        events = [event for writer in self._writers() for event in writer._end_turn()]
        for arguments, _ in self._run.open_calls.values():
            events += arguments.flush()
        return self._emit(*events, error)

    def _writers(self) -> list[AgentWriter]:
        return [*self._run.subagents.values(), self]

    def _finish(
        self, result: object, outcome: object, usage: object, given: Keywords
    ) -> list[Event]:
        self._check_active()
        members = {"result": result, "outcome": outcome, "usage": _as_list(usage) or None}
        finished = checked_event("RUN_FINISHED", given, **self._ids, **members)
        checked_outcome = finished.get("outcome", {})
        interrupts: list[Interrupt] = checked_outcome.get("interrupts", [])
        self._settle_ids(interrupts)
        is_cancelled = checked_outcome.get("type") == "cancelled"
        events: list[Event] = []
        for subagent in reversed(self._run.subagents.values()):
            events += subagent._end_with_run(is_cancelled, interrupts)
        if is_cancelled:
            events += self._emit(*self._close_calls(are_cut_off=True))
        self._run.ended_by = "RUN_FINISHED"
        return _with_one_time(events + self._end(finished))

    def _settle_ids(self, interrupts: list[Interrupt]) -> None:
        """Refuses interrupts that share an id, and makes each name its call by the wire id."""
        if len({each["id"] for each in interrupts}) < len(interrupts):
            raise ProtocolError(
                "two interrupts have the same id, so they could not both be answered"
            )
        taken: list[str] = []
        for each in interrupts:
            if "toolCallId" in each:
                taken.append(self._call_meant(each.get("subagentRunId"), each["toolCallId"], taken))
                each["toolCallId"] = taken[-1]


class SubagentWriter(AgentWriter):
    """Writes one subagent's part of a run. It may interleave with the run's other writers."""

    def __init__(self, run: _SharedRun, opening: JsonObject, parent: AgentWriter) -> None:
        super().__init__(run, opening, parent)
        self._parent_call_id = opening.get("parentToolCallId")

    @property
    def id(self) -> str:
        """The `subagentRunId` that this writer's events carry."""
        return str(self._subagent_id)

    def finish(self, result: object = None, **fields: object) -> list[Event]:
        """Closes what the subagent has open, and ends it."""
        self._check_active()
        return self._end(checked_event("SUBAGENT_FINISHED", fields, **self._tag, result=result))

    def fail(self, message: str, code: str | None = None, **fields: object) -> list[Event]:
        """Ends the subagent as failed, and gives its unanswered calls a result. The run goes on."""
        self._check_active()
        error = checked_event("SUBAGENT_ERROR", fields, **self._tag, message=message, code=code)
        events: list[Event] = self._emit(*self._close_calls(are_cut_off=True))
        # Clients take any call without a result for one that they should carry out.
        call_ids = self._run.call_ids
        for wire_id in call_ids.unanswered():
            if call_ids.callers[wire_id] == self.id:
                events += self.tool_result(wire_id, _UNANSWERED)
        return _with_one_time(events + self._end(error))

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


def _with_one_time(events: list[Any]) -> list[Any]:
    """Gives a call's timestamp to the events that the writer added around the call's own."""
    for stamped in reversed(events):
        if "timestamp" in stamped:
            for event in events:
                event.setdefault("timestamp", stamped["timestamp"])
            break
    return events


def _as_list(entries: object) -> list[object]:
    if isinstance(entries, list | tuple):
        return list(entries)
    return [] if entries is None else [entries]


def _with_id(interrupt: object) -> object:
    if isinstance(interrupt, Mapping) and interrupt.get("id") is None:
        return {**interrupt, "id": new_id()}
    return interrupt
