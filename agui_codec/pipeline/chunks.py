"""Chunk expansion, the stage that turns the *_CHUNK shorthand into start, delta and end events.

Each owner, the parent agent or a subagent, has a lane that holds at most one open item.
"""

from typing import TypeAlias

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.reporting import quote
from agui_codec.pipeline.enforcement import Violation, describe
from agui_codec.pipeline.ordering import Verifier
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import REASONING_ITEM, TEXT_ITEM, TOOL_CALL_ITEM, EventView, Item

# A lane is named by a subagent's run id, or by None for the parent agent.
Lane: TypeAlias = str | None


class _ChunkRules:
    """Says what an item's first chunk must have, what it fixes for the rest, and the role."""

    def __init__(
        self, item: Item, required: tuple[str, ...], fixed: tuple[str, ...], role: str | None
    ) -> None:
        self.noun, self.id_key, self.start_type, self.delta_type, self.end_type, _ = item
        self.required, self.fixed, self.default_role = required, fixed, role


_RULES = (
    _ChunkRules(TEXT_ITEM, (), ("role", "name"), "assistant"),
    _ChunkRules(TOOL_CALL_ITEM, ("toolCallName",), ("toolCallName", "parentMessageId"), None),
    _ChunkRules(REASONING_ITEM, (), (), "reasoning"),
)


class _ChunkedItem:
    """One message or tool call that is arriving as chunks."""

    rules: _ChunkRules
    kind: int
    id: str
    lane: Lane
    _fixed: tuple[Json, ...]
    # This holds what all its delta events have in common.
    _template: JsonObject | None

    def open(self, view: EventView) -> JsonObject:
        """Takes the first chunk, and returns the start event."""
        self.rules = rules = _RULES[view.kind // kinds.PHASES]
        self.kind, self.id, self.lane = view.kind, view.item_id, view.subagent
        self._template = None
        _require(rules, rules.id_key, view.item_id)
        for key in rules.required:
            _require(rules, key, kinds.member(view.event, key))
        event = self.event_of(rules.start_type)
        if rules.default_role is not None:
            event["role"] = rules.default_role
        _copy_members(event, view.event, rules.fixed)
        self._fixed = tuple([event.get(key) for key in rules.fixed])
        if view.has_metadata:
            event["metadata"] = view.event["metadata"]
        return event

    def is_continued_by(self, view: EventView) -> bool:
        return view.kind == self.kind and (view.item_id is None or view.item_id == self.id)

    def check_unchanged(self, chunk: JsonObject) -> None:
        for place, key in enumerate(self.rules.fixed):
            value, first = kinds.member(chunk, key), self._fixed[place]
            if value is not None and value is not first and value != first:
                had = "none" if first is None else describe(first)
                problem = f"expected what the first chunk had ({had}), got {describe(value)}"
                raise Violation(problem, key)

    def event_of(self, event_type: str) -> JsonObject:
        event: JsonObject = {"type": event_type, self.rules.id_key: self.id}
        if self.lane is not None:
            event["subagentRunId"] = self.lane
        return event

    def delta_event(self, view: EventView) -> JsonObject:
        if self._template is None:
            self._template = self.event_of(self.rules.delta_type)
        event = self._template.copy()
        event["delta"] = "" if view.delta is None else view.delta
        if view.has_metadata or view.has_raw_event:
            _copy_members(event, view.event, ("metadata", "rawEvent"))
        return event

    def show(self, view: EventView, event: JsonObject, phase: int) -> None:
        view.event, view.item_id, view.subagent = event, self.id, self.lane
        view.kind, view.phase = self.kind - kinds.CHUNK + phase, phase


class ChunkExpander:
    """Passes each event, or what it stands for, on to `verifier`."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._lanes: dict[Lane, _ChunkedItem] = {}
        # These are the same items by their ids, in one dict for each sort.
        self._items: tuple[dict[str, _ChunkedItem], ...] = {}, {}, {}
        # This view shows the start and end events, which have no text.
        self._made = EventView()
        self._made.may_have_surrogate = False

    def expand(self, view: EventView) -> None:
        if view.phase == kinds.CHUNK:
            self._expand_chunk(view)
        else:
            self._close_lanes_before(view)
            self._verifier.verify(view)

    def _close_lanes_before(self, view: EventView) -> None:
        if self._lanes and _closes_all_lanes(view.kind):
            for item in list(self._lanes.values()):
                self._close(item)
        elif view.subagent in self._lanes and not _closes_no_lane(view.kind):
            self._close(self._lanes[view.subagent])

    def _expand_chunk(self, view: EventView) -> None:
        has_content = view.delta is not None or view.has_raw_event
        item = self._continued_by(view)
        if item is not None:
            item.check_unchanged(view.event)
            has_content = has_content or view.has_metadata
        else:
            item = self._open(view)
        if has_content:
            item.show(view, item.delta_event(view), kinds.DELTA)
            self._verifier.verify(view)

    def _continued_by(self, view: EventView) -> _ChunkedItem | None:
        """Returns the item that the chunk continues, or None if the chunk opens one."""
        item = self._lanes.get(view.subagent)
        if item is not None and item.is_continued_by(view):
            return item
        items = self._items[view.kind // kinds.PHASES]
        if view.item_id is None:
            return _only_one_of(items) if view.subagent is None else None
        item = items.get(view.item_id)
        if item is not None and view.subagent is not None:
            problem = f"expected the owner of the open {item.rules.noun}"
            raise Violation(f"{problem}, got {quote(view.subagent)}", "subagentRunId")
        return item

    def _open(self, view: EventView) -> _ChunkedItem:
        if view.subagent in self._lanes:
            self._close(self._lanes[view.subagent])
        item = _ChunkedItem()
        started = item.open(view)
        self._lanes[view.subagent] = self._items[view.kind // kinds.PHASES][item.id] = item
        self._pass_on(item, started, kinds.START)
        return item

    def _close(self, item: _ChunkedItem) -> None:
        del self._lanes[item.lane]
        del self._items[item.kind // kinds.PHASES][item.id]
        self._pass_on(item, item.event_of(item.rules.end_type), kinds.END)

    def _pass_on(self, item: _ChunkedItem, event: JsonObject, phase: int) -> None:
        item.show(self._made, event, phase)
        self._verifier.verify(self._made)
        self._made.event = None


def _require(rules: _ChunkRules, key: str, value: object) -> None:
    if value is None:
        raise Violation(f"expected this field in the first chunk of a {rules.noun}", key)


def _only_one_of(items: dict[str, _ChunkedItem]) -> _ChunkedItem | None:
    if not items:
        return None
    # Iterating would pass over every entry that has been deleted.
    _, item = items.popitem()
    if items:
        reason = f"since several subagents have a {item.rules.noun} open"
        raise Violation(f"expected an id or a subagentRunId, {reason}", item.rules.id_key)
    items[item.id] = item
    return item


def _closes_all_lanes(kind: int) -> bool:
    return kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR, kinds.MESSAGES_SNAPSHOT)


def _closes_no_lane(kind: int) -> bool:
    """Every other event closes its own lane."""
    return kind in (
        kinds.RAW,
        kinds.ACTIVITY_SNAPSHOT,
        kinds.ACTIVITY_DELTA,
        kinds.REASONING_ENCRYPTED_VALUE,
        kinds.SUBAGENT_STARTED,
    )


def _copy_members(event: JsonObject, chunk: JsonObject, keys: tuple[str, ...]) -> None:
    for key in keys:
        value = kinds.member(chunk, key)
        if value is not None:
            event[key] = value
