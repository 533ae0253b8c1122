"""What the stages after enforcement read of an event, so that each is looked up once."""

from typing import Any

from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import KINDS


class EventView:
    """One view is filled again for each event. A member that the event lacks is None."""

    event: Any
    type: Any
    kind: int
    # For an event of a streamed item: START, DELTA, END or CHUNK, the item's id, and its text.
    phase: int
    item_id: Any
    delta: Any
    subagent: Any
    has_metadata: bool
    has_raw_event: bool
    may_have_surrogate: bool

    def show(self, event: Any) -> None:
        """The event must be well formed."""
        self.event = event
        self.type = event["type"]
        self.kind = KINDS[self.type]
        self.phase = kinds.phase_of(self.kind)
        id_key = "toolCallId" if self.kind - self.phase == kinds.TOOL_CALL else "messageId"
        self.item_id = member(event, id_key)
        self.delta = member(event, "delta") if self.phase >= 0 else None
        self.subagent = member(event, "subagentRunId")
        self.has_metadata = "metadata" in event
        self.has_raw_event = "rawEvent" in event
        self.may_have_surrogate = self.delta is not None and not self.delta.isascii()


def member(members: Any, key: str) -> Any:
    """`members.get(key)`, which compiles to a direct lookup only for a known dict."""
    if type(members) is dict:
        exact = members
        return exact.get(key)
    return members.get(key)
