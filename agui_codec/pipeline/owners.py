"""Verification of attribution: whose each message, tool call and activity is, for a whole run."""

from collections.abc import Iterable
from typing import TypeAlias

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.common import SUBAGENT_KEY, Violation

# By id: a subagent's run id, or None for the parent agent.
OwnerMap: TypeAlias = dict[str, str | None]


def check_owner(owners: OwnerMap, item_id: str, event: JsonObject) -> None:
    """An untagged event always passes."""
    if SUBAGENT_KEY in event and owners.get(item_id, event[SUBAGENT_KEY]) != event[SUBAGENT_KEY]:
        raise _mismatch(item_id, owners[item_id], event[SUBAGENT_KEY])


def _mismatch(item_id: str, owner: str | None, claimed: str | None) -> Violation:
    expected, found = (
        "the parent agent" if tag is None else quote(tag) for tag in (owner, claimed)
    )
    return Violation(
        f"expected the owner of {quote(item_id)}, {expected}, got {found}", SUBAGENT_KEY
    )


class Owners:
    def __init__(self) -> None:
        self.messages: OwnerMap = {}
        self.tool_calls: OwnerMap = {}
        self.reasoning: OwnerMap = {}
        self.activities: OwnerMap = {}

    def open(self, owners: OwnerMap, item_id: str, event: JsonObject) -> None:
        """The first opener wins. A tool call takes the owner of its parent message."""
        owner = event.get(SUBAGENT_KEY)
        check_owner(owners, item_id, event)
        if event.get("parentMessageId") in self.messages:
            check_owner(self.messages, event["parentMessageId"], event)
            owner = self.messages[event["parentMessageId"]]
            if owners.get(item_id, owner) != owner:
                raise _mismatch(item_id, owners[item_id], owner)
        owners.setdefault(item_id, owner)

    def take_from(self, messages: Iterable[JsonObject]) -> None:
        by_role = {"reasoning": self.reasoning, "activity": self.activities}
        for message in messages:
            by_role.get(message["role"], self.messages)[message["id"]] = message.get(SUBAGENT_KEY)
            for call in message.get("toolCalls", ()):
                self.tool_calls[call["id"]] = message.get(SUBAGENT_KEY)

    def tool_result(self, event: JsonObject) -> None:
        self.messages[event["messageId"]] = event.get(SUBAGENT_KEY)

    def activity_snapshot(self, event: JsonObject) -> None:
        if event.get("replace", True) or event["messageId"] not in self.activities:
            self.activities[event["messageId"]] = event.get(SUBAGENT_KEY)

    def activity_delta(self, event: JsonObject) -> None:
        check_owner(self.activities, event["messageId"], event)

    def encrypted_value(self, event: JsonObject) -> None:
        entity = event["entityId"]
        if event["subtype"] == "tool-call":
            check_owner(self.tool_calls, entity, event)
        else:
            check_owner(self.messages if entity in self.messages else self.reasoning, entity, event)
