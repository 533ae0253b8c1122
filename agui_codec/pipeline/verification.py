"""Stage 5: the order of events."""

from typing import Any

from agui_codec._base.display import quote
from agui_codec.pipeline.delivery import Delivery
from agui_codec.pipeline.owners import Owners
from agui_codec.pipeline.violation import Violation
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.items import ITEMS
from agui_codec.schema.view import EventView


class Verifier:
    """Passes each event on to `delivery`, or raises `Violation`."""

    def __init__(self, delivery: Delivery) -> None:
        self._delivery = delivery
        self._run: _Run | None = None
        # The kind of the event that ended the last run.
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
        self._delivery.deliver(view)

    def _between_runs(self, view: EventView) -> None:
        if view.kind == kinds.RUN_STARTED:
            self._run = _Run(view.event)
        elif self._ended_by == kinds.RUN_ERROR:
            raise Violation("expected RUN_STARTED, since the run has ended with RUN_ERROR")
        elif view.kind == kinds.RUN_ERROR:
            self._ended_by = kinds.RUN_ERROR
        elif self._ended_by >= 0:
            raise Violation("expected RUN_STARTED or RUN_ERROR, since the run has finished")
        else:
            raise Violation("expected RUN_STARTED or RUN_ERROR as the first event")


class _Run:
    def __init__(self, started: Any) -> None:
        self._owners = Owners()
        # The open ids of each of ITEMS. Dicts, so that an error names the oldest.
        self._open: tuple[dict[str, None], ...] = ({}, {}, {}, {})
        # The item that was last found open, which the next delta nearly always continues.
        self._last_delta_kind = -1
        self._last_delta_id: str | None = None
        self._steps: dict[tuple[str | None, str], None] = {}
        # Every announced subagent, and whether it is still active.
        self._subagents: dict[str, bool] = {}
        if "input" in started:
            # In reverse, so that the first of two equal ids wins.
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
            self._start_subagent(view.subagent, view.event.get("parentSubagentRunId"))
        elif kind in (kinds.SUBAGENT_FINISHED, kinds.SUBAGENT_ERROR):
            self._end_subagent(view.subagent)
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


def _out_of_turn(item: Any, item_id: str, is_open: bool) -> Violation:
    if is_open:
        problem = f"expected a {item.noun} that is not open, but {quote(item_id)} is"
    else:
        problem = f"expected an open {item.noun}, but {quote(item_id)} is not open"
    return Violation(problem, item.id_key)


def _still_open(noun: str, name: str) -> Violation:
    return Violation(f"expected nothing to be open, but the {noun} {quote(name)} is")
