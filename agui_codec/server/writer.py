"""Turns what an agent does into the events of a valid run.

Each method checks all that it is given before it changes anything, so a call that raises leaves
the run as it was.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import filterfalse
from typing import Any, Literal

from agui_codec._base.hints import JsonObject
from agui_codec._base.objects import copied, new_id, only
from agui_codec._base.reporting import quote
from agui_codec.conversation.content import tool_content
from agui_codec.conversation.history import CUT_OFF
from agui_codec.errors import ProtocolError
from agui_codec.events import Event, Interrupt, Message, RunAgentInput, TokenUsage
from agui_codec.pipeline.passthrough import custom_event
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.kinds import snake_case
from agui_codec.schema.protocol import PROTOCOL_VERSION
from agui_codec.server.building import (
    ActivityFields,
    DeltaWriter,
    Fields,
    Keywords,
    ResultFields,
    StartFields,
    SubagentEndFields,
    SubagentFields,
    Unpack,
    checked_event,
    require_text,
)
from agui_codec.server.call_ids import CallIds, CallSplitter, Claims, number_repeated_ids
from agui_codec.server.client_view import ClientView
from agui_codec.server.messages import Draft, MessageWriter

_UNANSWERED = "The subagent stopped before this tool call had a result."
_USAGE_KEYS = {snake_case(key): key for key in TokenUsage.__annotations__}


class _SharedRun:
    """Holds what all the writers of one run share."""

    def __init__(self, run_input: RunAgentInput) -> None:
        self.client = ClientView(run_input)
        self.call_ids = CallIds(self.client.reducer, run_input)
        # The type of the event that ended the run.
        self.ended_by = ""
        self.subagents: dict[str, SubagentWriter] = {}
        # The wire ids of the calls that subagents serve.
        self.delegated = Claims()
        # These go by a call's wire id. The first has the message that the call's result will end.
        self.parents: dict[str, tuple[MessageWriter, Draft]] = {}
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
        self._messages = MessageWriter(run.client, self._tag)
        # The wire ids of this agent's calls.
        self._calls: list[str] = []
        # How many steps of each name are running.
        self._open_steps: Counter[str] = Counter()

    def start(self, **fields: Unpack[StartFields]) -> list[Event]:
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
        **fields: Unpack[Fields],
    ) -> list[Event]:
        """Adds text to the message `message_id`, or else to the one that was last written to.

        A message that was given an id stays open beside others, until `end_message`, a result of
        one of its own calls, or the end of the run. An id that comes again after that, or that the
        thread already has, is sent with a number, as `<id>--2`.

        A new role or name opens a new message. An empty delta opens none, but its id and fields
        are kept for the next.
        """
        if role not in ("assistant", "user", "system", "developer"):
            raise ProtocolError(f"a text message cannot have the role {quote(str(role))}")
        return self._extend_message(role, delta, message_id, name, fields)

    def reasoning(
        self, delta: str, *, message_id: str | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Adds reasoning, as `text` does. It is closed when the agent turns to something else."""
        return self._extend_message("reasoning", delta, message_id, None, fields)

    def encrypted_value(
        self,
        value: str,
        *,
        tool_call_id: str | None = None,
        message_id: str | None = None,
        **fields: Unpack[Fields],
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
        if message_id is not None:
            held = self._run.client.reducer.message(self._messages.wire_id(message_id))
            is_foreign = held is not None and (
                held["role"] == "activity" or held.get("subagentRunId") != self._subagent_id
            )
            if is_foreign and not self._messages.unsent(message_id):
                raise ProtocolError(
                    f"{quote(message_id)} is an activity, or another agent's message"
                )
        wire_id, events = self._messages.target_of_value(message_id)
        return self._emit(*events, event | {"entityId": wire_id})

    def end_message(self, message_id: str | None = None, **fields: Unpack[Fields]) -> list[Event]:
        """Ends the text and reasoning with this id, or without one, all that this agent has open.

        What follows is a new message. An id that names no open message is passed over.
        """
        self._check_active()
        if message_id is None:
            return self._emit(*self._messages.end_all(fields))
        return self._emit(*self._messages.end_by_id(message_id, fields))

    def tool_call(
        self,
        id: str,
        name: str | None = None,
        delta: str = "",
        *,
        message_id: str | None = None,
        index: int | None = None,
        **fields: Unpack[Fields],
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

    def end_tool_call(
        self, id: str, *, index: int | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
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
        **fields: Unpack[ResultFields],
    ) -> list[Event]:
        """Gives the result of a tool call of this run or of the input.

        `content` is text or a list of valid content parts. Any other value becomes JSON text.
        Calls that share an id take their results in order, unless `index` names one.
        """
        self._check_active()
        given_id = "" if message_id is None else message_id
        members = {"messageId": given_id, "toolCallId": id, "content": tool_content(content)}
        result = checked_event("TOOL_CALL_RESULT", fields, **members, **self._tag)
        run = self._run
        require_text(id, "the tool call's id")
        require_text(given_id, "the message's id")
        result["toolCallId"] = wire_id = run.call_ids.to_answer(self._subagent_id, id, index)
        run.call_ids.note_result(wire_id)
        result["messageId"] = self._messages.claim_id(message_id)
        events = self._messages.end_response()
        if wire_id in run.parents:
            messages, parent = run.parents.pop(wire_id)
            events += messages.end(parent, {})
        return self._emit(*events, *run.close_call(wire_id, {}), result)

    def start_step(self, name: str, **fields: Unpack[Fields]) -> list[Event]:
        """Starts a step, and closes open reasoning, or text that has no id. Steps may overlap.

        The protocol has one step of a name at a time, so steps that share a name are sent as one,
        from the first start to the last finish.
        """
        self._check_active()
        started = checked_event("STEP_STARTED", fields, stepName=name, **self._tag)
        self._open_steps[name] += 1
        events = [started] if self._open_steps[name] == 1 else []
        return self._emit(*self._messages.turn_away(), *events)

    def finish_step(self, name: str, **fields: Unpack[Fields]) -> list[Event]:
        """Finishes a step, and closes open reasoning, or text that has no id."""
        self._check_active()
        finished = checked_event("STEP_FINISHED", fields, stepName=name, **self._tag)
        if name not in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is not running")
        self._open_steps[name] -= 1
        events = self._messages.turn_away()
        if not self._open_steps[name]:
            del self._open_steps[name]
            events.append(finished)
        return self._emit(*events)

    def state(self, value: object, **fields: Unpack[Fields]) -> list[Event]:
        """Brings the client's state to `value`, by a snapshot or a delta, whichever is smaller."""
        self._check_active()
        return self._emit(*self._run.client.state_update(value, self._tag, fields))

    def activity(
        self, id: str, activity_type: str, content: object, **fields: Unpack[ActivityFields]
    ) -> list[Event]:
        """Shows or updates an activity, such as a plan, as `state` does. `content` is an object."""
        self._check_active()
        client = self._run.client
        return self._emit(*client.activity_update(id, activity_type, content, self._tag, fields))

    def custom(self, name: str, value: object, **fields: Unpack[Fields]) -> list[Event]:
        """Writes a CUSTOM event, and leaves messages and calls open. `name` needs a prefix."""
        self._check_active()
        event = checked_event("CUSTOM", fields, name=name, value=value, **self._tag)
        custom_event(event["name"], None)  # It warns of a name that has no vendor prefix.
        return self._emit(event)

    def raw(
        self, event: object, *, source: str | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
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
        **fields: Unpack[SubagentFields],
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
        run, run_id = self._run, opening["subagentRunId"]
        if run_id in run.subagents:
            raise ProtocolError(f"the id {quote(run_id)} belongs to another subagent")
        if tool_call_id is not None:
            wire_id = run.call_ids.claim(self._subagent_id, tool_call_id, run.delegated)
            opening["parentToolCallId"] = wire_id
        if "parentMessageId" in opening:
            opening["parentMessageId"] = self._messages.wire_id(opening["parentMessageId"])
        run.subagents[run_id] = writer = SubagentWriter(run, opening, self)
        return writer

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
        draft = self._messages.current  # A writer that has ended has none.
        if (
            draft is not None
            and (deltas := draft.deltas) is not None
            and role == draft.role
            and (message_id is None or message_id == draft.provider_id)
            and (name is None or name == draft.name)
        ):
            return self._emit(*deltas.write(delta, given)) if given else deltas.extend(delta)
        self._check_active()
        return self._emit(*self._messages.write(role, delta, message_id, name, given))

    def _open_call(
        self,
        id: str,
        name: str | None,
        delta: str,
        message_id: str | None,
        index: int | None,
        given: Keywords,
    ) -> list[JsonObject]:
        members = {"toolCallName": name, "parentMessageId": ""}
        started = checked_event("TOOL_CALL_START", given, toolCallId=id, **self._tag, **members)
        parent, events = self._messages.parent_for_call(message_id)
        run, started["parentMessageId"] = self._run, parent.wire_id
        started["toolCallId"] = wire_id = run.call_ids.add(self._subagent_id, id, index)
        run.parents[wire_id] = self._messages, parent
        self._calls.append(wire_id)
        arguments = DeltaWriter(started, run.client.fold)
        splitter = CallSplitter(run.client.reducer, wire_id, started["toolCallName"], message_id)
        run.open_calls[wire_id] = arguments, splitter
        return [*events, started, *arguments.write(delta, {})]

    def _close_calls(self, *, are_cut_off: bool = False) -> list[JsonObject]:
        """Closes this agent's open calls. The protocol demands that even of incomplete ones."""
        run, given = self._run, {"metadata": {CUT_OFF: True}} if are_cut_off else {}
        return [event for each in self._calls for event in run.close_call(each, given, are_cut_off)]

    def _end(self, ending: JsonObject) -> list[Event]:
        """Closes the open messages, calls and steps, and ends this writer with `ending`."""
        events = self._messages.end_all({}) + self._close_calls()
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
        self._tools = {tool["name"] for tool in request.get("tools", ())}
        opening: JsonObject = {"type": "RUN_STARTED", **self._ids}
        if "parentRunId" in request:
            opening["parentRunId"] = request["parentRunId"]
        opening["protocolVersion"] = PROTOCOL_VERSION
        super().__init__(_SharedRun(request), opening, None)

    @property
    def messages(self) -> list[Message]:
        """A copy of the thread as the client now holds it: the input's messages and this run's."""
        for writer in self._writers():
            writer._messages.catch_up()
        for arguments, _ in self._run.open_calls.values():
            arguments.catch_up()
        return copied(self._run.client.reducer.messages())

    def messages_snapshot(
        self, messages: Iterable[object] | None = None, **fields: Unpack[Fields]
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
        closing: list[JsonObject] = []
        for writer in self._writers():
            closing += writer._messages.end_all({}) + writer._close_calls()
        events = self._emit(*closing, snapshot)
        self._run.call_ids.learn(snapshot["messages"])
        return events

    def finish(
        self,
        result: object = None,
        interrupts: Sequence[object] | None = None,
        usage: object = None,
        *,
        pending: Sequence[str] | None = None,
        **fields: Unpack[Fields],
    ) -> list[Event]:
        """Closes all that is open, and ends the run with `interrupts`, or else as a success.

        `pending` lists the ids of the calls that the client should carry out. By default they are
        this run's calls to the input's `tools` that have no result. An interrupt is given an `id`
        if it has none, and the `subagentRunId` of the call that it names. `usage` is one entry or a
        list of them, with keys in camelCase or snake_case.

        Raises `ProtocolError` if `pending` names a call that is not waiting for a result. A run
        with interrupts cannot declare calls, so it may then name only calls to the input's tools.
        """
        self._check_active()
        outcome = None
        wire_ids = self._frontend_calls() if pending is None else self._declared_calls(pending)
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": list(map(_with_id, _as_list(interrupts)))}
            for wire_id in filterfalse(self._is_frontend_call, wire_ids):
                problem = "is not to one of the input's tools, and an interrupt cannot declare it"
                raise ProtocolError(f"the pending call {quote(wire_id)} {problem}")
        elif wire_ids:
            outcome = {"type": "success", "pendingToolCallIds": wire_ids}
        return self._finish(result, outcome, usage, fields)

    def cancel(self, usage: object = None, **fields: Unpack[Fields]) -> list[Event]:
        """Ends a run that was stopped on purpose before its work was done."""
        return self._finish(None, {"type": "cancelled"}, usage, fields)

    def fail(
        self, message: str, code: str | None = None, usage: object = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Ends the run as failed, even after `finish`. Open tool calls stay incomplete."""
        if self._run.ended_by != "RUN_FINISHED":
            self._check_active()
        usage = _usage_entries(usage)
        error = checked_event("RUN_ERROR", fields, message=message, code=code, usage=usage)
        self._run.ended_by = "RUN_ERROR"
        events = [event for writer in self._writers() for event in writer._messages.end_all({})]
        for arguments, _ in self._run.open_calls.values():
            events += arguments.flush()
        return self._emit(*events, error)

    def _writers(self) -> list[AgentWriter]:
        return [*self._run.subagents.values(), self]

    def _is_frontend_call(self, wire_id: str) -> bool:
        call = self._run.client.reducer.history.newest_call(wire_id)
        return call is not None and not call.results and call.name() in self._tools

    def _frontend_calls(self) -> list[str]:
        return list(filter(self._is_frontend_call, self._run.call_ids.made))

    def _declared_calls(self, ids: Sequence[str]) -> list[str]:
        """Returns the wire ids of the calls that `pending` names."""
        call_ids, claims, wire_ids = self._run.call_ids, Claims(self._run.delegated.taken), []
        for id in _as_list(ids):
            require_text(id, "a pending call's id")
            wire_ids.append(call_ids.claim(None, str(id), claims))
            if not call_ids.is_waiting(wire_ids[-1]):
                raise ProtocolError(f"no tool call {quote(str(id))} is waiting for a result")
        return list(dict.fromkeys(wire_ids))

    def _finish(
        self, result: object, outcome: object, usage: object, given: Keywords
    ) -> list[Event]:
        self._check_active()
        members = {"result": result, "outcome": outcome, "usage": _usage_entries(usage)}
        finished = checked_event("RUN_FINISHED", given, **self._ids, **members)
        checked_outcome = finished.get("outcome", {})
        interrupts: list[Interrupt] = checked_outcome.get("interrupts", [])
        self._settle_ids(interrupts)
        is_cancelled = checked_outcome.get("type") == "cancelled"
        suspended = self._suspended(interrupts, checked_outcome.get("pendingToolCallIds", []))
        events: list[Event] = []
        for subagent in reversed(self._run.subagents.values()):
            events += subagent._end_with_run(is_cancelled, suspended.get(subagent.id))
        if is_cancelled:
            events += self._emit(*self._close_calls(are_cut_off=True))
        self._run.ended_by = "RUN_FINISHED"
        return _with_one_time(events + self._end(finished))

    def _suspended(
        self, interrupts: list[Interrupt], pending: list[str]
    ) -> dict[str | None, list[str]]:
        """Returns the subagents that wait for the client, each with the ids of its interrupts.

        An interrupt holds up all of them. A pending call holds up its caller, and those above it.
        """
        subagents = self._run.subagents
        waiting = subagents if interrupts else map(self._run.call_ids.caller_of, pending)
        suspended: dict[str | None, list[str]] = {id: [] for id in waiting}
        for each in interrupts:
            suspended.setdefault(each.get("subagentRunId"), []).append(each["id"])
        for subagent in reversed(subagents.values()):
            if subagent.id in suspended and subagent._parent:
                suspended.setdefault(subagent._parent._subagent_id, [])
        return suspended

    def _settle_ids(self, interrupts: list[Interrupt]) -> None:
        """Refuses interrupts that share an id, and gives each its call's wire id and subagent."""
        if len({each["id"] for each in interrupts}) < len(interrupts):
            raise ProtocolError(
                "two interrupts have the same id, so they could not both be answered"
            )
        # A call that a subagent serves is under way, so an interrupt means it last.
        run, claims = self._run, Claims(self._run.delegated.taken)
        for each in interrupts:
            if "toolCallId" in each:
                wire_id = run.call_ids.claim(each.get("subagentRunId"), each["toolCallId"], claims)
                each["toolCallId"] = wire_id
                if (caller := run.call_ids.caller_of(wire_id)) is not None:
                    each.setdefault("subagentRunId", caller)


class SubagentWriter(AgentWriter):
    """Writes one subagent's part of a run. It may interleave with the run's other writers."""

    @property
    def id(self) -> str:
        """The `subagentRunId` that this writer's events carry."""
        return str(self._subagent_id)

    def finish(self, result: object = None, **fields: Unpack[SubagentEndFields]) -> list[Event]:
        """Closes what the subagent has open, and ends it."""
        self._check_active()
        return self._end(checked_event("SUBAGENT_FINISHED", fields, **self._tag, result=result))

    def fail(self, message: str, code: str | None = None, **fields: Unpack[Fields]) -> list[Event]:
        """Ends the subagent as failed, and gives its unanswered calls a result. The run goes on."""
        self._check_active()
        error = checked_event("SUBAGENT_ERROR", fields, **self._tag, message=message, code=code)
        events: list[Event] = self._emit(*self._close_calls(are_cut_off=True))
        # Clients take any call without a result for one that they should carry out.
        for wire_id in filter(self._run.call_ids.is_waiting, self._calls):
            events += self.tool_result(wire_id, _UNANSWERED)
        return _with_one_time(events + self._end(error))

    def _end_with_run(self, is_cancelled: bool, interrupt_ids: list[str] | None) -> list[Event]:
        """`interrupt_ids` is None unless the subagent is suspended."""
        if self._has_ended or self._opening:
            return []
        if is_cancelled:
            return self.fail("The run was cancelled.", "cancelled")
        ending: JsonObject = {"type": "SUBAGENT_FINISHED", **self._tag}
        if interrupt_ids is not None:
            outcome: JsonObject = {"type": "suspended"}
            if interrupt_ids:
                outcome["interruptIds"] = [*interrupt_ids]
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


def _usage_entries(usage: object) -> list[object] | None:
    return [_in_camel_case(entry) for entry in _as_list(usage)] or None


def _in_camel_case(usage: object) -> object:
    """A key that is there in both spellings stays as it is, for the event's check to refuse."""
    if not isinstance(usage, Mapping):
        return usage
    renamed = {old: new for old, new in _USAGE_KEYS.items() if new not in usage}
    return {renamed.get(key, key): value for key, value in usage.items()}


def _with_id(interrupt: object) -> object:
    if isinstance(interrupt, Mapping) and interrupt.get("id") is None:
        return {**interrupt, "id": new_id()}
    return interrupt
