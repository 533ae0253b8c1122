"""The nulls that older producers send for "absent". Any other optional null stays, and is fatal."""

from typing import Any, NamedTuple

from agui_codec._base.objects import JsonObject, Path, without
from agui_codec.pipeline.violation import Warn
from agui_codec.schema.protocol import EVENT


class _Places(NamedTuple):
    """The keys of an object that may be null, and the objects and lists of objects beneath it."""

    keys: tuple[str, ...]
    objects: "dict[str, _Places]" = {}  # noqa: RUF012
    lists: "dict[str, _Places]" = {}  # noqa: RUF012


_ANY_EVENT = ("rawEvent", "subagentRunId")
_MEDIA_PART = _Places(("metadata",))
_MEDIA_TYPES = ("image", "audio", "video", "document")
_MESSAGE = _Places((), lists={"content": _MEDIA_PART})
_INPUT = _Places(
    ("forwardedProps", "state"),
    lists={
        "tools": _Places(("parameters",)),
        "resume": _Places(("payload",)),
        "messages": _MESSAGE,
    },
)
_USAGE = _Places(("provider", "reasoningTokens", "cachedInputTokens", "cacheWriteInputTokens"))
_BY_TYPE = {
    "RUN_STARTED": _Places((*_ANY_EVENT, "parentRunId", "input"), {"input": _INPUT}),
    "RUN_FINISHED": _Places(
        (*_ANY_EVENT, "result", "outcome"),
        {"outcome": _Places(("pendingToolCallIds",))},
        {"usage": _USAGE},
    ),
    "RUN_ERROR": _Places((*_ANY_EVENT, "usage")),
    "SUBAGENT_FINISHED": _Places((*_ANY_EVENT, "result")),
    "TOOL_CALL_START": _Places((*_ANY_EVENT, "parentMessageId")),
    "TOOL_CALL_CHUNK": _Places((*_ANY_EVENT, "parentMessageId")),
    "TOOL_CALL_RESULT": _Places((*_ANY_EVENT, "role")),
    "MESSAGES_SNAPSHOT": _Places(_ANY_EVENT, lists={"messages": _MESSAGE}),
}
_OTHER_TYPES = _Places(_ANY_EVENT)


class ToleratedNulls:
    """Of one run, in which each place is reported once."""

    def __init__(self, warn: Warn) -> None:
        self._warn = warn
        self._reported: set[tuple[str, ...]] = set()

    def remove(self, event: JsonObject) -> JsonObject:
        """The same object unless it has such a null."""
        event_type = event["type"]
        places = _BY_TYPE.get(event_type, _OTHER_TYPES)
        if places is _OTHER_TYPES and None not in event.values():
            return event
        # Unknown types count as one place, or a peer could have us remember any number.
        return self._from_object(
            event, places, (event_type if event_type in EVENT.members else "",)
        )

    def _from_object(self, members: JsonObject, places: _Places, path: Path) -> JsonObject:
        if None in members.values():
            members = self._from_keys(members, places, path)
        for key, beneath in places.objects.items():
            if isinstance(held := members.get(key), dict):
                members = _replacing(members, key, self._from_object(held, beneath, (*path, key)))
        for key, beneath in places.lists.items():
            if isinstance(held := members.get(key), list):
                members = _replacing(members, key, self._from_list(held, beneath, (*path, key)))
        return members

    def _from_list(self, items: list[Any], places: _Places, path: Path) -> list[Any]:
        kept = items
        for index, item in enumerate(items):
            if isinstance(item, dict):
                cleaned = self._from_object(item, places, (*path, index))
                if cleaned is not item:
                    kept = list(items) if kept is items else kept
                    kept[index] = cleaned
        return kept

    def _from_keys(self, members: JsonObject, places: _Places, path: Path) -> JsonObject:
        if places is _MEDIA_PART and members.get("type") not in _MEDIA_TYPES:
            return members
        nulls = [key for key in places.keys if members.get(key, "absent") is None]
        for key in nulls:
            place = (*(step for step in path if isinstance(step, str)), key)
            # Producers have always echoed an absent state as null.
            if place not in self._reported and key != "state":
                self._reported.add(place)
                self._warn(
                    "null-field", (*path[1:], key), "null was read as absent; omit it instead"
                )
        return without(members, *nulls) if nulls else members


def _replacing(members: JsonObject, key: str, value: Any) -> JsonObject:
    return members if members[key] is value else {**members, key: value}
