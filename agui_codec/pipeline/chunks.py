"""Stage 4: the *_CHUNK shorthand becomes start, content and end events.

Each owner, the parent agent or a subagent, has a lane that holds at most one open chunk stream.
"""

from collections import OrderedDict
from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, only
from agui_codec.pipeline.common import (
    REASONING,
    STREAMED,
    SUBAGENT_KEY,
    TEXT,
    TOOL_CALL,
    Item,
    Violation,
)
from agui_codec.pipeline.validation import describe

# A subagent's run id, or None for the parent.
Lane: TypeAlias = str | None


class _Form(NamedTuple):
    item: Item
    # What the first chunk must have, what it fixes for the rest, and what it may leave out.
    required: tuple[str, ...]
    fixed: tuple[str, ...]
    defaults: JsonObject


FORMS = {
    "TEXT_MESSAGE_CHUNK": _Form(TEXT, ("messageId",), ("role", "name"), {"role": "assistant"}),
    "TOOL_CALL_CHUNK": _Form(
        TOOL_CALL, ("toolCallId", "toolCallName"), ("toolCallName", "parentMessageId"), {}
    ),
    "REASONING_MESSAGE_CHUNK": _Form(REASONING, ("messageId",), (), {"role": "reasoning"}),
}
_CLOSE_ALL_LANES = {"RUN_STARTED", "RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT"}
# Every other event closes its own lane.
_CLOSE_NO_LANE = {
    "RAW",
    "ACTIVITY_SNAPSHOT",
    "ACTIVITY_DELTA",
    "REASONING_ENCRYPTED_VALUE",
    "SUBAGENT_STARTED",
}


class _Stream(NamedTuple):
    item: Item
    id: str
    fixed: JsonObject
    # The id and the tag, as each of the stream's events carries them.
    address: JsonObject


class ChunkExpander:
    def __init__(self) -> None:
        self.lanes: dict[Lane, _Stream] = {}
        # Unlike a dict, this finds its first entry at once after many deletions.
        self._lanes_by_id: dict[Item, dict[str, Lane]] = {item: OrderedDict() for item in STREAMED}

    def expand(self, event: JsonObject) -> Iterator[JsonObject]:
        event_type = event["type"]
        if event_type in FORMS:
            yield from self._expand_chunk(event, FORMS[event_type])
            return
        if event_type in _CLOSE_ALL_LANES:
            yield from map(self._close, list(self.lanes))
        elif event_type not in _CLOSE_NO_LANE and event.get(SUBAGENT_KEY) in self.lanes:
            yield self._close(event.get(SUBAGENT_KEY))
        yield event

    def _expand_chunk(self, chunk: JsonObject, form: _Form) -> Iterator[JsonObject]:
        item = form.item
        lane = self._lane_of(chunk, item)
        stream = self.lanes.get(lane)
        has_content = "delta" in chunk or "rawEvent" in chunk
        if stream and stream.item is item and chunk.get(item.id_key, stream.id) == stream.id:
            _check_unchanged(chunk, form, stream)
            has_content = has_content or "metadata" in chunk
        else:
            if stream:
                yield self._close(lane)
            stream = self._open(chunk, form, lane)
            yield {"type": item.start, **stream.address, **stream.fixed, **only(chunk, "metadata")}
        if has_content:
            extras = only(chunk, "metadata", "rawEvent")
            yield {"type": item.delta, **stream.address, "delta": chunk.get("delta", ""), **extras}

    def _lane_of(self, chunk: JsonObject, item: Item) -> Lane:
        open_lanes = self._lanes_by_id[item]
        tag: Lane = chunk.get(SUBAGENT_KEY)
        if chunk.get(item.id_key) in open_lanes:
            lane = open_lanes[chunk[item.id_key]]
            if tag not in (None, lane):
                raise Violation(
                    f"expected the owner of the open {item.noun}, got {quote(tag)}", SUBAGENT_KEY
                )
            return lane
        parent_stream = self.lanes.get(None)
        if (
            tag is not None
            or item.id_key in chunk
            or (parent_stream and parent_stream.item is item)
        ):
            return tag
        if len(open_lanes) > 1:
            reason = f"since several subagents have a {item.noun} open"
            problem = f"expected an id or a {SUBAGENT_KEY}, {reason}"
            raise Violation(problem, item.id_key)
        return next(iter(open_lanes.values()), None)

    def _open(self, chunk: JsonObject, form: _Form, lane: Lane) -> _Stream:
        item = form.item
        for key in form.required:
            if key not in chunk:
                raise Violation(f"expected this field in the first chunk of a {item.noun}", key)
        address = only(chunk, item.id_key, SUBAGENT_KEY)
        fixed = {**form.defaults, **only(chunk, *form.fixed)}
        stream = self.lanes[lane] = _Stream(item, chunk[item.id_key], fixed, address)
        self._lanes_by_id[item][stream.id] = lane
        return stream

    def _close(self, lane: Lane) -> JsonObject:
        stream = self.lanes.pop(lane)
        del self._lanes_by_id[stream.item][stream.id]
        return {"type": stream.item.end, **stream.address}


def _check_unchanged(chunk: JsonObject, form: _Form, stream: _Stream) -> None:
    for key in form.fixed:
        if key in chunk and chunk[key] != stream.fixed.get(key):
            first = describe(stream.fixed[key]) if key in stream.fixed else "none"
            problem = f"expected what the first chunk had ({first}), got {describe(chunk[key])}"
            raise Violation(problem, key)
