"""Verification of attribution: whose each message, tool call and activity is, for a whole run."""

from collections.abc import Iterable
from typing import Any, TypeAlias

from agui_codec._base.display import quote
from agui_codec.pipeline.violation import Violation
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema import view as views
from agui_codec.schema.view import EventView

# By id: a subagent's run id, or None for the parent agent.
OwnerMap: TypeAlias = dict[str, str | None]


class Owners:
    def __init__(self) -> None:
        self._messages: OwnerMap = {}
        self._tool_calls: OwnerMap = {}
        self._reasoning: OwnerMap = {}
        self._activities: OwnerMap = {}

    def open_item(self, view: EventView) -> None:
        """The first opener wins. A tool call takes the owner of its parent message."""
        owners, owner = self._of_items(view), view.subagent
        _check_owner(owners, view.item_id, owner)
        parent_id = views.member(view.event, "parentMessageId")
        if parent_id is not None and parent_id in self._messages:
            _check_owner(self._messages, parent_id, owner)
            owner = self._messages[parent_id]
            if owners.get(view.item_id, owner) != owner:
                raise _mismatch(view.item_id, owners[view.item_id], owner)
        owners.setdefault(view.item_id, owner)

    def check_item(self, view: EventView) -> None:
        _check_owner(self._of_items(view), view.item_id, view.subagent)

    def take_from(self, messages: Iterable[Any]) -> None:
        for message in messages:
            owner = views.member(message, "subagentRunId")
            self._of_role(message["role"])[message["id"]] = owner
            for call in views.member(message, "toolCalls") or ():
                self._tool_calls[call["id"]] = owner

    def follow(self, view: EventView) -> None:
        """Any event that belongs to no streamed item."""
        event, kind = view.event, view.kind
        if kind == kinds.MESSAGES_SNAPSHOT:
            self.take_from(event["messages"])
        elif kind == kinds.TOOL_CALL_RESULT:
            self._messages[event["messageId"]] = view.subagent
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            replaces = views.member(event, "replace") is not False
            if replaces or event["messageId"] not in self._activities:
                self._activities[event["messageId"]] = view.subagent
        elif kind == kinds.ACTIVITY_DELTA:
            _check_owner(self._activities, event["messageId"], view.subagent)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            _check_owner(self._of_entity(event), event["entityId"], view.subagent)

    def _of_items(self, view: EventView) -> OwnerMap:
        item = view.kind - view.phase
        if item == kinds.TEXT:
            return self._messages
        return self._tool_calls if item == kinds.TOOL_CALL else self._reasoning

    def _of_role(self, role: str) -> OwnerMap:
        if role == "reasoning":
            return self._reasoning
        return self._activities if role == "activity" else self._messages

    def _of_entity(self, event: Any) -> OwnerMap:
        if event["subtype"] == "tool-call":
            return self._tool_calls
        return self._messages if event["entityId"] in self._messages else self._reasoning


def _check_owner(owners: OwnerMap, item_id: str, claimed: str | None) -> None:
    """An event that names no subagent always passes."""
    if claimed is not None and owners.get(item_id, claimed) != claimed:
        raise _mismatch(item_id, owners[item_id], claimed)


def _mismatch(item_id: str, owner: str | None, claimed: str | None) -> Violation:
    expected, found = [
        "the parent agent" if who is None else quote(who) for who in (owner, claimed)
    ]
    problem = f"expected the owner of {quote(item_id)}, {expected}, got {found}"
    return Violation(problem, "subagentRunId")
