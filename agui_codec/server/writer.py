"""Turns what an agent does into the events of a valid run.

A `RunWriter` and its `SubagentWriter`s share one `_SharedRun`. Every event that they return is also
folded by the reducer that a `Session` uses (`client_view.py`). So a writer keeps no model of the
thread of its own: it asks the folded thread which ids are taken, which calls have results and what
the state is. Plain deltas are the exception, for speed. They are folded together, when their
message or call ends or is read (`building.py`).

The writer knows a message or a call by two ids. The *provider's id* is the one that the caller got
from its model's API, and it may repeat. The *wire id* is the one that the client sees, and it is
unique in the thread. `call_ids.py` maps one to the other for calls. `messages.py` does that for
messages, and decides when each message ends.

Each method checks all that it is given before it changes anything, so a call that raises leaves the
run as it was.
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
        # The type of the event that ended the run, or empty while the run goes on.
        self.ended_by = ""
        self.subagents: dict[str, SubagentWriter] = {}
        # The calls that subagents serve.
        self.delegated = Claims()
        # For each call's wire id, the message that made the call. The call's result ends it.
        self.parents: dict[str, tuple[MessageWriter, Draft]] = {}
        # For each open call's wire id, the writer of its arguments and its splitter.
        self.open_calls: dict[str, tuple[DeltaWriter, CallSplitter]] = {}

    def close_call(
        self, wire_id: str, given: Keywords, is_cut_off: bool = False
    ) -> list[JsonObject]:
        """Returns the events that end a call's arguments, or none if the call is not open."""
        if wire_id not in self.open_calls:
            return []
        arguments, splitter = self.open_calls[wire_id]
        events = arguments.close(given)
        del self.open_calls[wire_id]
        if not is_cut_off:
            splitter.review()
        return events


