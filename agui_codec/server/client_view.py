"""Folds a writer's events as its client will, to tell which ids are free and what has changed."""

from agui_codec._base.hints import JsonObject
from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.reporting import quote
from agui_codec.conversation.diff import diff_if_plain, is_longer_than
from agui_codec.conversation.reducer import Reducer
from agui_codec.errors import EncodeError, ProtocolError
from agui_codec.events import RunAgentInput
from agui_codec.server.building import Keywords, checked_event, require_text
from agui_codec.server.call_ids import unused_id
from agui_codec.wire.encoder import encode_sse

# Stands for a value that the client may not have. It differs from every JSON value.
_UNKNOWN = object()
# For each kind of update, the keys of a snapshot's value and of a patch, and the depth that the
# value has left at its place in the next run's input.
_FORMS = {
    "STATE": ("snapshot", "delta", MAX_DEPTH - 1),
    "ACTIVITY": ("content", "patch", MAX_DEPTH - 3),
}


class ClientView:
    """The thread that a client holds, from a run's input and the events that have been folded.

    It takes over the messages and the state of the input. Only `fold` changes the thread.
    """

    def __init__(self, run_input: RunAgentInput) -> None:
        self.reducer = Reducer(run_input["messages"], run_input.get("state"), lambda warning: None)
        # An input without a state does not say whether the client holds {} or null.
        self._knows_state = "state" in run_input
        # The message ids that this run has sent. They stay taken if a snapshot drops them.
        self._written_ids: set[object] = set()
        self._numbers: dict[str, int] = {}

    def fold(self, event: JsonObject) -> None:
        """Applies an event that is about to be sent to the thread."""
        self.reducer.apply(event)
        if event["type"] == "STATE_SNAPSHOT":
            self._knows_state = True
        elif event["type"] == "ACTIVITY_SNAPSHOT":
            self._written_ids.add(event["messageId"])

    def claim_id(self, message_id: str) -> str:
        """Returns the id for a new message, with a number if another message has had it."""
        wire_id = unused_id(message_id, self._is_taken, self._numbers)
        self._written_ids.add(wire_id)
        return wire_id

    def state_update(self, state: object, tag: JsonObject, given: Keywords) -> list[JsonObject]:
        """Returns the event, if one is needed, that gives the client this state."""
        old = self.reducer.state if self._knows_state else _UNKNOWN
        return _update("STATE", old, state, tag, given)

    def activity_update(
        self, id: str, activity_type: str, content: object, tag: JsonObject, given: Keywords
    ) -> list[JsonObject]:
        """Returns the event, if one is needed, that gives an activity this content.

        Any agent may replace any activity. A delta is sent only for one that this run has written,
        and whose agent and type stay the same.
        """
        require_text(id, "the message's id")
        held = self.reducer.message(id)
        old: object = _UNKNOWN
        if held is not None:
            if held["role"] != "activity":
                raise ProtocolError(f"the id {quote(id)} belongs to another message")
            is_own = held.get("subagentRunId") == tag.get("subagentRunId")
            is_same = is_own and held["activityType"] == activity_type
            if is_same and id in self._written_ids and "replace" not in given:
                old = held["content"]
        members: JsonObject = {"messageId": id, "activityType": activity_type, **tag}
        return _update("ACTIVITY", old, content, members, given)

    def _is_taken(self, message_id: str) -> bool:
        return message_id in self._written_ids or self.reducer.history.find(message_id) is not None


def _update(
    prefix: str, old: object, new: object, members: JsonObject, given: Keywords
) -> list[JsonObject]:
    """Returns the smaller of a delta and a snapshot, or no event if the value is unchanged.

    Building a snapshot copies the whole value. So that is done only if the value is not plain JSON,
    or if the snapshot could be the smaller.
    """
    value_key, patch_key, levels = _FORMS[prefix]

    def snapshot_of(value: object) -> JsonObject:
        return checked_event(f"{prefix}_SNAPSHOT", given, **members, **{value_key: value})

    if old is _UNKNOWN:
        return [snapshot_of(new)]
    patch = diff_if_plain(old, new, levels)
    if patch is None:
        snapshot = snapshot_of(new)
        new = snapshot[value_key]
        patch = diff_if_plain(old, new, levels)
        if patch is None:
            return [snapshot]
    try:
        delta = checked_event(f"{prefix}_DELTA", given, **members, **{patch_key: patch})
    except EncodeError:
        return [snapshot_of(new)]  # An operation nests its value deeper than a snapshot does.
    if not patch:
        return []
    size = len(encode_sse(delta))
    if is_longer_than(new, size):
        return [delta]
    snapshot = snapshot_of(new)
    return [delta if size < len(encode_sse(snapshot)) else snapshot]
