"""How the compiled stages tell events apart: by a small integer, read from an `EventView`.

That integer is the event's *kind*. Compiled code compares kinds without touching a string, and a
set of kinds is an integer with a bit for each, which is how the `types` option is held. These kinds
have nothing to do with the kinds of value in `kinds.py`.

A streamed *item* is something that a run opens, streams and closes, such as a text message. Each of
its events has a *phase*: start, delta, end or chunk. The event's kind is the item's number plus the
phase, so one piece of code serves every sort of item.

A new kind must also be declared in `event_kinds.pxd`.
"""

from collections.abc import Iterable
from sys import intern
from typing import Any, NamedTuple

from agui_codec._base.reporting import quote
from agui_codec.errors import ConfigError


class Item(NamedTuple):
    """One sort of streamed item, and the types of its events."""

    noun: str
    id_key: str
    start: str
    # A reasoning span has no deltas and no chunks, so these two types are empty for it.
    delta: str
    end: str
    chunk: str
    # The first chunk fixes these fields for the rest. There are at most two.
    fixed_keys: tuple[str, ...] = ()


def _item(noun: str, id_key: str, prefix: str, delta: str, *fixed_keys: str) -> Item:
    suffixes = "START", delta, "END", "CHUNK"
    start, delta, end, chunk = (intern(f"{prefix}_{suffix}") for suffix in suffixes)
    return Item(noun, id_key, start, delta, end, chunk, fixed_keys)


TEXT_ITEM = _item("text message", "messageId", "TEXT_MESSAGE", "CONTENT", "role", "name")
TOOL_CALL_ITEM = _item(
    "tool call", "toolCallId", "TOOL_CALL", "ARGS", "toolCallName", "parentMessageId"
)
REASONING_ITEM = _item("reasoning message", "messageId", "REASONING_MESSAGE", "CONTENT")
SPAN_ITEM = Item("reasoning span", "messageId", "REASONING_START", "", "REASONING_END", "")

STREAMED = (TEXT_ITEM, TOOL_CALL_ITEM, REASONING_ITEM)
ITEMS = (*STREAMED, SPAN_ITEM)
BY_DELTA_TYPE = {item.delta: item for item in STREAMED}

# An item's number is its place in ITEMS, times PHASES.
START, DELTA, END, CHUNK, PHASES = range(5)
TEXT, TOOL_CALL, REASONING, SPAN, FIRST_UNSTREAMED = range(0, 20, 4)

KINDS = {
    event_type: place * PHASES + phase
    for place, item in enumerate(ITEMS)
    for phase, event_type in enumerate((item.start, item.delta, item.end, item.chunk))
    if event_type
}


def phase_of(kind: int) -> int:
    """Returns START, DELTA, END or CHUNK, or -1 for an event that belongs to no streamed item."""
    return kind % PHASES if kind < FIRST_UNSTREAMED else -1


def _numbered(event_type: str) -> int:
    """Gives an event type that belongs to no streamed item the next free kind, and returns it."""
    KINDS[event_type] = kind = max(FIRST_UNSTREAMED, max(KINDS.values()) + 1)
    return kind


RUN_STARTED = _numbered("RUN_STARTED")
RUN_FINISHED = _numbered("RUN_FINISHED")
RUN_ERROR = _numbered("RUN_ERROR")
STEP_STARTED = _numbered("STEP_STARTED")
STEP_FINISHED = _numbered("STEP_FINISHED")
SUBAGENT_STARTED = _numbered("SUBAGENT_STARTED")
SUBAGENT_FINISHED = _numbered("SUBAGENT_FINISHED")
SUBAGENT_ERROR = _numbered("SUBAGENT_ERROR")
STATE_SNAPSHOT = _numbered("STATE_SNAPSHOT")
STATE_DELTA = _numbered("STATE_DELTA")
MESSAGES_SNAPSHOT = _numbered("MESSAGES_SNAPSHOT")
TOOL_CALL_RESULT = _numbered("TOOL_CALL_RESULT")
ACTIVITY_SNAPSHOT = _numbered("ACTIVITY_SNAPSHOT")
ACTIVITY_DELTA = _numbered("ACTIVITY_DELTA")
REASONING_ENCRYPTED_VALUE = _numbered("REASONING_ENCRYPTED_VALUE")
RAW = _numbered("RAW")
CUSTOM = _numbered("CUSTOM")

# A set of kinds is an integer with a bit for each.
_BITS = {event_type: 1 << kind for event_type, kind in KINDS.items()}
ALL_KINDS = sum(_BITS.values())


def kinds_named(types: Iterable[str]) -> int:
    """Returns the set of kinds for a `types` option, or raises `ConfigError`."""
    if isinstance(types, str):
        raise ConfigError(f"types must be a collection of event types, such as {{{quote(types)}}}")
    found = 0
    for name in types:
        if name not in _BITS:
            raise ConfigError(f"types names {quote(str(name))}, which is not an AG-UI event type")
        found |= _BITS[name]
    return found


class EventView:
    """Holds what the stages read of a well-formed event, so that each is looked up only once.

    One view is filled again for each event. A member that the event lacks is None.
    """

    # This is untyped, since the stages know its fields from `kind`, which a type checker cannot.
    event: Any
    type: str
    kind: int
    phase: int
    # This is the `toolCallId` of a tool call's start, delta, end or chunk, or else the `messageId`.
    item_id: Any
    delta: str | None
    subagent: str | None
    has_metadata: bool
    has_raw_event: bool
    # If this is false, the delta is known to hold only whole characters.
    may_have_surrogate: bool

    def show(self, event: Any) -> None:
        """Fills the view from a well-formed event."""
        self.event = event
        self.type = event["type"]
        self.kind = KINDS[self.type]
        self.phase = phase_of(self.kind)
        id_key = "toolCallId" if self.kind - self.phase == TOOL_CALL else "messageId"
        self.item_id = member(event, id_key)
        self.delta = member(event, "delta") if self.phase >= 0 else None
        self.subagent = member(event, "subagentRunId")
        self.has_metadata = "metadata" in event
        self.has_raw_event = "rawEvent" in event
        self.may_have_surrogate = self.delta is not None and not self.delta.isascii()


def member(members: Any, key: str) -> Any:
    """Returns `members.get(key)`. Cython makes that a direct lookup only for a known dict."""
    if type(members) is dict:
        exact = members
        return exact.get(key)
    return members.get(key)
