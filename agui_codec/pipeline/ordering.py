"""Ordering, the last stage: each event must fit what its run has open, and who owns that."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, TypeAlias

from agui_codec._base.reporting import quote
from agui_codec.pipeline.enforcement import Violation
from agui_codec.pipeline.output import PipelineOutput
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import ITEMS, EventView, Item

if TYPE_CHECKING:
    from agui_codec.events import Event, Message, RunStartedEvent

Ending = Literal["success", "interrupted", "cancelled", "failed"]
_ENDINGS: dict[str, Ending] = {"interrupt": "interrupted", "cancelled": "cancelled"}
# It maps an id to a subagent's run id, or to None for the parent agent.
OwnerMap: TypeAlias = dict[str, str | None]


def ending_of(event: "Event") -> Ending | None:
    """Returns how a checked event ends its run, or None if it does not."""
    if event["type"] == "RUN_FINISHED":
        outcome = event["outcome"]["type"] if "outcome" in event else "success"
        return _ENDINGS.get(outcome, "success")
    return "failed" if event["type"] == "RUN_ERROR" else None


class Verifier:
    """Passes each event of a stream on to `output`, or raises `Violation`."""

    def __init__(self, output: PipelineOutput) -> None:
        self._output = output
        self._run: _OpenRun | None = None
        # This is the kind of the event that ended the last run.
        self._ended_by = -1

    def is_complete(self) -> bool:
        return self._run is None and self._ended_by >= 0

    def verify(self, view: EventView) -> None:
        run = self._run
        if run is None:
            self._between_runs(view)
        elif view.phase >= 0:
            run.follow_item(view)
        else:
            run.follow(view)
            if view.kind in (kinds.RUN_FINISHED, kinds.RUN_ERROR):
                self._run, self._ended_by = None, view.kind
        self._output.deliver(view)

    def _between_runs(self, view: EventView) -> None:
        if view.kind == kinds.RUN_STARTED:
            self._run = _OpenRun(view.event)
        elif self._ended_by == kinds.RUN_ERROR:
            raise Violation("expected RUN_STARTED, since the run has ended with RUN_ERROR")
        elif view.kind == kinds.RUN_ERROR:
            self._ended_by = kinds.RUN_ERROR
        elif self._ended_by >= 0:
            raise Violation("expected RUN_STARTED or RUN_ERROR, since the run has finished")
        else:
            raise Violation("expected RUN_STARTED or RUN_ERROR as the first event")


class _OpenRun:
    """Knows what one run has open: streamed items, steps and subagents."""

    def __init__(self, started: "RunStartedEvent") -> None:
        self._owners = _Owners()
        # These hold the open ids of each of ITEMS. They are dicts, so an error names the oldest.
        self._open: tuple[dict[str, None], ...] = ({}, {}, {}, {})
        # The next delta nearly always continues the item that was last found open.
        self._last_delta_kind = -1
        self._last_delta_id: str | None = None
        self._steps: dict[tuple[str | None, str], None] = {}
        # It says of every announced subagent whether it is still active.
        self._subagents: dict[str, bool] = {}
        if "input" in started:
            # They are taken in reverse, so that the first of two equal ids wins.
            self._owners.take_from(reversed(started["input"]["messages"]))

    def follow_item(self, view: EventView) -> None:
        if view.kind != self._last_delta_kind or view.item_id is not self._last_delta_id:
            self._update_open_items(view)
        if view.subagent is not None:
            self._owners.check_item(view)

    def follow(self, view: EventView) -> None:
        kind = view.kind
        if kind == kinds.STEP_STARTED:
            self._start_step(view.subagent, view.event["stepName"])
        elif kind == kinds.STEP_FINISHED:
            self._finish_step(view.subagent, view.event["stepName"])
        elif kind == kinds.SUBAGENT_STARTED:
            self._start_subagent(view.event["subagentRunId"], view.event.get("parentSubagentRunId"))
        elif kind in (kinds.SUBAGENT_FINISHED, kinds.SUBAGENT_ERROR):
            self._end_subagent(view.event["subagentRunId"])
        elif kind == kinds.RUN_STARTED:
            raise Violation("expected the active run to end before another starts")
        elif kind == kinds.RUN_FINISHED:
            self._check_all_closed()
        else:
            self._owners.follow(view)

    def _update_open_items(self, view: EventView) -> None:
        ids = self._open[view.kind // kinds.PHASES]
        if (view.item_id in ids) == (view.phase == kinds.START):
            raise _out_of_turn(ITEMS[view.kind // kinds.PHASES], view.item_id, view.item_id in ids)
        if view.phase == kinds.DELTA:
            self._last_delta_kind, self._last_delta_id = view.kind, view.item_id
        elif view.phase == kinds.START:
            self._owners.open_item(view)
            ids[view.item_id] = None
        else:
            del ids[view.item_id]
            self._last_delta_kind = -1

    def _start_step(self, subagent: str | None, name: str) -> None:
        step = subagent, name
        if step in self._steps:
            raise Violation(f"expected a new step, but {quote(name)} is running", "stepName")
        self._steps[step] = None

    def _finish_step(self, subagent: str | None, name: str) -> None:
        if self._steps.pop((subagent, name), name) is not None:
            problem = f"expected a running step, but its owner has not started {quote(name)}"
            raise Violation(problem, "stepName")

    def _start_subagent(self, subagent: str, parent: str | None) -> None:
        if subagent in self._subagents:
            problem = f"expected a new subagent, but {quote(subagent)} was announced"
            raise Violation(problem, "subagentRunId")
        if parent is not None and parent not in self._subagents:
            problem = f"expected an announced subagent, got {quote(parent)}"
            raise Violation(problem, "parentSubagentRunId")
        self._subagents[subagent] = True

    def _end_subagent(self, subagent: str) -> None:
        if not self._subagents.get(subagent):
            raise Violation(f"expected an active subagent, got {quote(subagent)}", "subagentRunId")
        self._subagents[subagent] = False

    def _check_all_closed(self) -> None:
        for place, ids in enumerate(self._open):
            if ids:
                raise _still_open(ITEMS[place].noun, next(iter(ids)))
        for _, name in self._steps:
            raise _still_open("step", name)
        for name, is_active in self._subagents.items():
            if is_active:
                raise _still_open("subagent", name)


class _Owners:
    """Remembers for a whole run whose each message, tool call and activity is."""

    def __init__(self) -> None:
        self._messages: OwnerMap = {}
        self._tool_calls: OwnerMap = {}
        self._reasoning: OwnerMap = {}
        self._activities: OwnerMap = {}

    def open_item(self, view: EventView) -> None:
        """The first opener wins. A tool call takes the owner of its parent message."""
        owners, owner = self._of_items(view), view.subagent
        _check_owner(owners, view.item_id, owner)
        parent_id = kinds.member(view.event, "parentMessageId")
        if parent_id is not None and parent_id in self._messages:
            _check_owner(self._messages, parent_id, owner)
            owner = self._messages[parent_id]
            if owners.get(view.item_id, owner) != owner:
                raise _mismatch(view.item_id, owners[view.item_id], owner)
        owners.setdefault(view.item_id, owner)

    def check_item(self, view: EventView) -> None:
        _check_owner(self._of_items(view), view.item_id, view.subagent)

    def take_from(self, messages: Iterable["Message"]) -> None:
        for message in messages:
            owner = kinds.member(message, "subagentRunId")
            self._of_role(message["role"])[message["id"]] = owner
            for call in kinds.member(message, "toolCalls") or ():
                self._tool_calls[call["id"]] = owner

    def follow(self, view: EventView) -> None:
        """Takes an event that belongs to no streamed item."""
        event, kind = view.event, view.kind
        if kind == kinds.MESSAGES_SNAPSHOT:
            self.take_from(event["messages"])
        elif kind == kinds.TOOL_CALL_RESULT:
            self._messages[event["messageId"]] = view.subagent
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            replaces = kinds.member(event, "replace") is not False
            if replaces or event["messageId"] not in self._activities:
                self._activities[event["messageId"]] = view.subagent
        elif kind == kinds.ACTIVITY_DELTA:
            _check_owner(self._activities, event["messageId"], view.subagent)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            owners = self._of_entity(event["subtype"], event["entityId"])
            _check_owner(owners, event["entityId"], view.subagent)

    def _of_items(self, view: EventView) -> OwnerMap:
        item = view.kind - view.phase
        if item == kinds.TEXT:
            return self._messages
        return self._tool_calls if item == kinds.TOOL_CALL else self._reasoning

    def _of_role(self, role: str) -> OwnerMap:
        if role == "reasoning":
            return self._reasoning
        return self._activities if role == "activity" else self._messages

    def _of_entity(self, subtype: str, entity_id: str) -> OwnerMap:
        if subtype == "tool-call":
            return self._tool_calls
        return self._messages if entity_id in self._messages else self._reasoning


def _check_owner(owners: OwnerMap, item_id: str, claimed: str | None) -> None:
    """An event that names no subagent always passes."""
    if claimed is not None and owners.get(item_id, claimed) != claimed:
        raise _mismatch(item_id, owners[item_id], claimed)


def _mismatch(item_id: str, owner: str | None, claimed: str | None) -> Violation:
    expected, found = [
        "the parent agent" if who is None else quote(who) for who in (owner, claimed)
    ]
    problem = f"expected the owner of {quote(item_id)}, {expected}, got {found}"
    return Violation(problem, "subagentRunId")


def _out_of_turn(item: Item, item_id: str, is_open: bool) -> Violation:
    if is_open:
        problem = f"expected a {item.noun} that is not open, but {quote(item_id)} is"
    else:
        problem = f"expected an open {item.noun}, but {quote(item_id)} is not open"
    return Violation(problem, item.id_key)


def _still_open(noun: str, name: str) -> Violation:
    return Violation(f"expected nothing to be open, but the {noun} {quote(name)} is")
