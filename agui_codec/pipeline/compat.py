"""Stage 1, the compatibility boundary: retired shapes become their 1.0 forms."""

import os
import re

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.nulls import ToleratedNulls
from agui_codec.pipeline.position import Position
from agui_codec.pipeline.retired_parts import upgrade_messages
from agui_codec.schema import view as views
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


def declares_another_version(started: JsonObject) -> bool:
    version = views.member(started, "protocolVersion")
    return version is not None and bool(version != PROTOCOL_VERSION)


def version_doubt(version: str) -> str:
    """What to say about a peer's version that is newer than ours or unreadable; else nothing."""
    found = _VERSION.fullmatch(version)
    if found and (int(found[1]), int(found[2])) <= _OUR_VERSION:
        return ""
    how = "newer than" if found else "not comparable with"
    return f"{quote(version)}, which is {how} {PROTOCOL_VERSION}"


class Compatibility:
    def __init__(self, position: Position) -> None:
        self._position = position
        self._thinking_ids: dict[str, str] = {}
        # Made when a run first needs it.
        self._nulls: ToleratedNulls | None = None

    def translate(self, event: JsonObject) -> JsonObject:
        event_type = event["type"]
        if event_type in _THINKING:
            event = self._as_reasoning(event)
        elif event_type == "RUN_STARTED":
            self.start_run(event)
            event = self._with_input_upgraded(event)
        elif event_type == "MESSAGES_SNAPSHOT":
            event = upgrade_messages(event, (), self._position.warn)
        if self._nulls is None:
            self._nulls = ToleratedNulls(self._position.warn)
        return self._nulls.remove(event)

    def start_run(self, event: JsonObject) -> None:
        """All that this stage does for a clean event."""
        self._nulls = None
        if declares_another_version(event):
            self._check_version(event["protocolVersion"])

    def _with_input_upgraded(self, event: JsonObject) -> JsonObject:
        run_input = event.get("input")
        if not isinstance(run_input, dict):
            return event
        upgraded = upgrade_messages(run_input, ("input",), self._position.warn)
        return event if upgraded is run_input else {**event, "input": upgraded}

    def _check_version(self, version: object) -> None:
        if isinstance(version, str) and (doubt := version_doubt(version)):
            note = f"the producer speaks {doubt}"
            self._position.warn("protocol-version", ("protocolVersion",), note)

    def _as_reasoning(self, event: JsonObject) -> JsonObject:
        successor, holder = _THINKING[event["type"]]
        self._position.warn(
            "retired-event", (), f"this type is retired, and was read as {successor}"
        )
        message_id = self._thinking_ids.pop(holder, None)
        if message_id is None or successor.endswith("_START"):
            message_id = f"thinking-{os.urandom(16).hex()}"
        if not successor.endswith("_END"):
            self._thinking_ids[holder] = message_id
        event = {**event, "type": successor, "messageId": message_id}
        if successor == "REASONING_MESSAGE_START":
            event["role"] = "reasoning"
        if successor == "REASONING_START" and event.pop("title", None) is not None:
            self._position.warn(
                "retired-field", ("title",), "dropped, since reasoning has no title"
            )
        return event
