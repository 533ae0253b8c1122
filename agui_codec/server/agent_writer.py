"""What an agent and its subagents can all write.

Each method checks all that it is given before it changes anything, so a call that raises leaves
the run as it was.
"""

from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, only
from agui_codec.conversation.arguments import CUT_OFF
from agui_codec.conversation.content import tool_content
from agui_codec.errors import ProtocolError
from agui_codec.events import Event
from agui_codec.server.ledger import (
    Ledger,
    Stream,
    checked,
    new_id,
    require_text,
    smaller_update,
)


class AgentWriter:
    """The methods that `RunWriter` and `SubagentWriter` share. Each returns events to send."""

    def __init__(self, ledger: Ledger, opening: JsonObject, parent: "AgentWriter | None") -> None:
        self._ledger = ledger
        self._opening: JsonObject | None = opening
        self._parent = parent
        self._tag = only(opening, "subagentRunId")
        self._has_ended = False
        # The open message, and whether its role is "assistant" or "reasoning".
        self._message: Stream | None = None
        self._role = ""
        # The assistant message that the next tool call joins.
        self._turn_id: str | None = None
        self._calls: dict[str, Stream] = {}
        self._steps: dict[str, None] = {}

    def start(self) -> list[Event]:
        """Starts now. Otherwise the first other call does."""
        self._check_active()
        return self._started()

    def text(self, delta: str, *, message_id: str | None = None) -> list[Event]:
        """Extends the open assistant message, or opens one. Another `message_id` opens another."""
        return self._say("assistant", delta, message_id)

    def reasoning(self, delta: str, *, message_id: str | None = None) -> list[Event]:
        """As `text`, for the model's reasoning."""
        return self._say("reasoning", delta, message_id)

    def encrypted_value(self, value: str, *, tool_call_id: str | None = None) -> list[Event]:
        """Gives a provider's opaque value to a tool call, or to the reasoning, which that ends."""
        self._check_active()
        event = checked(
            "REASONING_ENCRYPTED_VALUE",
            subtype="message" if tool_call_id is None else "tool-call",
            entityId="" if tool_call_id is None else tool_call_id,
            encryptedValue=value,
            **self._tag,
        )
        if tool_call_id is not None:
            self._check_own_call(tool_call_id)
            return self._started(event)
        events = [] if self._role == "reasoning" else self._open_message("reasoning", new_id())
        assert self._message is not None
        event["entityId"] = self._message.address["messageId"]
        return self._started(*events, *self._end_turn(), event)

    def end_message(self) -> list[Event]:
        """Closes the open text or reasoning, so that what follows is a new message."""
        self._check_active()
        return self._started(*self._end_turn())

    def tool_call(self, id: str, name: str | None = None, delta: str = "") -> list[Event]:
        """Opens a call, or extends its arguments. Only the first piece needs the `name`."""
        self._check_active()
        require_text(id, "the tool call's id")
        require_text(delta, "the delta")
        if id not in self._calls:
            return self._started(*self._open_call(id, name), *self._calls[id].extend(delta))
        if name and name != self._ledger.call_names[id]:
            raise ProtocolError(f"the tool call {quote(id)} was opened under another name")
        return self._started(*self._calls[id].extend(delta))

    def end_tool_call(self, id: str) -> list[Event]:
        """Says that the arguments are complete. Otherwise the result, or finishing, does."""
        self._check_active()
        self._check_own_call(id)
        return self._started(*self._close_call(id))

    def tool_result(
        self, id: str, content: object, *, message_id: str | None = None
    ) -> list[Event]:
        """Answers a call. `content` is text or a list of parts; another value becomes JSON text."""
        self._check_active()
        content = tool_content(content)
        message_id = new_id() if message_id is None else message_id
        result = checked(
            "TOOL_CALL_RESULT", messageId=message_id, toolCallId=id, content=content, **self._tag
        )
        ledger = self._ledger
        ledger.check_result(id)
        ledger.check_message_id(message_id, "tool", result)
        ledger.messages[message_id] = "tool", None
        ledger.answered.add(id)
        caller = ledger.callers.get(id, self)
        return self._started(*self._end_turn(), *caller._close_call(id), result)

    def start_step(self, name: str) -> list[Event]:
        """Opens a step. Steps may overlap. Each end of a step also ends the open message."""
        self._check_active()
        started = checked("STEP_STARTED", stepName=name, **self._tag)
        if name in self._steps:
            raise ProtocolError(f"the step {quote(name)} is already running")
        self._steps[name] = None
        return self._started(*self._end_turn(), started)

    def finish_step(self, name: str) -> list[Event]:
        """Closes a step."""
        self._check_active()
        finished = checked("STEP_FINISHED", stepName=name, **self._tag)
        if name not in self._steps:
            raise ProtocolError(f"the step {quote(name)} is not running")
        del self._steps[name]
        return self._started(*self._end_turn(), finished)

    def state(self, value: object) -> list[Event]:
        """Brings the client's state to `value`, by a snapshot or a delta, whichever is smaller."""
        self._check_active()
        snapshot = checked("STATE_SNAPSHOT", snapshot=value, **self._tag)
        old, self._ledger.state = self._ledger.state, snapshot["snapshot"]
        delta = {"type": "STATE_DELTA", **self._tag}
        return self._started(*smaller_update(old, snapshot, "snapshot", delta, "delta"))

    def activity(self, id: str, activity_type: str, content: object) -> list[Event]:
        """Shows or updates an activity, such as a plan, as `state` does. `content` is an object."""
        self._check_active()
        address = {"messageId": id, "activityType": activity_type, **self._tag}
        snapshot = checked("ACTIVITY_SNAPSHOT", **address, content=content)
        self._ledger.check_message_id(id, "activity", None)
        self._ledger.messages[id] = "activity", None
        last, self._ledger.activities[id] = self._ledger.activities.get(id, {}), snapshot
        is_same = only(last, "messageId", "activityType", "subagentRunId") == address
        old = last["content"] if is_same else ...
        delta = {"type": "ACTIVITY_DELTA", **address}
        return self._started(*smaller_update(old, snapshot, "content", delta, "patch"))

    def _check_active(self) -> None:
        if self._ledger.ended_by:
            raise ProtocolError(f"the run has already ended, with {self._ledger.ended_by}")
        if self._has_ended:
            raise ProtocolError(f"the subagent {quote(self._tag['subagentRunId'])} has ended")

    def _check_own_call(self, call_id: str) -> None:
        require_text(call_id, "the tool call's id")
        if self._ledger.callers.get(call_id) is not self:
            raise ProtocolError(f"this agent has made no tool call {quote(call_id)} in this run")

    def _started(self, *events: JsonObject) -> list[Any]:
        """`events`, behind whatever has yet to be announced."""
        if self._opening is None:
            return list(events)
        opening, self._opening = self._opening, None
        return [*(self._parent._started() if self._parent else ()), opening, *events]

    def _say(self, role: str, delta: str, message_id: str | None) -> list[Any]:
        self._check_active()
        require_text(delta, "the delta")
        message = self._message
        if message and role == self._role and message_id in (None, message.address["messageId"]):
            return message.extend(delta)
        message_id = new_id() if message_id is None else message_id
        self._ledger.check_message_id(message_id, role, self)
        if not delta:
            return self._started()
        events = self._open_message(role, message_id)
        assert self._message is not None
        return self._started(*events, *self._message.extend(delta))

    def _open_message(self, role: str, message_id: str) -> list[JsonObject]:
        events = self._end_turn()
        self._ledger.messages[message_id] = role, self
        address = {"messageId": message_id, **self._tag}
        prefix = "TEXT_MESSAGE" if role == "assistant" else "REASONING_MESSAGE"
        ends = [{"type": f"{prefix}_END", **address}]
        if role == "assistant":
            self._turn_id = message_id
        else:
            events.append({"type": "REASONING_START", **address})
            ends.append({"type": "REASONING_END", **address})
        self._message, self._role = Stream(f"{prefix}_CONTENT", ends, address), role
        return [*events, {"type": f"{prefix}_START", **address, "role": role}]

    def _close_message(self) -> list[JsonObject]:
        message, self._message, self._role = self._message, None, ""
        return message.close() if message else []

    def _end_turn(self) -> list[JsonObject]:
        self._turn_id = None
        return self._close_message()

    def _open_call(self, call_id: str, name: str | None) -> list[JsonObject]:
        ledger = self._ledger
        # Clients disagree on what a second start does to the arguments of the first.
        if call_id in ledger.call_names or call_id in ledger.answered:
            raise ProtocolError(
                f"the id {quote(call_id)} belongs to a tool call that is closed, or another agent's"
            )
        # The reference client takes an empty parent id for none.
        turn_id = self._turn_id or new_id()
        address = {"toolCallId": call_id, **self._tag}
        started = checked("TOOL_CALL_START", **address, toolCallName=name, parentMessageId=turn_id)
        self._turn_id, ledger.messages[turn_id] = turn_id, ("assistant", self)
        ledger.call_names[call_id], ledger.callers[call_id] = started["toolCallName"], self
        ends = [{"type": "TOOL_CALL_END", **address}]
        self._calls[call_id] = Stream("TOOL_CALL_ARGS", ends, address)
        return [*self._close_message(), started]

    def _close_call(self, call_id: str) -> list[JsonObject]:
        return self._calls.pop(call_id).close() if call_id in self._calls else []

    def _cut_off_calls(self) -> list[JsonObject]:
        """Closes the open calls, as the protocol demands, but says that they are not complete."""
        events = []
        for call_id in list(self._calls):
            *last_deltas, end = self._close_call(call_id)
            events += [*last_deltas, {**end, "metadata": {CUT_OFF: True}}]
        return events

    def _close_all(self) -> list[JsonObject]:
        events = self._end_turn()
        for call_id in list(self._calls):
            events += self._close_call(call_id)
        for name in reversed(self._steps):
            events.append({"type": "STEP_FINISHED", "stepName": name, **self._tag})
        self._has_ended = True
        return events
