"""Stage 4: the *_CHUNK shorthand becomes start, content and end events.

Each owner, the parent agent or a subagent, has a lane that holds at most one open chunk stream.
"""

from collections import OrderedDict
from typing import Any, TypeAlias

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.validation import describe
from agui_codec.pipeline.verification import Verifier
from agui_codec.pipeline.violation import Violation
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema import items
from agui_codec.schema import view as views
from agui_codec.schema.view import EventView

# A subagent's run id, or None for the parent.
Lane: TypeAlias = str | None

# For each item: what the first chunk must have, what it fixes for the rest, and what it may omit.
_FORMS: tuple[tuple[items.Item, tuple[str, ...], tuple[str, ...], JsonObject], ...] = (
    (items.TEXT, ("messageId",), ("role", "name"), {"role": "assistant"}),
    (items.TOOL_CALL, ("toolCallId", "toolCallName"), ("toolCallName", "parentMessageId"), {}),
    (items.REASONING, ("messageId",), (), {"role": "reasoning"}),
)


class _Stream:
    def __init__(self, chunk: Any, kind: int, item_id: str, lane: Lane) -> None:
        self.item, required, self._fixed_keys, defaults = _FORMS[kind // kinds.PHASES]
        for key in required:
            if key not in chunk:
                problem = f"expected this field in the first chunk of a {self.item.noun}"
                raise Violation(problem, key)
        self.kind, self.id, self.lane = kind, item_id, lane
        self._fixed = _with_members(defaults.copy(), chunk, self._fixed_keys)
        # The type, the id and the subagent, as each of the stream's deltas carries them.
        self._head = _with_members(
            {"type": self.item.delta}, chunk, (self.item.id_key, "subagentRunId")
        )

    def is_continued_by(self, view: EventView) -> bool:
        return view.kind == self.kind and (view.item_id is None or view.item_id == self.id)

    def check_unchanged(self, chunk: Any) -> None:
        for key in self._fixed_keys:
            value = views.member(chunk, key)
            if value is not None and value != self._fixed.get(key):
                first = describe(self._fixed[key]) if key in self._fixed else "none"
                problem = f"expected what the first chunk had ({first}), got {describe(value)}"
                raise Violation(problem, key)

    def start_event(self, chunk: Any) -> JsonObject:
        event = {**self._head, "type": self.item.start, **self._fixed}
        return _with_members(event, chunk, ("metadata",))

    def end_event(self) -> JsonObject:
        return {**self._head, "type": self.item.end}

    def turn_into_delta(self, view: EventView) -> None:
        event = self._head.copy()
        if view.delta is None:
            view.delta = ""
        event["delta"] = view.delta
        if view.has_metadata or view.has_raw_event:
            _with_members(event, view.event, ("metadata", "rawEvent"))
        view.event, view.item_id, view.subagent = event, self.id, self.lane
        view.kind, view.phase = self.kind - kinds.CHUNK + kinds.DELTA, kinds.DELTA


class ChunkExpander:
    """Passes each event, or what it stands for, on to `verifier`."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._lanes: dict[Lane, _Stream] = {}
        # For each item, by id. Unlike a dict, these find their first entry after many deletions.
        self._streams: tuple[dict[str, _Stream], ...] = OrderedDict(), OrderedDict(), OrderedDict()
        self._made = EventView()

    def expand(self, view: EventView) -> None:
        if view.phase == kinds.CHUNK:
            self._expand_chunk(view)
        else:
            self._close_lanes_before(view)
            self._verifier.verify(view)

    def _close_lanes_before(self, view: EventView) -> None:
        if self._lanes and _closes_all_lanes(view.kind):
            for stream in list(self._lanes.values()):
                self._close(stream)
        elif view.subagent in self._lanes and not _closes_no_lane(view.kind):
            self._close(self._lanes[view.subagent])

    def _expand_chunk(self, view: EventView) -> None:
        has_content = view.delta is not None or view.has_raw_event
        stream = self._continued_by(view)
        if stream is not None:
            stream.check_unchanged(view.event)
            has_content = has_content or view.has_metadata
        else:
            stream = self._open(view)
        if has_content:
            stream.turn_into_delta(view)
            self._verifier.verify(view)

    def _continued_by(self, view: EventView) -> _Stream | None:
        """None if the chunk opens a stream, which is then in the lane that the chunk names."""
        stream = self._lanes.get(view.subagent)
        if stream is not None and stream.is_continued_by(view):
            return stream
        streams = self._streams[view.kind // kinds.PHASES]
        if view.item_id is None:
            return _only_one_of(streams) if view.subagent is None else None
        stream = streams.get(view.item_id)
        if stream is not None and view.subagent is not None:
            problem = f"expected the owner of the open {stream.item.noun}"
            raise Violation(f"{problem}, got {quote(view.subagent)}", "subagentRunId")
        return stream

    def _open(self, view: EventView) -> _Stream:
        if view.subagent in self._lanes:
            self._close(self._lanes[view.subagent])
        stream = _Stream(view.event, view.kind, view.item_id, view.subagent)
        self._lanes[view.subagent] = stream
        self._streams[view.kind // kinds.PHASES][stream.id] = stream
        self._pass_on(stream.start_event(view.event))
        return stream

    def _close(self, stream: _Stream) -> None:
        del self._lanes[stream.lane]
        del self._streams[stream.kind // kinds.PHASES][stream.id]
        self._pass_on(stream.end_event())

    def _pass_on(self, event: JsonObject) -> None:
        self._made.show(event)
        self._verifier.verify(self._made)
        self._made.event = None


def _only_one_of(streams: dict[str, _Stream]) -> _Stream | None:
    stream = next(iter(streams.values()), None)
    if stream is not None and len(streams) > 1:
        reason = f"since several subagents have a {stream.item.noun} open"
        raise Violation(f"expected an id or a subagentRunId, {reason}", stream.item.id_key)
    return stream


def _closes_all_lanes(kind: int) -> bool:
    return kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR, kinds.MESSAGES_SNAPSHOT)


def _closes_no_lane(kind: int) -> bool:
    """Every other event closes its own lane."""
    return kind in (
        kinds.RAW,
        kinds.ACTIVITY_SNAPSHOT,
        kinds.ACTIVITY_DELTA,
        kinds.REASONING_ENCRYPTED_VALUE,
        kinds.SUBAGENT_STARTED,
    )


def _with_members(event: JsonObject, chunk: Any, keys: tuple[str, ...]) -> JsonObject:
    for key in keys:
        if key in chunk:
            event[key] = chunk[key]
    return event
