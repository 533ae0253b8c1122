"""Ordering, the last of the checks: each event must fit what its run has open, and who owns that.

A stream is a series of runs. Each starts with RUN_STARTED and ends with RUN_FINISHED or RUN_ERROR.
A RUN_ERROR may also come first, or after a finished run, but not after another. Within a run, an
item, a step or a subagent must be started before it is continued or ended, and may not be started
while it is open. RUN_FINISHED needs all of them closed, and RUN_ERROR does not.

Each message, tool call and activity has an *owner*: a subagent, named by its run id, or the parent
agent, which is None. The event that first opens an id sets its owner, and so do the run's input,
snapshots and tool results. A later event that names a subagent must name that owner.

Ids of different sorts may be equal, so the verifier keeps bit flags for each id: as what it is
open, and as what it has been seen. It forgets all of them when the run ends.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal

from agui_codec._base.reporting import quote
from agui_codec.pipeline.enforcement import Violation
from agui_codec.pipeline.output import PipelineOutput
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import ITEMS, EventView, Item

if TYPE_CHECKING:
    from agui_codec.events import Event, Message

Ending = Literal["success", "interrupted", "cancelled", "failed"]
# How a run ended. `Ending` is one of the four ways in which the agent can end it: "success",
# "interrupted", "cancelled" or "failed". A run is "truncated" if it was cut off, timed out or
# abandoned, "rejected" if its stream was invalid, and "unsent" if no stream began.
RunStatus = Literal[Ending, "truncated", "rejected", "unsent"]
_ENDINGS: dict[str, Ending] = {"interrupt": "interrupted", "cancelled": "cancelled"}

# These are the flags of an id. Bit n of the lowest four says that it is open as `ITEMS[n]`. The
# next four say that the run has seen it as a message, a tool call, reasoning or an activity, and
# that it therefore has an owner as such.
_MESSAGE, _TOOL_CALL, _REASONING, _ACTIVITY = 16, 32, 64, 128

# The verifier reads the dicts of these events. Of all others it reads only the view, so the native
# reader may leave them unbuilt.
TYPES_THAT_ARE_READ = (
    *("RUN_STARTED", "STEP_STARTED", "STEP_FINISHED", "TOOL_CALL_START", "MESSAGES_SNAPSHOT"),
    *("SUBAGENT_STARTED", "SUBAGENT_FINISHED", "SUBAGENT_ERROR"),
    *("ACTIVITY_SNAPSHOT", "REASONING_ENCRYPTED_VALUE"),
)


def ending_of(event: "Event") -> Ending | None:
    """Returns how a checked event ends its run, or None if it does not."""
    if event["type"] == "RUN_FINISHED":
        outcome = event["outcome"]["type"] if "outcome" in event else "success"
        return _ENDINGS.get(outcome, "success")
    return "failed" if event["type"] == "RUN_ERROR" else None


class Verifier:
    """Passes each event of a stream on to `output`, or raises `Violation`.

    A server has one for each live stream. So most runs use only one dict, and the others are made
    when they are first needed.
    """

    def __init__(self, output: PipelineOutput) -> None:
        self._output = output
        # This is the kind of the event that ended the last run.
        self._ended_by = -1
        self._flags: dict[str, int] = {}
        self._forget_run()

    def _forget_run(self) -> None:
        self._is_running = False
        self._flags.clear()
        self._open_count = 0
        # The next delta nearly always continues the item that was last found open.
        self._last_delta_kind = -1
        self._last_delta_id: str | None = None
        self._steps: dict[tuple[str | None, str], None] | None = None
        # This says of every announced subagent whether it is still active.
        self._subagents: dict[str, bool] | None = None
        # This has the owners that are subagents, by flag and id. The parent agent owns all else.
        self._owners: dict[tuple[int, str], str | None] | None = None

    def is_complete(self) -> bool:
        """Tells whether the stream may end here, which it may once a run has ended."""
        return not self._is_running and self._ended_by >= 0

    def has_failed(self) -> bool:
        """Tells whether the latest event was a RUN_ERROR, which no second one may follow."""
        return not self._is_running and self._ended_by == kinds.RUN_ERROR

    def verify(self, view: EventView) -> None:
        """Checks the event that the view shows, notes what it opens or closes, and delivers it."""
        if not self._is_running:
            self._between_runs(view)
        elif view.phase < 0:
            self._follow_run(view)
        else:
            if view.kind != self._last_delta_kind or view.item_id is not self._last_delta_id:
                self._follow_item(view)
            if view.subagent is not None:
                self._check_owner(_flag_of_item(view), view.item_id, view.subagent)
        self._output.deliver(view)

    # Runs, steps and subagents

    def _between_runs(self, view: EventView) -> None:
        if view.kind == kinds.RUN_STARTED:
            self._is_running = True
            if (run_input := kinds.member(view.event, "input")) is not None:
                # They are taken in reverse, so that the first of two equal ids wins.
                self._take_owners_from(reversed(run_input["messages"]))
        elif self._ended_by == kinds.RUN_ERROR:
            raise Violation("expected RUN_STARTED, since the run has ended with RUN_ERROR")
        elif view.kind == kinds.RUN_ERROR:
            self._ended_by = kinds.RUN_ERROR
        elif self._ended_by >= 0:
            raise Violation("expected RUN_STARTED or RUN_ERROR, since the run has finished")
        else:
            raise Violation("expected RUN_STARTED or RUN_ERROR as the first event")

    def _follow_run(self, view: EventView) -> None:
        """Checks an event of an active run that belongs to no streamed item."""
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
        elif kind in (kinds.RUN_FINISHED, kinds.RUN_ERROR):
            if kind == kinds.RUN_FINISHED:
                self._check_all_closed()
            self._ended_by = kind
            self._forget_run()
        else:
            self._follow_owners(view)

    def _start_step(self, subagent: str | None, name: str) -> None:
        step, self._steps = (subagent, name), self._steps or {}
        if step in self._steps:
            raise Violation(f"expected a new step, but {quote(name)} is running", "stepName")
        self._steps[step] = None

    def _finish_step(self, subagent: str | None, name: str) -> None:
        if not self._steps or self._steps.pop((subagent, name), name) is not None:
            problem = f"expected a running step, but its owner has not started {quote(name)}"
            raise Violation(problem, "stepName")

    def _start_subagent(self, subagent: str, parent: str | None) -> None:
        self._subagents = self._subagents or {}
        if subagent in self._subagents:
            problem = f"expected a new subagent, but {quote(subagent)} was announced"
            raise Violation(problem, "subagentRunId")
        if parent is not None and parent not in self._subagents:
            problem = f"expected an announced subagent, got {quote(parent)}"
            raise Violation(problem, "parentSubagentRunId")
        self._subagents[subagent] = True

    def _end_subagent(self, subagent: str) -> None:
        if not (self._subagents and self._subagents.get(subagent)):
            raise Violation(f"expected an active subagent, got {quote(subagent)}", "subagentRunId")
        self._subagents[subagent] = False

    def _check_all_closed(self) -> None:
        if self._open_count:
            for place, item in enumerate(ITEMS):
                for item_id, flags in self._flags.items():
                    if flags >> place & 1:
                        raise _still_open(item.noun, item_id)
        if self._steps:
            raise _still_open("step", next(iter(self._steps))[1])
        if self._subagents:
            for name, is_active in self._subagents.items():
                if is_active:
                    raise _still_open("subagent", name)

    # Streamed items

    def _follow_item(self, view: EventView) -> None:
        """Checks that a start finds its item closed, and that a delta or an end finds it open."""
        place = view.kind // kinds.PHASES
        flags = self._flags.get(view.item_id, 0)
        is_open = flags >> place & 1 != 0
        if is_open == (view.phase == kinds.START):
            raise _out_of_turn(ITEMS[place], view.item_id, is_open)
        if view.phase == kinds.DELTA:
            self._last_delta_kind, self._last_delta_id = view.kind, view.item_id
        elif view.phase == kinds.START:
            self._claim_item(view, flags)
            self._flags[view.item_id] = flags | _flag_of_item(view) | 1 << place
            self._open_count += 1
        else:
            self._flags[view.item_id] = flags ^ 1 << place
            self._open_count -= 1
            self._last_delta_kind = -1

    # Owners

    def _claim_item(self, view: EventView, flags: int) -> None:
        """Sets the owner of an item that is being opened, unless its id already has one.

        A tool call gets the owner of its parent message, if the run has seen that message.
        """
        if view.subagent is None and self._owners is None:
            return
        flag, owner = _flag_of_item(view), view.subagent
        self._check_owner(flag, view.item_id, owner)
        parent_id = view.event.get("parentMessageId") if flag == _TOOL_CALL else None
        if parent_id is not None and self._has_met(_MESSAGE, parent_id):
            self._check_owner(_MESSAGE, parent_id, owner)
            owner = self._owner_of(_MESSAGE, parent_id)
            if flags & flag and self._owner_of(flag, view.item_id) != owner:
                raise _mismatch(view.item_id, self._owner_of(flag, view.item_id), owner)
        if not flags & flag:
            self._set_owner(flag, view.item_id, owner)

    def _follow_owners(self, view: EventView) -> None:
        """Sets or checks the owner of what a snapshot, a result, a patch or a value refers to."""
        event, kind = view.event, view.kind
        if kind == kinds.MESSAGES_SNAPSHOT:
            self._take_owners_from(event["messages"])
        elif kind == kinds.TOOL_CALL_RESULT:
            self._set_owner(_MESSAGE, view.item_id, view.subagent)
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            replaces = kinds.member(event, "replace") is not False
            if replaces or not self._has_met(_ACTIVITY, view.item_id):
                self._set_owner(_ACTIVITY, view.item_id, view.subagent)
        elif kind == kinds.ACTIVITY_DELTA:
            self._check_owner(_ACTIVITY, view.item_id, view.subagent)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            entity_id = event["entityId"]
            flag = _MESSAGE if self._has_met(_MESSAGE, entity_id) else _REASONING
            flag = _TOOL_CALL if event["subtype"] == "tool-call" else flag
            self._check_owner(flag, entity_id, view.subagent)

    def _take_owners_from(self, messages: Iterable["Message"]) -> None:
        for message in messages:
            owner, role = kinds.member(message, "subagentRunId"), message["role"]
            flag = (
                _REASONING if role == "reasoning" else _ACTIVITY if role == "activity" else _MESSAGE
            )
            self._set_owner(flag, message["id"], owner)
            for call in kinds.member(message, "toolCalls") or ():
                self._set_owner(_TOOL_CALL, call["id"], owner)

    def _has_met(self, flag: int, item_id: str) -> bool:
        flags = self._flags.get(item_id, 0)
        return flags & flag != 0

    def _owner_of(self, flag: int, item_id: str) -> str | None:
        return None if self._owners is None else self._owners.get((flag, item_id))

    def _set_owner(self, flag: int, item_id: str, owner: str | None) -> None:
        flags = self._flags.get(item_id, 0)
        self._flags[item_id] = flags | flag
        if owner is not None or self._owners is not None:
            self._owners = self._owners or {}
            self._owners[flag, item_id] = owner

    def _check_owner(self, flag: int, item_id: str, claimed: str | None) -> None:
        """Raises `Violation` if an event names a subagent that is not the owner of a known id."""
        if claimed is not None and self._has_met(flag, item_id):
            owner = self._owner_of(flag, item_id)
            if owner != claimed:
                raise _mismatch(item_id, owner, claimed)


def _flag_of_item(view: EventView) -> int:
    item = view.kind - view.phase
    return _MESSAGE if item == kinds.TEXT else _TOOL_CALL if item == kinds.TOOL_CALL else _REASONING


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
