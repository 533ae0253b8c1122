"""What a session remembers between runs: open interrupts, pending calls, and stopped calls."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from agui_codec._base.objects import copied
from agui_codec._base.reporting import quote
from agui_codec.conversation.history import calls_of
from agui_codec.conversation.reducer import Reducer
from agui_codec.errors import ProtocolError
from agui_codec.events import Event, Interrupt, Message, RunFinishedOutcome, ToolCall

_SUCCESS: RunFinishedOutcome = {"type": "success"}


class ThreadState:
    """A thread's reducer, and what its runs have left for the application to answer."""

    def __init__(self, reducer: Reducer, interrupts: Iterable[Interrupt]) -> None:
        self.reducer = reducer
        # An approval to call a tool has been acted on once the call has a result.
        self.interrupts = [
            each
            for each in interrupts
            if each["reason"] != "tool_call" or not self._has_result(each)
        ]
        # The ids of the interrupts that ask about a result, which therefore does not settle them.
        self._about_results = {each["id"] for each in self.interrupts if self._has_result(each)}
        last_turn = _calls_of_last_turn(reducer.messages())
        # The next four go by call id, and may hold calls that have been answered since.
        self._pending = dict.fromkeys(last_turn)
        self._of_this_run: dict[str, None] = {}
        # How many calls had the id when it was last seen.
        self._seen = {call_id: self.reducer.history.call_count(call_id) for call_id in last_turn}
        # Whether a stop is the only likely reason for the lack of a result. Nothing tells how the
        # last run of a saved thread ended, but an agent that went on may just not report results.
        self._stopped = {} if self.interrupts else last_turn
        # Whether the agent itself named the pending calls.
        self._are_declared = False
        self._is_running = False
        self._frontend_tools: Collection[str] = ()

    def __reduce__(self) -> tuple[object, ...]:
        calls = self._pending, self._of_this_run, self._seen, self._stopped, self._are_declared
        state = self.interrupts, self._about_results, self._frontend_tools, calls
        return ThreadState, (self.reducer, ()), (*state, self._is_running)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.interrupts, self._about_results, self._frontend_tools, calls, is_running = state
        self._pending, self._of_this_run, self._seen, self._stopped, self._are_declared = calls
        # A run that is under way goes on in the original alone.
        if is_running:
            self.cut_run()

    def pending_calls(self) -> list[ToolCall]:
        """Returns the last run's complete calls that have no result."""
        return self._complete_calls(self._pending)

    def stopped_calls(self, surely: bool) -> list[ToolCall]:
        """Returns the calls that a stop surely left without a result, or those it only may have."""
        stopped = self._stopped
        return self._complete_calls([each for each in stopped if stopped[each] == surely])

    def check_answered(self, frontend_tools: Collection[str], closes_stopped: bool) -> None:
        """Raises `ProtocolError` if the application owes a result before the next run.

        Some agents never report their own tools' results, so only frontend tools hold a run up.
        """
        awaiting_approval = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        for call in self.pending_calls():
            name = call["function"]["name"]
            is_ours = self._are_declared or name in frontend_tools or name in self._frontend_tools
            is_excused = call["id"] in awaiting_approval or (
                closes_stopped and call["id"] in self._stopped
            )
            if is_ours and not is_excused:
                raise ProtocolError(f"the tool call {quote(call['id'])} needs an answer() first")

    def begin_response(self, added: Sequence[Message], frontend_tools: Collection[str]) -> None:
        """Adds a request's new messages to the thread, once the agent has begun to answer it."""
        for message in added:
            self.reducer.add(copied(message))
        if added:
            self._pending = {}
        # A null state was sent as absent, which the agent takes for an empty object.
        if self.reducer.state is None:
            self.reducer.state = {}
        self.reducer.patcher.refill_budget()
        self._frontend_tools = frontend_tools

    def observe(self, event: Event) -> None:
        """Updates the interrupts and the pending calls for an event that has been folded."""
        if event["type"] == "TOOL_CALL_START":
            self._add_call(event["toolCallId"])
        elif event["type"] == "TOOL_CALL_RESULT":
            if self.interrupts:
                call_id = event["toolCallId"]
                self.interrupts = [
                    each for each in self.interrupts if each.get("toolCallId") != call_id
                ]
        elif event["type"] == "RUN_STARTED":
            self._is_running = True
        elif event["type"] == "MESSAGES_SNAPSHOT":
            self._observe_snapshot(event["messages"])
        elif event["type"] == "RUN_FINISHED":
            self._finish(event.get("outcome", _SUCCESS))
        elif event["type"] == "RUN_ERROR":
            self._stop()

    def cut_run(self) -> None:
        """Ends a run that will get no `RUN_FINISHED` or `RUN_ERROR`."""
        self.reducer.end_run(True)
        self._stop()

    def _add_call(self, call_id: str) -> None:
        self._pending[call_id] = self._of_this_run[call_id] = None
        self._seen[call_id] = self.reducer.history.call_count(call_id)
        self._stopped.pop(call_id, None)
        self._are_declared = False

    def _observe_snapshot(self, messages: Sequence[Message]) -> None:
        history = self.reducer.history
        history.forget_dropped_calls(self._seen)
        history.forget_dropped_calls(self._stopped)
        for call_id in _calls_of_last_turn(messages):
            if history.call_count(call_id) > self._seen.get(call_id, 0):
                self._add_call(call_id)
        self.interrupts = [
            each
            for each in self.interrupts
            if each["id"] in self._about_results or not self._has_result(each)
        ]

    def _finish(self, outcome: RunFinishedOutcome) -> None:
        self._is_running = False
        self.interrupts = copied(outcome["interrupts"]) if outcome["type"] == "interrupt" else []
        self._about_results = {each["id"] for each in self.interrupts if self._has_result(each)}
        if outcome["type"] == "cancelled":
            self._stop()
            return
        declared = outcome.get("pendingToolCallIds") if outcome["type"] == "success" else None
        self._are_declared = bool(declared)
        self._pending, self._of_this_run = dict.fromkeys(declared or self._of_this_run), {}
        for call_id in [*self._pending, *[each.get("toolCallId", "") for each in self.interrupts]]:
            self._stopped.pop(call_id, None)

    def _stop(self) -> None:
        # While interrupts are open, the calls of the run that raised them wait for the resume.
        awaiting_approval = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        for call_id in self._of_this_run if self.interrupts else self._pending:
            if call_id not in awaiting_approval:
                self._stopped[call_id] = True
        self._of_this_run, self._is_running = {}, False

    def _has_result(self, interrupt: Interrupt) -> bool:
        if "toolCallId" not in interrupt:
            return False
        call = self.reducer.history.newest_call(interrupt["toolCallId"])
        return call is not None and bool(call.results)

    def _complete_calls(self, call_ids: Iterable[str]) -> list[ToolCall]:
        calls = [self.reducer.unanswered_call(call_id, True) for call_id in call_ids]
        return [call for call in calls if call is not None]


def _calls_of_last_turn(messages: Sequence[Message]) -> dict[str, bool]:
    """Returns the call ids since the last user message, each with whether no text followed it."""
    found, is_last_word = [], True
    for message in reversed(messages):
        if message["role"] == "user":
            break
        found += [(call["id"], is_last_word) for call in reversed(calls_of(message))]
        if message["role"] == "assistant" and message.get("content"):
            is_last_word = False
    return dict(reversed(found))
