"""Chunk expansion, the stage that turns the *_CHUNK shorthand into start, delta and end events.

A producer may stream a text message, a tool call or a reasoning message as chunks alone. The first
chunk opens the item, and must have its id. Later ones may leave the id out. Nothing says where the
item ends, so this stage makes the end event, and no later code has to know of chunks.

An item's *owner* is the agent that streams it: a subagent, named by its run id, or the parent
agent, which is None. Each owner has at most one item open as chunks, so agents can interleave. The
owner's next event of another kind or id ends that item, except for the few kinds in
`_closes_no_item`. A run's start or end, and a snapshot of messages, end the items of all owners.

A chunk need not name its subagent. If it does not continue the parent's item, it continues the
subagent's item with its id. With no id either, it continues the only item of its kind that a
subagent has open, and is an error if there are several.
"""

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.objects import copied
from agui_codec._base.reporting import quote
from agui_codec.pipeline.enforcement import Violation, describe
from agui_codec.pipeline.ordering import Verifier
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import REASONING_ITEM, TEXT_ITEM, TOOL_CALL_ITEM, EventView, Item


class _ChunkRules:
    """Holds what chunks of one sort of item have in common, where compiled code reads it fast."""

    def __init__(self, item: Item, required_key: str | None, default_role: str | None) -> None:
        self.noun, self.id_key, self.start_type, self.delta_type, self.end_type = item[:5]
        self.first_key, self.second_key = item.fixed_keys or ("", "")
        self.required_key, self.default_role = required_key, default_role


_RULES = (
    _ChunkRules(TEXT_ITEM, None, "assistant"),
    _ChunkRules(TOOL_CALL_ITEM, "toolCallName", None),
    _ChunkRules(REASONING_ITEM, None, "reasoning"),
)


