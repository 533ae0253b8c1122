"""A shorter run that folds alike, whatever messages and state it is folded onto."""

import json
from collections.abc import Iterable
from typing import Any

from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.objects import JsonObject, without
from agui_codec.conversation.arguments import is_blank
from agui_codec.conversation.conversation import Conversation
from agui_codec.errors import ProtocolError
from agui_codec.events import Event
from agui_codec.schema.items import REASONING, STREAMED, TOOL_CALL, Item
from agui_codec.wire.values import as_dict

# So that the result can be read again with the default limit. JSON may spend six bytes on a
# character, and protobuf more than JSON on a value.
_MAX_JOINED_LENGTH = DEFAULT_MAX_FRAME_SIZE // 8
_MAX_SNAPSHOT_LENGTH = DEFAULT_MAX_FRAME_SIZE // 8

_BOUNDARIES = ("RUN_STARTED", "RUN_FINISHED", "RUN_ERROR")
# These can replace or remove what an open item is streamed into.
_REPLACING = (*_BOUNDARIES, "MESSAGES_SNAPSHOT", "ACTIVITY_SNAPSHOT", "TOOL_CALL_RESULT")
_ITEMS = {
    name: item for item in STREAMED for name in (item.start, item.delta, item.end, item.chunk)
}

_Key = tuple[Item, str]


def compact_events(events: Iterable[ObjectLike]) -> list[Event]:
    """Checked events, with each item's deltas joined and each run's state changes collapsed.

    The result folds to the same messages and state. Nothing that is given is changed, and the
    events that needed no change are not copied.
    """
    joiner = _Joiner()
    for event in events:
        joiner.add(as_dict(event))
    return _with_state_collapsed(joiner.events())


class _Joined:
    """Deltas of one item, which will stand in the place of the first."""

    def __init__(self, first: JsonObject, place: int) -> None:
        self.place = place
        self._first = first
        self._pieces: list[str] = []
        self._metadata: JsonObject | None = None
        self._length = 0
        self._is_blank = True
        self.add(first)

    def has_room_for(self, delta: str, item: Item) -> bool:
        # A call that is streamed again skips blank deltas, but not the blanks inside a delta.
        if item is TOOL_CALL and self._length and self._is_blank and not is_blank(delta):
            return False
        return self._length + len(delta) <= _MAX_JOINED_LENGTH

    def add(self, event: JsonObject) -> None:
        self._pieces.append(event["delta"])
        self._length += len(event["delta"])
        self._is_blank = self._is_blank and is_blank(event["delta"])
        if "metadata" in event:
            self._metadata = self._metadata or {}
            self._metadata.update(event["metadata"])

    def event(self) -> JsonObject:
        if len(self._pieces) == 1:
            return self._first
        metadata = {} if self._metadata is None else {"metadata": self._metadata}
        return {**without(self._first, "rawEvent"), "delta": "".join(self._pieces), **metadata}


class _Joiner:
    """Moves a delta up to an earlier one, but never past an event that bears on where it goes."""

    def __init__(self) -> None:
        self._output: list[JsonObject | _Joined] = []
        # The items that were started since anything was replaced, and their latest deltas.
        self._started: dict[_Key, _Joined | None] = {}
        # Any other item may have lost its message, and any start or end may give it another.
        self._adrift: dict[_Key, _Joined | None] = {}
        # Two ids can name one reasoning message, so the metadata of reasoning keeps its order.
        self._last_reasoning_metadata = 0

    def add(self, event: Any) -> None:
        item = _ITEMS.get(event["type"])
        if item is None:
            self._output.append(event)
            if event["type"] in _REPLACING:
                self._started.clear()
                self._adrift.clear()
        elif event["type"] == item.chunk:
            problem = f"{item.chunk} must be expanded first, by read_events or check_events"
            raise ProtocolError(problem, event_type=item.chunk)
        else:
            add = self._add_delta if event["type"] == item.delta else self._add_start_or_end
            place = add(event, (item, event[item.id_key]))
            if item is REASONING and "metadata" in event:
                self._last_reasoning_metadata = place

    def events(self) -> list[JsonObject]:
        return [each.event() if isinstance(each, _Joined) else each for each in self._output]

    def _add_start_or_end(self, event: JsonObject, key: _Key) -> int:
        self._adrift.clear()
        self._started.pop(key, None)
        if event["type"] == key[0].start:
            self._started[key] = None
        self._output.append(event)
        return len(self._output) - 1

    def _add_delta(self, event: JsonObject, key: _Key) -> int:
        latest = self._started if key in self._started else self._adrift
        joined = latest.get(key)
        if joined is not None and self._may_join(joined, event, key[0]):
            joined.add(event)
        else:
            joined = latest[key] = _Joined(event, len(self._output))
            self._output.append(joined)
        return joined.place

    def _may_join(self, joined: _Joined, event: JsonObject, item: Item) -> bool:
        is_ordered = item is REASONING and "metadata" in event
        if is_ordered and joined.place < self._last_reasoning_metadata:
            return False
        return joined.has_room_for(event["delta"], item)


def _with_state_collapsed(events: list[Any]) -> list[Any]:
    """Run by run, since an application may change the state between two."""
    runs: list[list[int]] = [[]]
    for place, event in enumerate(events):
        if event["type"] in _BOUNDARIES:
            runs.append([])
        elif event["type"] in ("STATE_SNAPSHOT", "STATE_DELTA"):
            runs[-1].append(place)
    for places in filter(None, runs):
        kept = _collapsed([events[place] for place in places])
        for place, event in zip(places, [None] * (len(places) - len(kept)) + kept, strict=True):
            events[place] = event
    return [event for event in events if event is not None]


def _collapsed(changes: list[Any]) -> list[Any]:
    snapshots = [place for place, each in enumerate(changes) if each["type"] == "STATE_SNAPSHOT"]
    if snapshots:
        changes = changes[snapshots[-1] :]
    if snapshots and len(changes) > 1:
        snapshot = _final_snapshot(changes)
        if _length(snapshot) <= min(_length(changes), _MAX_SNAPSHOT_LENGTH):
            return [snapshot]
    # A patch fails or applies as a whole, so two cannot become one where the state is not known.
    followers = [*changes[1:], None]
    return [each for each, later in zip(changes, followers, strict=True) if not _hides(later, each)]


def _final_snapshot(changes: list[Any]) -> JsonObject:
    conversation = Conversation(on_warning=lambda _: None)
    for change in changes:
        conversation.apply(change)
    members = without(changes[-1], "delta", "rawEvent")
    return {**members, "type": "STATE_SNAPSHOT", "snapshot": conversation.state}


def _hides(later: JsonObject | None, earlier: JsonObject) -> bool:
    """Whether both only replace one value, and the later applies wherever the earlier does."""
    if later is None or len(later["delta"]) != 1 or len(earlier.get("delta", ())) != 1:
        return False
    (first,), (second,) = earlier["delta"], later["delta"]
    if not (first["op"] == second["op"] == "replace" and first["path"] == second["path"]):
        return False
    # An object or an array might be too deep for its place.
    return not isinstance(second["value"], (dict, list))


def _length(value: object) -> int:
    return len(json.dumps(value, separators=(",", ":")))
