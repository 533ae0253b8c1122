"""Tracks what a run's client holds of the thread, for the agent that writes the run."""

from collections.abc import Mapping

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.reporting import quote
from agui_codec.conversation.content import as_received
from agui_codec.conversation.diff import json_diff
from agui_codec.errors import EncodeError, ProtocolError
from agui_codec.events import RunAgentInput
from agui_codec.wire.encoder import encode_sse

# Stands for a value that the client may not have. It differs from every JSON value.
_UNKNOWN = object()


class ClientView:
    """The ids, the state and the activities that a client holds, starting from a run's input.

    The `check_` methods raise `ProtocolError` and change nothing. A message's `author` is whatever
    may add to it, or None if it cannot be continued.
    """

    def __init__(self, run_input: RunAgentInput) -> None:
        self.call_names: dict[str, str] = {}
        self.answered_calls: set[str] = set()
        self._roles_and_authors: dict[str, tuple[str, object]] = {}
        self._is_resumed = bool(run_input.get("resume"))
        # An input without a state does not say whether the client holds {} or null.
        self._state: object = run_input.get("state", _UNKNOWN)
        # By its id, each activity's other fields and its content.
        self._activities: dict[str, tuple[JsonObject, Json]] = {}
        for message in run_input["messages"]:
            self.add_message(message["id"], message["role"])
            if message["role"] == "assistant":
                for call in message.get("toolCalls", ()):
                    self.add_call(call["id"], call["function"]["name"])
            elif message["role"] == "tool":
                self.answered_calls.add(message["toolCallId"])

    def check_message(self, message_id: str, role: str, author: object = None) -> None:
        """Refuses an id that another message has, since a client would add to that message."""
        if self._roles_and_authors.get(message_id, (role, author)) != (role, author):
            raise ProtocolError(f"the id {quote(message_id)} belongs to another message")

    def add_message(self, message_id: str, role: str, author: object = None) -> None:
        """Records that the client holds this message."""
        self._roles_and_authors[message_id] = role, author

    def check_call(self, call_id: str) -> None:
        """Refuses a used id, since clients disagree on what a second start does to a call."""
        if call_id in self.call_names or call_id in self.answered_calls:
            raise ProtocolError(
                f"the id {quote(call_id)} belongs to a tool call that is closed, or another agent's"
            )

    def add_call(self, call_id: str, name: str) -> None:
        """Records a tool call that has no result yet."""
        self.call_names[call_id] = name
        self.answered_calls.discard(call_id)

    def add_result(self, call_id: str, message_id: str) -> None:
        """Records a call's result, or raises `ProtocolError` if the thread has no place for it."""
        if call_id in self.answered_calls:
            raise ProtocolError(f"the tool call {quote(call_id)} already has a result")
        # An agent that keeps its own threads may be resumed without the history.
        if call_id not in self.call_names and not self._is_resumed:
            raise ProtocolError(f"there is no tool call {quote(call_id)} to give a result to")
        # A result is never continued, so it is checked under an author that no message has.
        self.check_message(message_id, "tool", object())
        self.add_message(message_id, "tool")
        self.answered_calls.add(call_id)

    def update_state(self, state: Json, fields: JsonObject) -> list[JsonObject]:
        """Records `state`, and returns the event, if any, that gives it to the client.

        `fields` are the event's other fields.
        """
        old, self._state = self._state, state
        snapshot = {"type": "STATE_SNAPSHOT", "snapshot": state, **fields}
        patch = json_diff(old, state)
        return (
            _smaller(snapshot, {"type": "STATE_DELTA", **fields, "delta": patch}) if patch else []
        )

    def update_activity(self, id: str, content: Json, fields: JsonObject) -> list[JsonObject]:
        """Records an activity's content, and returns the event, if any, as `update_state` does."""
        self.check_message(id, "activity")
        self.add_message(id, "activity")
        old_fields, old = self._activities.get(id, (None, None))
        self._activities[id] = fields, content
        snapshot = {"type": "ACTIVITY_SNAPSHOT", **fields, "content": content}
        patch = json_diff(old if old_fields == fields else _UNKNOWN, content)
        delta = {"type": "ACTIVITY_DELTA", **fields, "patch": patch}
        return _smaller(snapshot, delta) if patch else []


def _smaller(snapshot: Mapping[str, object], delta: Mapping[str, object]) -> list[JsonObject]:
    """Returns a copy of the shorter event, so that changing it cannot change the view."""
    try:
        is_delta_smaller = len(encode_sse(delta)) < len(encode_sse(snapshot))
    except EncodeError:
        is_delta_smaller = False  # An operation nests its value deeper than a snapshot does.
    return [as_received(delta if is_delta_smaller else snapshot)]
