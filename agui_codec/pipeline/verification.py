"""Stage 5: the order of events."""

from collections.abc import Callable
from typing import Literal

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.pipeline.common import REASONING, SUBAGENT_KEY, TEXT, TOOL_CALL, Item, Violation
from agui_codec.pipeline.owners import OwnerMap, Owners, check_owner

_SPAN = Item("reasoning span", "messageId", "REASONING_START", "", "REASONING_END")

Ending = Literal["success", "interrupted", "cancelled", "failed"]
_ENDINGS: dict[str, Ending] = {"interrupt": "interrupted", "cancelled": "cancelled"}


def ending_of(event: JsonObject) -> Ending | None:
    """How a checked event ends its run, if it does."""
    if event["type"] == "RUN_FINISHED":
        return _ENDINGS.get(event.get("outcome", {}).get("type"), "success")
    return "failed" if event["type"] == "RUN_ERROR" else None


class Verifier:
    def __init__(self) -> None:
        self._run: _Run | None = None
        # The type of the event that ended the last run.
        self._ended_by = ""

    @property
    def is_complete(self) -> bool:
        return self._run is None and bool(self._ended_by)

    def verify(self, event: JsonObject) -> None:
        event_type = event["type"]
        if self._run is None:
            self._between_runs(event)
            return
        rule = _RULES.get(event_type)
        if rule is not None:
            rule(self._run, event)
        if event_type == "RUN_FINISHED" or event_type == "RUN_ERROR":
            self._run, self._ended_by = None, event_type

    def _between_runs(self, event: JsonObject) -> None:
        if event["type"] == "RUN_STARTED":
            self._run = _Run(event)
        elif self._ended_by == "RUN_ERROR":
            raise Violation("expected RUN_STARTED, since the run has ended with RUN_ERROR")
        elif event["type"] == "RUN_ERROR":
            self._ended_by = "RUN_ERROR"
        elif self._ended_by:
            raise Violation("expected RUN_STARTED or RUN_ERROR, since the run has finished")
        else:
            raise Violation("expected RUN_STARTED or RUN_ERROR as the first event")


class _OpenItems:
    def __init__(self, item: Item, owners: OwnerMap) -> None:
        self.item = item
        self.owners = owners
        # A dict, so that an error names the oldest.
        self.ids: dict[str, None] = {}

    def check_open(self, event: JsonObject) -> str:
        item_id: str = event[self.item.id_key]
        if item_id not in self.ids:
            problem = f"expected an open {self.item.noun}, but {quote(item_id)} is not open"
            raise Violation(problem, self.item.id_key)
        check_owner(self.owners, item_id, event)
        return item_id


class _Run:
    def __init__(self, started: JsonObject) -> None:
        self.owners = owners = Owners()
        self.steps: dict[tuple[str | None, str], None] = {}
        # Every announced subagent, and whether it is still active.
        self.subagents: dict[str, bool] = {}
        self.open = (
            _OpenItems(TEXT, owners.messages),
            _OpenItems(TOOL_CALL, owners.tool_calls),
            _OpenItems(REASONING, owners.reasoning),
            _OpenItems(_SPAN, owners.reasoning),
        )
        if "input" in started:
            # In reverse, so that the first of two equal ids wins.
            owners.take_from(reversed(started["input"]["messages"]))

    def start_item(self, event: JsonObject) -> None:
        items = self.open[_OPEN_SETS[event["type"]]]
        item_id = event[items.item.id_key]
        if item_id in items.ids:
            problem = f"expected a {items.item.noun} that is not open, but {quote(item_id)} is"
            raise Violation(problem, items.item.id_key)
        self.owners.open(items.owners, item_id, event)
        items.ids[item_id] = None

    def continue_item(self, event: JsonObject) -> None:
        self.open[_OPEN_SETS[event["type"]]].check_open(event)

    def end_item(self, event: JsonObject) -> None:
        items = self.open[_OPEN_SETS[event["type"]]]
        del items.ids[items.check_open(event)]

    def start_step(self, event: JsonObject) -> None:
        step = event.get(SUBAGENT_KEY), event["stepName"]
        if step in self.steps:
            raise Violation(f"expected a new step, but {quote(step[1])} is running", "stepName")
        self.steps[step] = None

    def finish_step(self, event: JsonObject) -> None:
        step = event.get(SUBAGENT_KEY), event["stepName"]
        if step not in self.steps:
            problem = f"expected a running step, but its owner has not started {quote(step[1])}"
            raise Violation(problem, "stepName")
        del self.steps[step]

    def start_subagent(self, event: JsonObject) -> None:
        if event[SUBAGENT_KEY] in self.subagents:
            raise Violation(
                f"expected a new subagent, but {quote(event[SUBAGENT_KEY])} was announced",
                SUBAGENT_KEY,
            )
        parent = event.get("parentSubagentRunId")
        if parent is not None and parent not in self.subagents:
            problem = f"expected an announced subagent, got {quote(parent)}"
            raise Violation(problem, "parentSubagentRunId")
        self.subagents[event[SUBAGENT_KEY]] = True

    def end_subagent(self, event: JsonObject) -> None:
        if not self.subagents.get(event[SUBAGENT_KEY]):
            raise Violation(
                f"expected an active subagent, got {quote(event[SUBAGENT_KEY])}", SUBAGENT_KEY
            )
        self.subagents[event[SUBAGENT_KEY]] = False

    def start_again(self, event: JsonObject) -> None:
        raise Violation("expected the active run to end before another starts")

    def finish(self, event: JsonObject) -> None:
        still_open = [(items.item.noun, item_id) for items in self.open for item_id in items.ids]
        still_open += [("step", name) for _, name in self.steps]
        still_open += [("subagent", name) for name, active in self.subagents.items() if active]
        if still_open:
            noun, name = still_open[0]
            raise Violation(f"expected nothing to be open, but the {noun} {quote(name)} is")


_ITEMS = (TEXT, TOOL_CALL, REASONING, _SPAN)
_OPEN_SETS = {
    event_type: place
    for place, item in enumerate(_ITEMS)
    for event_type in (item.start, item.delta, item.end)
}
_RULES: dict[str, Callable[[_Run, JsonObject], None]] = {
    **{item.start: _Run.start_item for item in _ITEMS},
    **{item.delta: _Run.continue_item for item in _ITEMS if item.delta},
    **{item.end: _Run.end_item for item in _ITEMS},
    "STEP_STARTED": _Run.start_step,
    "STEP_FINISHED": _Run.finish_step,
    "SUBAGENT_STARTED": _Run.start_subagent,
    "SUBAGENT_FINISHED": _Run.end_subagent,
    "SUBAGENT_ERROR": _Run.end_subagent,
    "RUN_STARTED": _Run.start_again,
    "RUN_FINISHED": _Run.finish,
    "MESSAGES_SNAPSHOT": lambda run, event: run.owners.take_from(event["messages"]),
    "TOOL_CALL_RESULT": lambda run, event: run.owners.tool_result(event),
    "ACTIVITY_SNAPSHOT": lambda run, event: run.owners.activity_snapshot(event),
    "ACTIVITY_DELTA": lambda run, event: run.owners.activity_delta(event),
    "REASONING_ENCRYPTED_VALUE": lambda run, event: run.owners.encrypted_value(event),
}
