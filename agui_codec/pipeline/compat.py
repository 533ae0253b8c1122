"""Stage 1, the compatibility boundary: retired shapes become their 1.0 forms."""

import os
import re

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.common import Warn
from agui_codec.pipeline.nulls import ToleratedNulls
from agui_codec.pipeline.retired_parts import upgrade_messages
from agui_codec.schema.protocol import PROTOCOL_VERSION

# Each retired type: its successor, and which of the two generated ids it carries.
_THINKING = {
    "THINKING_START": ("REASONING_START", "span"),
    "THINKING_END": ("REASONING_END", "span"),
    "THINKING_TEXT_MESSAGE_START": ("REASONING_MESSAGE_START", "message"),
    "THINKING_TEXT_MESSAGE_CONTENT": ("REASONING_MESSAGE_CONTENT", "message"),
    "THINKING_TEXT_MESSAGE_END": ("REASONING_MESSAGE_END", "message"),
}

_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})")
_OUR_VERSION = tuple(map(int, PROTOCOL_VERSION.split(".")))


class Compatibility:
    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._thinking_ids: dict[str, str] = {}
        self._nulls = ToleratedNulls(warn)

    def translate(self, event: JsonObject) -> JsonObject:
        event_type = event["type"]
        if event_type in _THINKING:
            event = self._as_reasoning(event)
        elif event_type == "RUN_STARTED":
            event = self._start_run(event)
        elif event_type == "MESSAGES_SNAPSHOT":
            event = upgrade_messages(event, (), self._warn)
        return self._nulls.remove(event)

    def _start_run(self, event: JsonObject) -> JsonObject:
        self._nulls.reported.clear()
        self._check_version(event.get("protocolVersion"))
        run_input = event.get("input")
        if not isinstance(run_input, dict):
            return event
        upgraded = upgrade_messages(run_input, ("input",), self._warn)
        return event if upgraded is run_input else {**event, "input": upgraded}

    def _check_version(self, version: object) -> None:
        if version == PROTOCOL_VERSION or not isinstance(version, str):
            return
        found = _VERSION.fullmatch(version)
        if not found or (int(found[1]), int(found[2])) > _OUR_VERSION:
            how = "newer than" if found else "not comparable with"
            note = f"the producer speaks {quote(version)}, which is {how} {PROTOCOL_VERSION}"
            self._warn("protocol-version", ("protocolVersion",), note)

    def _as_reasoning(self, event: JsonObject) -> JsonObject:
        successor, holder = _THINKING[event["type"]]
        self._warn("retired-event", (), f"this type is retired, and was read as {successor}")
        message_id = self._thinking_ids.pop(holder, None)
        if message_id is None or successor.endswith("_START"):
            message_id = f"thinking-{os.urandom(16).hex()}"
        if not successor.endswith("_END"):
            self._thinking_ids[holder] = message_id
        event = {**event, "type": successor, "messageId": message_id}
        if successor == "REASONING_MESSAGE_START":
            event["role"] = "reasoning"
        if successor == "REASONING_START" and event.pop("title", None) is not None:
            self._warn("retired-field", ("title",), "dropped, since reasoning has no title")
        return event
