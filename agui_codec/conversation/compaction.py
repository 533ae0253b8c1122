"""Shortens checked events so that they fold alike, onto any messages and any state.

The first pass joins the deltas of each message or call. It never moves a delta past an event that
could change which message it goes into. The second pass merges each run's state changes, as far as
that can be done without knowing the state that the run began with.
"""

import json
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, TypeAlias

from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.objects import without
from agui_codec.conversation.reducer import REASONING_SUFFIX, Reducer
from agui_codec.errors import ProtocolError
from agui_codec.events import (
    Event,
    ReasoningMessageContentEvent,
    StateDeltaEvent,
    StateSnapshotEvent,
    TextMessageContentEvent,
    ToolCallArgsEvent,
)
from agui_codec.schema.event_kinds import REASONING_ITEM, STREAMED, Item
from agui_codec.wire.values import as_dict

# The result must be readable again under the default limit. JSON may spend six bytes on a
# character, and protobuf more than JSON on a value.
_MAX_JOINED_LENGTH = DEFAULT_MAX_FRAME_SIZE // 8
_MAX_SNAPSHOT_LENGTH = DEFAULT_MAX_FRAME_SIZE // 8

_BOUNDARIES = ("RUN_STARTED", "RUN_FINISHED", "RUN_ERROR")
# These can replace or remove what an open item is streamed into.
_REPLACING = (*_BOUNDARIES, "MESSAGES_SNAPSHOT", "ACTIVITY_SNAPSHOT", "TOOL_CALL_RESULT")
_ITEMS = {
    name: item for item in STREAMED for name in (item.start, item.delta, item.end, item.chunk)
}

_Key: TypeAlias = tuple[Item, str]
_Delta: TypeAlias = TextMessageContentEvent | ReasoningMessageContentEvent | ToolCallArgsEvent
_StateChange: TypeAlias = StateSnapshotEvent | StateDeltaEvent


def compact_events(events: Iterable[ObjectLike]) -> list[Event]:
    """Shortens checked events for storage, so that they fold to the same messages and state.

    The deltas of a message or a call become one, in the place of the first and with its
    `timestamp`. Their `metadata` is merged, and their `rawEvent` dropped. A tool result, or a
    snapshot of messages or of an activity, starts a new delta.

    If a run has a `STATE_SNAPSHOT`, its state events become one snapshot, unless that would be
    longer. Otherwise its patches are kept, but of successive ones that only replace one path with a
    number, text, boolean or null, only the last. All other events are kept, in order.

    A joined delta or a new snapshot stays within 1,048,576 characters, so that the default
    `max_frame_size` admits it. A run whose patches use up the budget for copies may fold
    differently afterwards.

    Args:
        events: Checked events, as from `read_events`, or their official models. None is changed.

    Returns:
        A new list of dicts. Those that needed no change are not copied.

    Raises:
        ProtocolError: An event is a `*_CHUNK`, which has to be expanded first.
    """
    joiner = _DeltaJoiner()
    for event in events:
        joiner.add(as_dict(event))
    return _with_state_collapsed(joiner.events())


class _JoinedDeltas:
    """Deltas of one message or tool call, which become one event in the place of the first."""

    def __init__(self, first: _Delta, place: int) -> None:
        self.place = place
        self._first = first
        self._pieces: list[str] = []
        self._metadata: dict[str, object] | None = None
        self._length = 0
        self.add(first)

    def has_room_for(self, delta: str) -> bool:
        return self._length + len(delta) <= _MAX_JOINED_LENGTH

    def add(self, event: _Delta) -> None:
        self._pieces.append(event["delta"])
        self._length += len(event["delta"])
        if "metadata" in event:
            self._metadata = self._metadata or {}
            self._metadata.update(event["metadata"])

    def event(self) -> _Delta:
        if len(self._pieces) == 1:
            return self._first
        event = self._first.copy()
        event.pop("rawEvent", None)
        event["delta"] = "".join(self._pieces)
        if self._metadata is not None:
            event["metadata"] = self._metadata
        return event


