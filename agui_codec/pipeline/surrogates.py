"""Makes deltas printable.

JavaScript producers may cut an emoji between its two UTF-16 surrogates. Python can neither join
the halves by adding strings nor print them.
"""

import re

from agui_codec._base.objects import JsonObject, only
from agui_codec.pipeline.violation import Warn
from agui_codec.schema.items import BY_DELTA_TYPE, STREAMED, Item

_SURROGATE = re.compile("[\ud800-\udfff]")
_BY_END_TYPE = {item.end: item for item in STREAMED}


class SurrogateJoiner:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        # For each open item whose last delta ended in a first half, a delta of that half alone.
        self.held: dict[tuple[Item, str], JsonObject] = {}

    def printable(self, event: JsonObject) -> list[JsonObject]:
        """The event, after any halves whose partners can no longer come."""
        if item := BY_DELTA_TYPE.get(event["type"]):
            needs_joining = self.held or _SURROGATE.search(event["delta"])
            return [self._joined(event, item) if needs_joining else event]
        return [*map(self._give_up, self._ended_by(event)), event]

    def _joined(self, event: JsonObject, item: Item) -> JsonObject:
        key = item, event[item.id_key]
        text = self.held.pop(key, {"delta": ""})["delta"] + event["delta"]
        if "\ud800" <= text[-1:] <= "\udbff":
            self.held[key] = {
                **only(event, "type", item.id_key, "subagentRunId"),
                "delta": text[-1],
            }
            text = text[:-1]
        return {**event, "delta": self._printable(text)}

    def _ended_by(self, event: JsonObject) -> list[tuple[Item, str]]:
        if item := _BY_END_TYPE.get(event["type"]):
            key = item, event[item.id_key]
            return [key] if key in self.held else []
        return list(self.held) if event["type"] == "RUN_ERROR" else []

    def _give_up(self, key: tuple[Item, str]) -> JsonObject:
        half = self.held.pop(key)
        return {**half, "delta": self._printable(half["delta"])}

    def _printable(self, text: str) -> str:
        paired = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
        printable, replaced = _SURROGATE.subn("\ufffd", paired)
        if replaced:
            self._warn("lone-surrogate", ("delta",), "half a character was replaced with U+FFFD")
        return printable
