"""Turns what an agent does into a valid run."""

from collections.abc import Mapping, Sequence
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, only
from agui_codec.errors import ProtocolError
from agui_codec.events import Event
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import PROTOCOL_VERSION
from agui_codec.server.agent_writer import AgentWriter
from agui_codec.server.ledger import Ledger, checked, new_id

_UNANSWERED = "The subagent stopped before this tool call had a result."


class _Delegating(AgentWriter):
    def subagent(
        self,
        name: str,
        *,
        id: str | None = None,
        description: str | None = None,
        tool_call_id: str | None = None,
    ) -> "SubagentWriter":
        """A writer for one invocation of a subagent, which its first call announces."""
        self._check_active()
        opening = checked(
            "SUBAGENT_STARTED",
            subagentRunId=new_id() if id is None else id,
            name=name,
            description=description,
            parentSubagentRunId=self._tag.get("subagentRunId"),
            parentToolCallId=tool_call_id,
        )
        subagents, run_id = self._ledger.subagents, opening["subagentRunId"]
        if run_id in subagents:
            raise ProtocolError(f"the id {quote(run_id)} belongs to another subagent")
        subagents[run_id] = writer = SubagentWriter(self._ledger, opening, self)
        return writer


class SubagentWriter(_Delegating):
    """Writes one subagent's part of a run. It may interleave with the other writers of that run."""

    def finish(self, result: object = None) -> list[Event]:
        """Closes what the subagent has open, and ends it."""
        self._check_active()
        return self._end(checked("SUBAGENT_FINISHED", **self._tag, result=result))

    def fail(self, message: str, code: str | None = None) -> list[Event]:
        """Ends the subagent as failed, and answers its calls with that. The run goes on."""
        self._check_active()
        error = checked("SUBAGENT_ERROR", **self._tag, message=message, code=code)
        events: list[Any] = self._cut_off_calls()
        # Clients take any call without a result for one that they should carry out.
        for call_id, caller in self._ledger.callers.items():
            if caller is self and call_id not in self._ledger.answered:
                events += self.tool_result(call_id, _UNANSWERED)
        return events + self._end(error)

    def _end(self, ending: JsonObject) -> list[Any]:
        return self._started(*self._close_all(), ending)

    def _end_with_run(self, outcome: JsonObject) -> list[Any]:
        if self._has_ended or self._opening:
            return []
        if outcome.get("type") == "cancelled":
            return self.fail("The run was cancelled.", "cancelled")
        ending: JsonObject = {"type": "SUBAGENT_FINISHED", **self._tag}
        if "interrupts" in outcome:
            own = [each["id"] for each in outcome["interrupts"] if self._owns(each)]
            ending["outcome"] = {"type": "suspended", **({"interruptIds": own} if own else {})}
        return self._end(ending)

    def _owns(self, interrupt: JsonObject) -> bool:
        return only(interrupt, "subagentRunId") == self._tag

    @property
    def id(self) -> str:
        """Its `subagentRunId`."""
        run_id: str = self._tag["subagentRunId"]
        return run_id


class RunWriter(_Delegating):
    """Writes the run that answers `run_input`, a dict or an official model.

    Each method returns a list of events, to be sent in the order of the calls. A call that would
    break the run raises `ProtocolError` or `EncodeError`, and changes nothing.
    """

    def __init__(self, run_input: object) -> None:
        own: Any = checked_input(run_input, lambda warning: None)
        self._ids = only(own, "threadId", "runId")
        opening = {"type": "RUN_STARTED", **self._ids, **only(own, "parentRunId")}
        super().__init__(Ledger(own), {**opening, "protocolVersion": PROTOCOL_VERSION}, None)

    def finish(
        self,
        result: object = None,
        interrupts: Sequence[object] | None = None,
        usage: object = None,
    ) -> list[Event]:
        """Closes all that is open, and ends the run: with `interrupts`, or else as a success.

        An interrupt that has no `id` is given one. `usage` is one entry or a list of them.
        """
        ledger, outcome = self._ledger, None
        if interrupts:
            outcome = {"type": "interrupt", "interrupts": list(map(_with_id, _listed(interrupts)))}
        elif pending := [each for each in ledger.callers if each not in ledger.answered]:
            outcome = {"type": "success", "pendingToolCallIds": pending}
        return self._finish(result, outcome, usage)

    def cancel(self, usage: object = None) -> list[Event]:
        """Ends a run that was stopped on purpose before its work was done."""
        return self._finish(None, {"type": "cancelled"}, usage)

    def fail(self, message: str, code: str | None = None, usage: object = None) -> list[Event]:
        """Ends the run as failed, even after `finish`. Open tool calls stay incomplete."""
        if self._ledger.ended_by != "RUN_FINISHED":
            self._check_active()
        error = checked("RUN_ERROR", message=message, code=code, usage=_listed(usage) or None)
        self._ledger.ended_by = "RUN_ERROR"
        events: list[JsonObject] = []
        for writer in (*self._ledger.subagents.values(), self):
            events += writer._end_turn()
            events += (event for call in writer._calls.values() for event in call.flush())
        return self._started(*events, error)

    def _finish(self, result: object, outcome: JsonObject | None, usage: object) -> list[Any]:
        self._check_active()
        usage = _listed(usage) or None
        finished = checked("RUN_FINISHED", **self._ids, result=result, outcome=outcome, usage=usage)
        outcome = finished.get("outcome", {})
        _check_distinct([each["id"] for each in outcome.get("interrupts", ())])
        events: list[JsonObject] = []
        for subagent in reversed(self._ledger.subagents.values()):
            events += subagent._end_with_run(outcome)
        if outcome.get("type") == "cancelled":
            events += self._cut_off_calls()
        self._ledger.ended_by = "RUN_FINISHED"
        return self._started(*events, *self._close_all(), finished)


def _listed(entries: object) -> list[object]:
    if isinstance(entries, list | tuple):
        return list(entries)
    return [] if entries is None else [entries]


def _with_id(interrupt: Any) -> object:
    if isinstance(interrupt, Mapping) and interrupt.get("id") is None:
        return {**interrupt, "id": new_id()}
    return interrupt


def _check_distinct(interrupt_ids: list[str]) -> None:
    if len(set(interrupt_ids)) < len(interrupt_ids):
        raise ProtocolError("two interrupts have the same id, so they could not both be answered")