class ChunkedItem:
    """One message or tool call that is arriving as chunks."""

    rules: _ChunkRules
    kind: int
    id: str
    # This is a subagent's run id, or None for the parent agent.
    owner: str | None
    # These are the first chunk's values of the two fields that later chunks may not change.
    first_fixed: Json
    second_fixed: Json

    def open(self, view: EventView) -> JsonObject:
        """Takes the first chunk, and returns the start event."""
        self.rules = rules = _RULES[view.kind // kinds.PHASES]
        self.kind, self.id, self.owner = view.kind, view.item_id, view.subagent
        _require(rules, rules.id_key, view.item_id)
        if rules.required_key is not None:
            _require(rules, rules.required_key, kinds.member(view.event, rules.required_key))
        event = self.event_of(rules.start_type)
        if rules.default_role is not None:
            event["role"] = rules.default_role
        _copy_member(event, view.event, rules.first_key)
        self.first_fixed = event.get(rules.first_key)
        self.second_fixed = _copy_member(event, view.event, rules.second_key)
        if view.has_metadata:
            # The chunk's delta event has it too, and no two events share an object.
            event["metadata"] = copied(view.event["metadata"])
        return event

    def is_continued_by(self, view: EventView) -> bool:
        return view.kind == self.kind and (view.item_id is None or view.item_id == self.id)

    def event_of(self, event_type: str) -> JsonObject:
        """Returns a new event of this type, with the item's id and owner."""
        event: JsonObject = {"type": event_type, self.rules.id_key: self.id}
        if self.owner is not None:
            event["subagentRunId"] = self.owner
        return event

    def delta_event(self, delta: str) -> JsonObject:
        event = self.event_of(self.rules.delta_type)
        event["delta"] = delta
        return event

    def show(self, view: EventView, event: JsonObject, phase: int) -> None:
        """Points the view at an event that was made for this item, for the next stage to read."""
        view.event, view.item_id, view.subagent = event, self.id, self.owner
        view.kind, view.phase = self.kind - kinds.CHUNK + phase, phase


class ChunkExpander:
    """Passes each event, or what it stands for, on to `verifier`."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._by_owner: dict[str | None, ChunkedItem] = {}
        # These are the subagents' items by kind and id. A chunk need not name its subagent.
        self._of_subagents: dict[int, dict[str, ChunkedItem]] | None = None
        # This is the item of the latest event, if that was a chunk.
        self.latest: ChunkedItem | None = None
        # This view shows the start and end events, which have no text.
        self._made = EventView()
        self._made.may_have_surrogate = False

    def expand(self, view: EventView) -> None:
        """Passes on what a chunk stands for, or another event after the ends that it implies."""
        if view.phase == kinds.CHUNK:
            self._expand_chunk(view)
            return
        self.latest = None
        if self._by_owner and _closes_all_items(view.kind):
            for item in list(self._by_owner.values()):
                self._close(item)
        elif view.subagent in self._by_owner and not _closes_no_item(view.kind):
            self._close(self._by_owner[view.subagent])
        self._verifier.verify(view)

    def _expand_chunk(self, view: EventView) -> None:
        has_content = view.delta is not None or view.has_raw_event
        item = self._continued_by(view)
        if item is not None:
            _check_unchanged(view.event, item.rules.first_key, item.first_fixed)
            _check_unchanged(view.event, item.rules.second_key, item.second_fixed)
            has_content = has_content or view.has_metadata
        else:
            item = self._open(view)
        self.latest = item
        if has_content:
            event = item.delta_event("" if view.delta is None else view.delta)
            if view.has_metadata or view.has_raw_event:
                _copy_member(event, view.event, "metadata")
                _copy_member(event, view.event, "rawEvent")
            item.show(view, event, kinds.DELTA)
            self._verifier.verify(view)

    def _continued_by(self, view: EventView) -> ChunkedItem | None:
        """Returns the item that the chunk continues, or None if the chunk opens one."""
        item = self._by_owner.get(view.subagent)
        if item is not None and item.is_continued_by(view):
            return item
        items = None if self._of_subagents is None else self._of_subagents.get(view.kind)
        if view.item_id is None:
            return _only_one_of(items) if items and view.subagent is None else None
        item = items.get(view.item_id) if items else None
        if view.subagent is None:
            return item
        item = item or self._by_owner.get(None)
        if item is not None and item.is_continued_by(view):
            problem = f"expected the owner of the open {item.rules.noun}"
            raise Violation(f"{problem}, got {quote(view.subagent)}", "subagentRunId")
        return None

    def _open(self, view: EventView) -> ChunkedItem:
        """Ends the owner's open item, if it has one, and starts the item of this first chunk."""
        if view.subagent in self._by_owner:
            self._close(self._by_owner[view.subagent])
        item = ChunkedItem.__new__(ChunkedItem)
        started = item.open(view)
        self._by_owner[item.owner] = item
        if item.owner is not None:
            self._of_subagents = self._of_subagents or {}
            self._of_subagents.setdefault(item.kind, {})[item.id] = item
        self._pass_on(item, started, kinds.START)
        return item

    def _close(self, item: ChunkedItem) -> None:
        del self._by_owner[item.owner]
        if item.owner is not None and self._of_subagents is not None:
            del self._of_subagents[item.kind][item.id]
        self._pass_on(item, item.event_of(item.rules.end_type), kinds.END)

    def _pass_on(self, item: ChunkedItem, event: JsonObject, phase: int) -> None:
        item.show(self._made, event, phase)
        self._verifier.verify(self._made)
        self._made.event = None


def _require(rules: _ChunkRules, key: str, value: object) -> None:
    if value is None:
        raise Violation(f"expected this field in the first chunk of a {rules.noun}", key)


def _check_unchanged(chunk: JsonObject, key: str, first: Json) -> None:
    """Raises `Violation` if a chunk gives a field another value than the first chunk did."""
    value = kinds.member(chunk, key)
    if value is not None and value is not first and value != first:
        had = "none" if first is None else describe(first)
        raise Violation(f"expected what the first chunk had ({had}), got {describe(value)}", key)


def _only_one_of(items: dict[str, ChunkedItem]) -> ChunkedItem:
    """Returns the only open item, or raises `Violation` if a chunk could mean several."""
    # `popitem` takes constant time, where iterating would step over every deleted entry.
    _, item = items.popitem()
    if items:
        reason = f"since several subagents have a {item.rules.noun} open"
        raise Violation(f"expected an id or a subagentRunId, {reason}", item.rules.id_key)
    items[item.id] = item
    return item


def _closes_all_items(kind: int) -> bool:
    return kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR, kinds.MESSAGES_SNAPSHOT)


def _closes_no_item(kind: int) -> bool:
    """Tells whether an event leaves its owner's item open. Every other event closes it."""
    return kind in (
        kinds.RAW,
        kinds.ACTIVITY_SNAPSHOT,
        kinds.ACTIVITY_DELTA,
        kinds.REASONING_ENCRYPTED_VALUE,
        kinds.SUBAGENT_STARTED,
    )


def _copy_member(event: JsonObject, chunk: JsonObject, key: str) -> Json:
    """Copies a field from the chunk to the event, if the chunk has it, and returns its value."""
    value: Json = kinds.member(chunk, key)
    if value is not None:
        event[key] = value
    return value