class AgentWriter:
    """The methods that `RunWriter` and `SubagentWriter` share. `RunWriter` gives their rules."""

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
        """Starts the run or the subagent now. Otherwise the first other call starts it.

        Use it before a slow first token, or before an event that you build yourself.

        Args:
            **fields: The optional fields of RUN_STARTED, such as `input`, or of SUBAGENT_STARTED.

        Returns:
            The start event, behind those of any parents that had not started. The list is empty if
            this writer has started already.

        Raises:
            ProtocolError: Fields are given, but the start has already been written.
        """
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
        """Adds text to a message, and opens the message if it is new.

        A message with an id stays open beside others, so several speakers may interleave. It ends
        at `end_message`, at a result of one of its own calls, at a new `name` under its id, or with
        the run. A message without an id also ends at another message, at a call, at any tool's
        result, and where a step starts or finishes.

        Args:
            delta: The next piece of text. An emoji that is cut between two deltas is joined. An
                empty delta opens no message, but its id and fields are kept for the next text or
                call.
            message_id: The provider's id for the message. By default the text continues the message
                that was last written to, or opens one with a new id. An id whose message has ended,
                or that the thread already has, is sent with a number, as `<id>--2`.
            role: The speaker's role. A different role opens a new message.
            name: The speaker's name. A different name opens a new message.
            **fields: Optional fields for the message's start if this opens it, or else for the
                delta.

        Returns:
            The events to send.

        Raises:
            ProtocolError: `delta` is not a string, or `role` is not one of the four.
        """
        if role not in ("assistant", "user", "system", "developer"):
            raise ProtocolError(f"a text message cannot have the role {quote(str(role))}")
        return self._extend_message(role, delta, message_id, name, fields)

    def reasoning(
        self, delta: str, *, message_id: str | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Adds text to a reasoning message, and opens the message if it is new.

        Reasoning is closed at another message, at a call, at a tool's result, and where a step
        starts or finishes. Reasoning with an id is opened again by that id, until a tool's result,
        its encrypted value or `end_message` ends it.

        Args:
            delta: The next piece of reasoning, as for `text`.
            message_id: The provider's id for the reasoning, as for `text`.
            **fields: Optional fields for the message's start if this opens it, or else for the
                delta.

        Returns:
            The events to send.
        """
        return self._extend_message("reasoning", delta, message_id, None, fields)

    def encrypted_value(
        self,
        value: str,
        *,
        tool_call_id: str | None = None,
        message_id: str | None = None,
        **fields: Unpack[Fields],
    ) -> list[Event]:
        """Attaches a provider's opaque value, such as a signature, to a call or a message.

        Without either id, the value belongs to the open reasoning, and ends it. If no reasoning is
        open, or no message has `message_id`, an empty reasoning message is sent to hold the value.

        Args:
            value: The opaque value.
            tool_call_id: The provider's id of a call that this agent has made in this run.
            message_id: The provider's id of a message.
            **fields: The optional fields of REASONING_ENCRYPTED_VALUE.

        Returns:
            The events to send.

        Raises:
            ProtocolError: Both ids are given, the call is unknown, or the message is an activity or
                belongs to another agent.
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
        """Ends messages, so that whatever follows is a new message.

        Args:
            message_id: The provider's id of the text and reasoning to end. An id that names no open
                message is ignored. By default all of this agent's open messages end.
            **fields: The optional fields of each message's end.

        Returns:
            The events to send.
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
        """Opens a tool call, or adds to the arguments of one that is open. Several may be open.

        If calls are open under one id at the same time, give each an `index`. Without one, the
        writer decides from what comes under the id of an open call:

        - Another name, or the same name with a `{`, opens a second call if the arguments so far are
          a whole object. The same name with another `message_id` does so unless the arguments are
          unclosed.
        - The same name with a `{` at a place where an object could be nested adds to the arguments.
          A warning is logged if they do not end as JSON.
        - The same name with any other delta adds to the arguments, since some providers repeat the
          name with each.

        So two calls with the same id and name, and no arguments, look like one. Give such calls an
        `index`, or call `end_tool_call` between them.

        Args:
            id: The provider's id for the call. If the thread already has it, a new call is sent as
                `<id>--2` and so on. Go on using the provider's id.
            name: The tool's name. Only opening a call needs it.
            delta: The next piece of the arguments, as JSON text.
            message_id: The provider's id of the assistant message that makes the call. By default
                that is the message of the text or call just before, or else a new one.
            index: Tells apart calls that are open under one id, for example by their place in the
                model's response.
            **fields: Optional fields for the call's start if this opens it, or else for the delta.

        Returns:
            The events to send.

        Raises:
            ProtocolError: A new call has no name, or two calls under one id cannot be told apart.
                That is so if another name or message comes in the middle of the arguments, if `{`
                follows a whole object without the name, or if `{` comes with the name where JSON
                allows no object.
        """
        self._check_active()
        require_text(id, "the tool call's id")
        require_text(delta, "the delta")
        run = self._run
        wire_id = run.call_ids.newest.get((self._subagent_id, id, index))
        if wire_id is None or wire_id not in run.open_calls:
            return self._emit(*self._open_call(id, name, delta, message_id, index, fields))
        arguments, splitter = run.open_calls[wire_id]
        # Only the start of an object, or a change of name or message, can begin a second call.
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
        """Marks a call's arguments as complete. Otherwise its result or `finish` does that.

        Args:
            id: The provider's id. It means this agent's newest call with that id.
            index: The `index` that the call was opened with, to mean that call instead.
            **fields: The optional fields of TOOL_CALL_END.

        Returns:
            The events to send, which are none if the call has ended already.

        Raises:
            ProtocolError: This agent has made no such call in this run.
        """
        self._check_active()
        return self._emit(*self._run.close_call(self.wire_id(id, index=index), fields))

    def wire_id(self, id: str, *, index: int | None = None) -> str:
        """Returns the id under which a call was sent, which is the id that the client knows.

        Args:
            id: The provider's id. It means this agent's newest call with that id.
            index: The `index` that the call was opened with, to mean that call instead.

        Raises:
            ProtocolError: This agent has made no such call in this run.
        """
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
        """Gives the result of a tool call of this run or of the input, and ends the call if open.

        Args:
            id: The provider's id of the call. Calls that share an id take their results in order.
            content: Text, or a list in which every item is a valid content part with no unknown
                field. Any other value, even an empty list, is sent as JSON text.
            message_id: The id of the tool message. By default it gets a new one.
            index: The `index` that the call was opened with, to answer that call out of order.
            **fields: The optional fields of TOOL_CALL_RESULT.

        Returns:
            The events to send.

        Raises:
            ProtocolError: The call already has a result, or the thread has no such call. An unknown
                id is accepted if the input has `resume` entries, since an agent that keeps its own
                threads may be resumed without the history.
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
        """Starts a step, which is a phase of the work. It closes reasoning, and text without an id.

        Steps may overlap. The protocol allows one step of a name at a time, so steps that share a
        name are sent as one, from the first start to the last finish.

        Args:
            name: The step's name.
            **fields: The optional fields of STEP_STARTED.

        Returns:
            The events to send.
        """
        self._check_active()
        started = checked_event("STEP_STARTED", fields, stepName=name, **self._tag)
        self._open_steps[name] += 1
        events = [started] if self._open_steps[name] == 1 else []
        return self._emit(*self._messages.leave_current(), *events)

    def finish_step(self, name: str, **fields: Unpack[Fields]) -> list[Event]:
        """Finishes a step. It closes reasoning, and text without an id.

        Args:
            name: The name that the step was started with.
            **fields: The optional fields of STEP_FINISHED.

        Returns:
            The events to send.

        Raises:
            ProtocolError: This agent is running no step of that name.
        """
        self._check_active()
        finished = checked_event("STEP_FINISHED", fields, stepName=name, **self._tag)
        if name not in self._open_steps:
            raise ProtocolError(f"the step {quote(name)} is not running")
        self._open_steps[name] -= 1
        events = self._messages.leave_current()
        if not self._open_steps[name]:
            del self._open_steps[name]
            events.append(finished)
        return self._emit(*events)

    def state(self, value: object, **fields: Unpack[Fields]) -> list[Event]:
        """Brings the client's state to `value`, by a snapshot or a delta, whichever is smaller.

        The writer keeps its own copy of the state, beginning with the input's. So you may change
        your state in place, and pass the same object again.

        Args:
            value: The whole new state. Plain dicts, lists, strings and numbers are compared where
                they are, and only the changes are copied. A state that holds other values, such as
                a model or a date, is converted whole each time, which is much slower.
            **fields: The optional fields of STATE_SNAPSHOT or STATE_DELTA.

        Returns:
            The events to send. There is no state event if nothing has changed.
        """
        self._check_active()
        return self._emit(*self._run.client.state_update(value, self._tag, fields))

    def activity(
        self, id: str, activity_type: str, content: object, **fields: Unpack[ActivityFields]
    ) -> list[Event]:
        """Shows or updates an activity, such as a plan, by a snapshot or a delta as `state` does.

        Args:
            id: The id of the activity's message. Its first update in a run is always a snapshot.
            activity_type: The kind of activity, by which the client chooses how to show it.
            content: The whole new content, which must be a JSON object.
            **fields: The optional fields of ACTIVITY_SNAPSHOT. Giving `replace` forces a snapshot.

        Returns:
            The events to send. There is no activity event if nothing has changed.

        Raises:
            ProtocolError: `id` belongs to a message that is not an activity, or `content` is not an
                object.
        """
        self._check_active()
        client = self._run.client
        return self._emit(*client.activity_update(id, activity_type, content, self._tag, fields))

    def custom(self, name: str, value: object, **fields: Unpack[Fields]) -> list[Event]:
        """Writes a CUSTOM event. Messages and calls stay open.

        Args:
            name: The event's name. One without a vendor prefix, as `acme.progress` has, gives a
                `UserWarning`.
            value: Any value that has a JSON form.
            **fields: The optional fields of CUSTOM.

        Returns:
            The events to send.
        """
        self._check_active()
        event = checked_event("CUSTOM", fields, name=name, value=value, **self._tag)
        custom_event(event["name"], None)  # It warns of a name that has no vendor prefix.
        return self._emit(event)

    def raw(
        self, event: object, *, source: str | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Passes on another system's event as a RAW event. Messages and calls stay open.

        Args:
            event: Any value that has a JSON form.
            source: The name of the system that it comes from.
            **fields: The optional fields of RAW.

        Returns:
            The events to send.
        """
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
        """Makes a writer for one invocation of a subagent. That writer's first call starts it.

        Args:
            name: The subagent's name.
            id: The `subagentRunId` of this invocation. By default it gets a new one.
            description: What the subagent does, for the client to show.
            tool_call_id: The provider's id of the call that the subagent serves. Subagents take the
                waiting calls that share an id in order.
            **fields: The optional fields of SUBAGENT_STARTED, such as `parent_message_id`.

        Returns:
            The subagent's writer. There is nothing to send yet.

        Raises:
            ProtocolError: Another subagent of this run has `id`.
        """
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
        """Folds `events` and returns them, behind any start that has not been written yet."""
        earlier = []
        if self._opening is not None:
            events, self._opening = (self._opening, *events), None
            earlier = self._parent._emit() if self._parent else []
        for event in events:
            self._run.client.fold(event)
        return _with_shared_timestamp([*earlier, *events])

    def _extend_message(
        self, role: str, delta: str, message_id: str | None, name: str | None, given: Keywords
    ) -> list[Any]:
        """Writes text or reasoning. A delta of the current message, as most are, goes first."""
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
        """Returns the events that start a new call in its parent message, with its first delta."""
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
        """Closes this agent's open calls, since the protocol allows none when an agent finishes.

        With `are_cut_off`, each end says that the arguments are incomplete.
        """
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
    """Turns what an agent does into the events of a valid run.

    Each method that writes returns a list of events. Send every list, in the order of the calls,
    for example by yielding it to an `EventStream`. The writer sends RUN_STARTED with the first
    call, declares `protocolVersion`, makes any id that you do not give, and closes messages and
    calls when they must end. Use a writer and its subagents' writers from one thread at a time.
    Once the run has started, you may send a `custom_event`, a `raw_event` or a MESSAGES_SNAPSHOT of
    your own between the writer's lists.

    Pass ids as your model's API gives them, even if they repeat. A new message or call whose id the
    thread already has is sent with a number, as `<id>--2`. Go on using the provider's id, also in
    interrupts, for a subagent, in a snapshot, and in a later run that resumes the call.

    Each method that writes takes its event's optional fields as keywords, in snake_case. Every
    event has `metadata`, `raw_event` and `timestamp`. They go on the call's own event, and only
    `timestamp` also goes on the others in the list. An unknown keyword raises `TypeError`.

    A call that would break the run, such as one after the run's end, raises `ProtocolError`. A
    value that has no JSON form raises `EncodeError`. Such a call changes nothing, so the run can go
    on.

    Args:
        run_input: The request that the run answers, as a dict or an official `RunAgentInput`. The
            writer takes a copy.

    Raises:
        ProtocolError: `run_input` is not valid.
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
        """A copy of the thread as the client now holds it: the input's messages and this run's.

        It does not show events that you built and sent yourself.
        """
        for writer in self._writers():
            writer._messages.catch_up()
        for arguments, _ in self._run.open_calls.values():
            arguments.catch_up()
        return copied(self._run.client.reducer.messages())

    def messages_snapshot(
        self, messages: Iterable[object] | None = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Sends the whole thread as a MESSAGES_SNAPSHOT.

        Args:
            messages: Dicts or official models that replace the thread. Every open message and call
                is closed first, and ids that repeat get a number. By default the snapshot is the
                thread so far. That leaves out activities, so that the client keeps all of its own.
            **fields: The optional fields of MESSAGES_SNAPSHOT.

        Returns:
            The events to send.
        """
        self._check_active()
        if messages is None:
            # A snapshot with any activity makes the client drop all its other activities, and the
            # writer may not know them all, since clients leave them out of requests.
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
        """Closes all that is open, and ends the run as a success, or as interrupted.

        With interrupts, every active subagent is suspended. Without them, a subagent that has a
        pending call is suspended, as are those above it, and the other active subagents finish.

        Args:
            result: The run's result, as any value that has a JSON form.
            interrupts: What the run asks of the user, as dicts or official models. A dict without
                an `id` gets one. An interrupt that names a call, by its provider's id, gets that
                call's wire id and `subagentRunId`, and the subagent's end lists it in
                `interruptIds`.
            usage: The token counts, as one entry or a list. Keys may be camelCase or snake_case.
            pending: The provider's ids of the calls that the client should carry out, such as an
                earlier run's call that the user has now approved. By default they are this run's
                calls to the input's `tools` that have no result.
            **fields: The optional fields of RUN_FINISHED.

        Returns:
            The events to send, which end with RUN_FINISHED.

        Raises:
            ProtocolError: Two interrupts have the same id, or `pending` names a call that is not
                waiting for a result. A run with interrupts cannot declare calls, so `pending` may
                then name only calls to the input's tools.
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
        """Ends a run that was stopped on purpose before its work was done.

        Open calls are closed, with `agui_codec.cutOff` in their metadata, so that a session does
        not carry them out. Active subagents fail, with the code `cancelled`.

        Args:
            usage: The token counts, as for `finish`.
            **fields: The optional fields of RUN_FINISHED.

        Returns:
            The events to send, which end with a RUN_FINISHED whose outcome is `cancelled`.
        """
        return self._finish(None, {"type": "cancelled"}, usage, fields)

    def fail(
        self, message: str, code: str | None = None, usage: object = None, **fields: Unpack[Fields]
    ) -> list[Event]:
        """Ends the run as failed. This is allowed even after `finish`.

        Open messages are closed. Open calls are left open, so that no client acts on half of their
        arguments.

        Args:
            message: What went wrong. The client gets it as it is.
            code: A name for the failure that a program can test.
            usage: The token counts, as for `finish`.
            **fields: The optional fields of RUN_ERROR.

        Returns:
            The events to send, which end with RUN_ERROR.

        Raises:
            ProtocolError: The run has already failed.
        """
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
        """Tells whether a call is to one of the input's tools, and has no result."""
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
        """Ends the active subagents, newest first, and then the run, with this outcome."""
        self._check_active()
        members = {"result": result, "outcome": outcome, "usage": _usage_entries(usage)}
        finished = checked_event("RUN_FINISHED", given, **self._ids, **members)
        checked_outcome = finished.get("outcome", {})
        interrupts: list[Interrupt] = checked_outcome.get("interrupts", [])
        self._resolve_interrupts(interrupts)
        is_cancelled = checked_outcome.get("type") == "cancelled"
        suspended = self._suspended(interrupts, checked_outcome.get("pendingToolCallIds", []))
        events: list[Event] = []
        for subagent in reversed(self._run.subagents.values()):
            events += subagent._end_with_run(is_cancelled, suspended.get(subagent.id))
        if is_cancelled:
            events += self._emit(*self._close_calls(are_cut_off=True))
        self._run.ended_by = "RUN_FINISHED"
        return _with_shared_timestamp(events + self._end(finished))

    def _suspended(
        self, interrupts: list[Interrupt], pending: list[str]
    ) -> dict[str | None, list[str]]:
        """Returns the subagents that wait for the client, each with the ids of its interrupts.

        Any interrupt suspends every subagent. A pending call suspends the subagent that made it,
        and that subagent's parents.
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

    def _resolve_interrupts(self, interrupts: list[Interrupt]) -> None:
        """Refuses interrupts that share an id, and gives each its call's wire id and subagent."""
        if len({each["id"] for each in interrupts}) < len(interrupts):
            raise ProtocolError(
                "two interrupts have the same id, so they could not both be answered"
            )
        # A call that a subagent serves is already running, so an interrupt prefers any other.
        run, claims = self._run, Claims(self._run.delegated.taken)
        for each in interrupts:
            if "toolCallId" in each:
                wire_id = run.call_ids.claim(each.get("subagentRunId"), each["toolCallId"], claims)
                each["toolCallId"] = wire_id
                if (caller := run.call_ids.caller_of(wire_id)) is not None:
                    each.setdefault("subagentRunId", caller)


class SubagentWriter(AgentWriter):
    """Writes one subagent's part of a run. Get one from the `subagent` method of another writer.

    Its methods follow the rules of `RunWriter`, and put the subagent's id on each event. Its calls
    may interleave with those of the run's other writers. The first one sends SUBAGENT_STARTED. If
    the subagent is still active when the run finishes or is cancelled, the run's writer ends it.
    """

    @property
    def id(self) -> str:
        """The `subagentRunId` that this writer's events carry."""
        return str(self._subagent_id)

    def finish(self, result: object = None, **fields: Unpack[SubagentEndFields]) -> list[Event]:
        """Closes the subagent's open messages, calls and steps, and ends it. The run goes on.

        Args:
            result: The subagent's result, as any value that has a JSON form.
            **fields: The optional fields of SUBAGENT_FINISHED, such as `outcome`.

        Returns:
            The events to send, which end with SUBAGENT_FINISHED.
        """
        self._check_active()
        return self._end(checked_event("SUBAGENT_FINISHED", fields, **self._tag, result=result))

    def fail(self, message: str, code: str | None = None, **fields: Unpack[Fields]) -> list[Event]:
        """Ends the subagent as failed. The run goes on.

        Its open calls are closed and marked as cut off. Each of its calls without a result gets one
        that says that the subagent stopped, since a client might otherwise carry the call out.

        Args:
            message: What went wrong. The client gets it as it is.
            code: A name for the failure that a program can test.
            **fields: The optional fields of SUBAGENT_ERROR.

        Returns:
            The events to send, which end with SUBAGENT_ERROR.
        """
        self._check_active()
        error = checked_event("SUBAGENT_ERROR", fields, **self._tag, message=message, code=code)
        events: list[Event] = self._emit(*self._close_calls(are_cut_off=True))
        for wire_id in filter(self._run.call_ids.is_waiting, self._calls):
            events += self.tool_result(wire_id, _UNANSWERED)
        return _with_shared_timestamp(events + self._end(error))

    def _end_with_run(self, is_cancelled: bool, interrupt_ids: list[str] | None) -> list[Event]:
        """Ends the subagent because the run is ending, unless it has ended or never started.

        `interrupt_ids` is None if the subagent finishes, and a list if it is suspended.
        """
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


def _with_shared_timestamp(events: list[Any]) -> list[Any]:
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
    """Renames the snake_case keys of a usage entry.

    A key that is given in both spellings is left as it is, so that the event's check refuses it.
    """
    if not isinstance(usage, Mapping):
        return usage
    renamed = {old: new for old, new in _USAGE_KEYS.items() if new not in usage}
    return {renamed.get(key, key): value for key, value in usage.items()}


def _with_id(interrupt: object) -> object:
    if isinstance(interrupt, Mapping) and interrupt.get("id") is None:
        return {**interrupt, "id": new_id()}
    return interrupt
