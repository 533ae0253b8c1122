"""Stage 4: the *_CHUNK shorthand becomes start, content and end events.

Each owner, the parent agent or a subagent, has a lane that holds at most one open chunk stream.
"""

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


class _Form:
    """What the first chunk of an item must have, what it fixes for the rest, and may leave out."""

    def __init__(
        self, item: items.Item, required: tuple[str, ...], fixed: tuple[str, ...], role: str | None
    ) -> None:
        self.noun, self.id_key, self.start_type, self.delta_type, self.end_type, _ = item
        self.required, self.fixed, self.default_role = required, fixed, role


_FORMS = (
    _Form(items.TEXT, (), ("role", "name"), "assistant"),
    _Form(items.TOOL_CALL, ("toolCallName",), ("toolCallName", "parentMessageId"), None),
    _Form(items.REASONING, (), (), "reasoning"),
)


class _Stream:
    form: _Form
    kind: int
    id: str
    lane: Lane
    _fixed: tuple[Any, ...]
    # What all its deltas have.
    _template: JsonObject | None

    def open(self, view: EventView) -> JsonObject:
        """Gives the start event."""
        self.form = form = _FORMS[view.kind // kinds.PHASES]
        self.kind, self.id, self.lane = view.kind, view.item_id, view.subagent
        self._template = None
        _require(form, form.id_key, view.item_id)
        for key in form.required:
            _require(form, key, views.member(view.event, key))
        event = self.event_of(form.start_type)
        if form.default_role is not None:
            event["role"] = form.default_role
        _copy_members(event, view.event, form.fixed)
        self._fixed = tuple([event.get(key) for key in form.fixed])
        if view.has_metadata:
            event["metadata"] = view.event["metadata"]
        return event

    def is_continued_by(self, view: EventView) -> bool:
        return view.kind == self.kind and (view.item_id is None or view.item_id == self.id)

    def check_unchanged(self, chunk: Any) -> None:
        for place, key in enumerate(self.form.fixed):
            value, first = views.member(chunk, key), self._fixed[place]
            if value is not None and value is not first and value != first:
                had = "none" if first is None else describe(first)
                problem = f"expected what the first chunk had ({had}), got {describe(value)}"
                raise Violation(problem, key)

    def event_of(self, event_type: str) -> JsonObject:
        event = {"type": event_type, self.form.id_key: self.id}
        if self.lane is not None:
            event["subagentRunId"] = self.lane
        return event

    def delta_event(self, view: EventView) -> JsonObject:
        if self._template is None:
            self._template = self.event_of(self.form.delta_type)
        event = self._template.copy()
        event["delta"] = "" if view.delta is None else view.delta
        if view.has_metadata or view.has_raw_event:
            _copy_members(event, view.event, ("metadata", "rawEvent"))
        return event

    def show(self, view: EventView, event: JsonObject, phase: int) -> None:
        view.event, view.item_id, view.subagent = event, self.id, self.lane
        view.kind, view.phase = self.kind - kinds.CHUNK + phase, phase


class ChunkExpander:
    """Passes each event, or what it stands for, on to `verifier`."""

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._lanes: dict[Lane, _Stream] = {}
        # For each item, by id.
        self._streams: tuple[dict[str, _Stream], ...] = {}, {}, {}
        # For the start and end events, which have no text.
        self._made = EventView()
        self._made.may_have_surrogate = False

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
            stream.show(view, stream.delta_event(view), kinds.DELTA)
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
            problem = f"expected the owner of the open {stream.form.noun}"
            raise Violation(f"{problem}, got {quote(view.subagent)}", "subagentRunId")
        return stream

    def _open(self, view: EventView) -> _Stream:
        if view.subagent in self._lanes:
            self._close(self._lanes[view.subagent])
        stream = _Stream()
        started = stream.open(view)
        self._lanes[view.subagent] = self._streams[view.kind // kinds.PHASES][stream.id] = stream
        self._pass_on(stream, started, kinds.START)
        return stream

    def _close(self, stream: _Stream) -> None:
        del self._lanes[stream.lane]
        del self._streams[stream.kind // kinds.PHASES][stream.id]
        self._pass_on(stream, stream.event_of(stream.form.end_type), kinds.END)

    def _pass_on(self, stream: _Stream, event: JsonObject, phase: int) -> None:
        stream.show(self._made, event, phase)
        self._verifier.verify(self._made)
        self._made.event = None


def _require(form: _Form, key: str, value: object) -> None:
    if value is None:
        raise Violation(f"expected this field in the first chunk of a {form.noun}", key)


def _only_one_of(streams: dict[str, _Stream]) -> _Stream | None:
    if not streams:
        return None
    # Iterating would pass over every entry that has been deleted.
    _, stream = streams.popitem()
    if streams:
        reason = f"since several subagents have a {stream.form.noun} open"
        raise Violation(f"expected an id or a subagentRunId, {reason}", stream.form.id_key)
    streams[stream.id] = stream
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


def _copy_members(event: JsonObject, chunk: Any, keys: tuple[str, ...]) -> None:
    for key in keys:
        value = views.member(chunk, key)
        if value is not None:
            event[key] = value
