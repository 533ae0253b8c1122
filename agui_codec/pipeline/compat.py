"""Stage 1, the compatibility boundary: retired shapes become their 1.0 forms."""

import os
import re
from typing import Any, TypeAlias

from agui_codec.display import quote
from agui_codec.pipeline.common import TAG, Members, Path, Warn, without
from agui_codec.pipeline.retired_parts import upgrade_messages
from agui_codec.schema.protocol import EVENT, PROTOCOL_VERSION

# Nulls that older producers send for "absent". A key maps to the places beneath it, and is itself
# such a place if they hold `_HERE`. `_EACH` stands for every element of a list.
_Places: TypeAlias = dict[str, "_Places"]
_HERE, _EACH = "", "*"


def _nulls(*keys: str, **beneath: _Places) -> _Places:
    return {**{key: {_HERE: {}} for key in keys}, **beneath}


_ANY_EVENT = _nulls("rawEvent", TAG)
_MESSAGES = {_EACH: {"content": {_EACH: _nulls("metadata")}}}
_INPUT = _nulls(
    "forwardedProps",
    "state",
    tools={_EACH: _nulls("parameters")},
    resume={_EACH: _nulls("payload")},
    messages=_MESSAGES,
)
_USAGE = _nulls("provider", "reasoningTokens", "cachedInputTokens", "cacheWriteInputTokens")
_OUTCOME = {_HERE: {}, **_nulls("pendingToolCallIds")}
_NULLS = {
    event_type: {**_ANY_EVENT, **places}
    for event_type, places in {
        "RUN_STARTED": _nulls("parentRunId", input={_HERE: {}, **_INPUT}),
        "RUN_FINISHED": _nulls("result", outcome=_OUTCOME, usage={_EACH: _USAGE}),
        "RUN_ERROR": _nulls("usage"),
        "SUBAGENT_FINISHED": _nulls("result"),
        "TOOL_CALL_START": _nulls("parentMessageId"),
        "TOOL_CALL_CHUNK": _nulls("parentMessageId"),
        "TOOL_CALL_RESULT": _nulls("role"),
        "MESSAGES_SNAPSHOT": _nulls(messages=_MESSAGES),
    }.items()
}
_MEDIA_TYPES = ("image", "audio", "video", "document")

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
        self._reported_nulls: set[tuple[str, ...]] = set()

    def translate(self, event: Members) -> Members:
        event_type = event["type"]
        if event_type in _THINKING:
            event = self._as_reasoning(event)
        elif event_type == "RUN_STARTED":
            event = self._start_run(event)
        elif event_type == "MESSAGES_SNAPSHOT":
            event = upgrade_messages(event, (), self._warn)
        if event_type in _NULLS or None in event.values():
            # Unknown types count as one place, or a peer could have us remember any number.
            root = event_type if event_type in EVENT.members else ""
            event = self._without_nulls(event, _NULLS.get(event_type, _ANY_EVENT), (root,))
        return event

    def _start_run(self, event: Members) -> Members:
        self._reported_nulls.clear()
        self._check_version(event.get("protocolVersion"))
        run_input = event.get("input")
        if not isinstance(run_input, dict):
            return event
        upgraded = upgrade_messages(run_input, ("input",), self._warn)
        return event if upgraded is run_input else {**event, "input": upgraded}

    def _check_version(self, version: object) -> None:
        if not isinstance(version, str):
            return
        found = _VERSION.fullmatch(version)
        if not found or (int(found[1]), int(found[2])) > _OUR_VERSION:
            how = "newer than" if found else "not comparable with"
            note = f"the producer speaks {quote(version)}, which is {how} {PROTOCOL_VERSION}"
            self._warn("protocol-version", ("protocolVersion",), note)

    def _as_reasoning(self, event: Members) -> Members:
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

    def _without_nulls(self, value: Any, places: _Places, path: Path) -> Any:
        """The same object unless something beneath it changes. `path` starts with the type."""
        if isinstance(value, list) and _EACH in places:
            items = [
                self._without_nulls(item, places[_EACH], (*path, index))
                for index, item in enumerate(value)
            ]
            return (
                value if all(new is old for new, old in zip(items, value, strict=True)) else items
            )
        if not isinstance(value, dict) or _EACH in places:
            return value
        for key in [key for key in places if key and key in value]:
            if value[key] is None:
                if _HERE in places[key] and (
                    key != "metadata" or value.get("type") in _MEDIA_TYPES
                ):
                    value = without(value, key)
                    self._report_null((*path, key))
            elif (inner := self._without_nulls(value[key], places[key], (*path, key))) is not value[
                key
            ]:
                value = {**value, key: inner}
        return value

    def _report_null(self, path: Path) -> None:
        place = tuple(key for key in path if isinstance(key, str))
        # Producers have always echoed an absent state as null.
        if place not in self._reported_nulls and place[-1] != "state":
            self._reported_nulls.add(place)
            self._warn(
                "null-field", path[1:], "null was read as absent; the field should be omitted"
            )