class _DeltaJoiner:
    """Moves a delta up to an earlier one, but never past an event that bears on where it goes."""

    def __init__(self) -> None:
        self._output: list[Event | _JoinedDeltas] = []
        # This holds the latest deltas of each item that has started since the last replacing event.
        self._started: dict[_Key, _JoinedDeltas | None] = {}
        # This holds those of any other item. It may have lost its message, and any start or end may
        # give it another, so those events clear this.
        self._unstarted: dict[_Key, _JoinedDeltas | None] = {}
        # Two ids can name one reasoning message, so its events keep their order. This has the
        # place of the last for each stem of an id.
        self._last_reasoning: dict[str, int] = {}

    def add(self, event: Any) -> None:
        item = _ITEMS.get(event["type"])
        if item is None:
            self._output.append(event)
            if event["type"] in _REPLACING:
                self._started.clear()
                self._unstarted.clear()
        elif event["type"] == item.chunk:
            problem = f"{item.chunk} must be expanded first, by read_events or check_events"
            raise ProtocolError(problem, event_type=item.chunk)
        else:
            add = self._add_delta if event["type"] == item.delta else self._add_start_or_end
            place = add(event, (item, event[item.id_key]))
            if item is REASONING_ITEM:
                self._last_reasoning[_stem(event["messageId"])] = place

    def events(self) -> list[Event]:
        return [each.event() if isinstance(each, _JoinedDeltas) else each for each in self._output]

    def _add_start_or_end(self, event: Event, key: _Key) -> int:
        self._unstarted.clear()
        self._started.pop(key, None)
        if event["type"] == key[0].start:
            self._started[key] = None
        self._output.append(event)
        return len(self._output) - 1

    def _add_delta(self, event: _Delta, key: _Key) -> int:
        latest = self._started if key in self._started else self._unstarted
        joined = latest.get(key)
        if joined is not None and self._may_join(joined, event, key):
            joined.add(event)
        else:
            joined = latest[key] = _JoinedDeltas(event, len(self._output))
            self._output.append(joined)
        return joined.place

    def _may_join(self, joined: _JoinedDeltas, event: _Delta, key: _Key) -> bool:
        item, item_id = key
        if item is REASONING_ITEM and joined.place < self._last_reasoning[_stem(item_id)]:
            return False
        return joined.has_room_for(event["delta"])


def _stem(message_id: str) -> str:
    return message_id.partition(REASONING_SUFFIX)[0]


def _with_state_collapsed(events: list[Event]) -> list[Event]:
    """Merges state changes run by run, since an application may change the state between runs."""
    runs: list[dict[int, _StateChange]] = [{}]
    for place, event in enumerate(events):
        if event["type"] in _BOUNDARIES:
            runs.append({})
        elif event["type"] == "STATE_SNAPSHOT" or event["type"] == "STATE_DELTA":
            runs[-1][place] = event
    output: list[Event | None] = [*events]
    for changes in filter(None, runs):
        # The changes that are kept take the last of the run's places.
        kept = _collapsed(list(changes.values()))
        for place in reversed(changes):
            output[place] = kept.pop() if kept else None
    return [event for event in output if event is not None]


def _collapsed(changes: list[_StateChange]) -> list[_StateChange]:
    snapshots = [place for place, each in enumerate(changes) if each["type"] == "STATE_SNAPSHOT"]
    if snapshots:
        changes = changes[snapshots[-1] :]
    if snapshots and len(changes) > 1:
        snapshot = _final_snapshot(changes)
        if _length(snapshot) <= min(_length(changes), _MAX_SNAPSHOT_LENGTH):
            return [snapshot]
    # A patch fails or applies as a whole, so two cannot become one where the state is not known.
    return [each for each, later in pairwise(changes) if not _hides(later, each)] + changes[-1:]


def _final_snapshot(changes: list[_StateChange]) -> StateSnapshotEvent:
    reducer = Reducer((), None, lambda _: None)
    for change in changes:
        reducer.apply(change)
    # The rest of the last change, such as its timestamp, passes to the snapshot.
    rest: Any = without(dict(changes[-1]), "delta", "rawEvent")
    snapshot: StateSnapshotEvent = rest | {"type": "STATE_SNAPSHOT", "snapshot": reducer.state}
    return snapshot


def _hides(later: _StateChange, earlier: _StateChange) -> bool:
    """Tells whether a patch makes the one before it needless, since both replace the same path."""
    if later["type"] != "STATE_DELTA" or earlier["type"] != "STATE_DELTA":
        return False
    if len(later["delta"]) != 1 or len(earlier["delta"]) != 1:
        return False
    (first,), (second,) = earlier["delta"], later["delta"]
    if first["op"] != "replace" or second["op"] != "replace" or first["path"] != second["path"]:
        return False
    # An object or an array might be too deep for its place.
    return not isinstance(second["value"], (dict, list))


def _length(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":")))
