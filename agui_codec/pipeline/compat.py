"""Compatibility, the first stage: what older producers send becomes its AG-UI 1.0 form.

That covers the retired THINKING events, the retired `binary` content part, and the nulls that
stand for an absent field.
"""

import os
import re
from typing import TypeGuard

from agui_codec._base.hints import Json, JsonObject, Path
from agui_codec._base.reporting import quote
from agui_codec.pipeline.enforcement import Warn
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.protocol import EVENT, PROTOCOL_VERSION

# Each retired type has a successor, and carries one of two generated ids.
_THINKING = {
    "THINKING_START": ("REASONING_START", "span"),
    "THINKING_END": ("REASONING_END", "span"),
    "THINKING_TEXT_MESSAGE_START": ("REASONING_MESSAGE_START", "message"),
    "THINKING_TEXT_MESSAGE_CONTENT": ("REASONING_MESSAGE_CONTENT", "message"),
    "THINKING_TEXT_MESSAGE_END": ("REASONING_MESSAGE_END", "message"),
}

_VERSION = re.compile(r"([0-9]{1,9})\.([0-9]{1,9})")
_OUR_VERSION = tuple(map(int, PROTOCOL_VERSION.split(".")))
_CARRIED_OVER = ("type", "mimeType", "data", "url", "filename")


class _NullPlaces:
    """Says where older producers send null for "absent". Any other optional null is fatal.

    It lists an object's own such keys, and the objects and lists of objects beneath it.
    """

    def __init__(
        self,
        keys: tuple[str, ...],
        objects: "dict[str, _NullPlaces] | None" = None,
        lists: "dict[str, _NullPlaces] | None" = None,
    ) -> None:
        self.keys, self.objects, self.lists = keys, objects or {}, lists or {}


_ANY_EVENT = ("rawEvent", "subagentRunId")
_MEDIA_PART = _NullPlaces(("metadata",))
_MEDIA_TYPES = ("image", "audio", "video", "document")
_MESSAGE = _NullPlaces((), lists={"content": _MEDIA_PART})
_INPUT = _NullPlaces(
    ("forwardedProps", "state"),
    lists={
        "tools": _NullPlaces(("parameters",)),
        "resume": _NullPlaces(("payload",)),
        "messages": _MESSAGE,
    },
)
_USAGE = _NullPlaces(("provider", "reasoningTokens", "cachedInputTokens", "cacheWriteInputTokens"))
_NULLS_BY_TYPE = {
    "RUN_STARTED": _NullPlaces((*_ANY_EVENT, "parentRunId", "input"), {"input": _INPUT}),
    "RUN_FINISHED": _NullPlaces(
        (*_ANY_EVENT, "result", "outcome"),
        {"outcome": _NullPlaces(("pendingToolCallIds",))},
        {"usage": _USAGE},
    ),
    "RUN_ERROR": _NullPlaces((*_ANY_EVENT, "usage")),
    "SUBAGENT_FINISHED": _NullPlaces((*_ANY_EVENT, "result")),
    "TOOL_CALL_START": _NullPlaces((*_ANY_EVENT, "parentMessageId")),
    "TOOL_CALL_CHUNK": _NullPlaces((*_ANY_EVENT, "parentMessageId")),
    "TOOL_CALL_RESULT": _NullPlaces((*_ANY_EVENT, "role")),
    "MESSAGES_SNAPSHOT": _NullPlaces(_ANY_EVENT, lists={"messages": _MESSAGE}),
}
_NULLS_OF_OTHER_TYPES = _NullPlaces(_ANY_EVENT)


def current_type(event_type: str) -> str:
    """Returns the successor of a retired event type, or else the type itself."""
    return _THINKING[event_type][0] if event_type in _THINKING else event_type


def declares_another_version(started: JsonObject) -> bool:
    version = kinds.member(started, "protocolVersion")
    return version is not None and bool(version != PROTOCOL_VERSION)


def version_doubt(version: str) -> str:
    """Describes a peer's version if it is newer than ours or unreadable, or else gives no text."""
    found = _VERSION.fullmatch(version)
    if found and (int(found[1]), int(found[2])) <= _OUR_VERSION:
        return ""
    how = "newer than" if found else "not comparable with"
    return f"{quote(version)}, which is {how} {PROTOCOL_VERSION}"


class Compatibility:
    """Translates the events of one stream. It never changes the dict that it is given."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._thinking_ids: dict[str, str] = {}
        # Each place that holds a null is reported once in a run.
        self._reported_nulls: set[tuple[str, ...]] = set()

    def translate(self, event: JsonObject, event_type: str) -> JsonObject:
        if event_type in _THINKING:
            event = self._as_reasoning(event, event_type)
            event_type = current_type(event_type)
        elif event_type == "RUN_STARTED":
            self.start_run(event)
            event = self._with_input_upgraded(event)
        elif event_type == "MESSAGES_SNAPSHOT":
            event = upgrade_messages(event, (), self._warn)
        places = _NULLS_BY_TYPE.get(event_type, _NULLS_OF_OTHER_TYPES)
        # Unknown types count as one place, or a peer could have us remember any number.
        root = event_type if event_type in EVENT.members else ""
        return self._without_nulls(event, places, (root,))

    def start_run(self, event: JsonObject) -> None:
        """Notes a RUN_STARTED. That is all that this stage has to do with a clean event."""
        self._reported_nulls.clear()
        if declares_another_version(event):
            self._check_version(event["protocolVersion"])

    def _with_input_upgraded(self, event: JsonObject) -> JsonObject:
        run_input = event.get("input")
        if not isinstance(run_input, dict):
            return event
        upgraded = upgrade_messages(run_input, ("input",), self._warn)
        return event if upgraded is run_input else {**event, "input": upgraded}

    def _check_version(self, version: object) -> None:
        if isinstance(version, str) and (doubt := version_doubt(version)):
            note = f"the producer speaks {doubt}"
            self._warn("protocol-version", ("protocolVersion",), note)

    def _as_reasoning(self, event: JsonObject, event_type: str) -> JsonObject:
        successor, holder = _THINKING[event_type]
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

    def _without_nulls(self, members: JsonObject, places: _NullPlaces, path: Path) -> JsonObject:
        """Returns the same object unless it holds a tolerated null."""
        members = self._without_null_keys(members, places, path)
        for key, beneath in places.objects.items():
            if isinstance(held := members.get(key), dict):
                inner = self._without_nulls(held, beneath, (*path, key))
                members = _replacing(members, key, inner)
        for key, beneath in places.lists.items():
            if isinstance(held := members.get(key), list):
                items = self._items_without_nulls(held, beneath, (*path, key))
                members = _replacing(members, key, items)
        return members

    def _items_without_nulls(
        self, items: list[Json], places: _NullPlaces, path: Path
    ) -> list[Json]:
        kept = items
        for index, item in enumerate(items):
            if isinstance(item, dict):
                cleaned = self._without_nulls(item, places, (*path, index))
                if cleaned is not item:
                    kept = list(items) if kept is items else kept
                    kept[index] = cleaned
        return kept

    def _without_null_keys(
        self, members: JsonObject, places: _NullPlaces, path: Path
    ) -> JsonObject:
        if places is _MEDIA_PART and members.get("type") not in _MEDIA_TYPES:
            return members
        kept = members
        for key in places.keys:
            if key in members and members[key] is None:
                kept = dict(members) if kept is members else kept
                del kept[key]
                self._report_null((*path, key))
        return kept

    def _report_null(self, path: Path) -> None:
        place = tuple([step for step in path if isinstance(step, str)])
        # Producers have always echoed an absent state as null.
        if place not in self._reported_nulls and path[-1] != "state":
            self._reported_nulls.add(place)
            self._warn("null-field", path[1:], "null was read as absent; omit it instead")


def _replacing(members: JsonObject, key: str, value: Json) -> JsonObject:
    return members if members[key] is value else {**members, key: value}


# The retired `binary` part


def upgrade_messages(holder: JsonObject, path: Path, warn: Warn) -> JsonObject:
    """Gives the binary parts in `holder["messages"]` their 1.0 forms, copying what changes."""
    messages = holder.get("messages")
    if not isinstance(messages, list):
        return holder
    upgraded = messages
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not isinstance(parts := message.get("content"), list):
            continue
        if any(map(_is_binary, parts)):
            upgraded = list(messages) if upgraded is messages else upgraded
            where = *path, "messages", index, "content"
            upgraded[index] = {**message, "content": _upgrade_parts(parts, where, warn)}
    return _replacing(holder, "messages", upgraded)


def _is_binary(part: Json) -> TypeGuard[JsonObject]:
    if not isinstance(part, dict):
        return False
    return part.get("type") == "binary" and isinstance(part.get("mimeType"), str)


def _upgrade_parts(parts: list[Json], path: Path, warn: Warn) -> list[Json]:
    # Some producers send each attachment in both forms.
    mirrored = {identity for part in parts for identity in _identities(part)}
    upgraded = []
    for index, part in enumerate(parts):
        modern = _modern(part, (*path, index), warn) if _is_binary(part) else part
        if modern is part or not mirrored or _identities(modern)[0] not in mirrored:
            upgraded.append(modern)
    return upgraded


def _modern(part: JsonObject, path: Path, warn: Warn) -> JsonObject:
    carrier = "data" if _text(part.get("data")) else "url"
    if not _text(part.get(carrier)):
        warn("retired-field", path, "a binary part with neither data nor url has no 1.0 form")
        return part
    medium = _text(part["mimeType"]).partition("/")[0].lower()
    modern: JsonObject = {
        "type": medium if medium in ("image", "audio", "video") else "document",
        "source": {"type": carrier, "value": part[carrier], "mimeType": part["mimeType"]},
    }
    if _text(part.get("filename")):
        modern["metadata"] = {"filename": part["filename"]}
    warn("retired-part", path, f"binary parts are retired; this one was read as {modern['type']}")
    for key, value in part.items():
        if value and (key not in _CARRIED_OVER or (key == "url" and carrier == "data")):
            warn("retired-field", (*path, key), "dropped from a binary part")
    return modern


def _identities(part: Json) -> list[tuple[str, ...]]:
    """Returns what a modern part stands for: first with its filename, and then without."""
    if not isinstance(part, dict) or not isinstance(source := part.get("source"), dict):
        return []
    kind, carrier = _text(part.get("type")), _text(source.get("type"))
    identity = kind, carrier, _text(source.get("value")), _text(source.get("mimeType"))
    metadata = part.get("metadata")
    filename = metadata.get("filename") if isinstance(metadata, dict) else None
    return [(*identity, _text(filename)), (*identity, "")]


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
