"""What a session remembers between runs: what is still open, and what a stop cut off."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, copied
from agui_codec.conversation.folding import Folder
from agui_codec.errors import ProtocolError
from agui_codec.events import Interrupt


class ThreadState:
    def __init__(self, folder: Folder, interrupts: Iterable[Interrupt]) -> None:
        self.folder = folder
        # An approval to call a tool has been acted on once the call has a result.
        self.interrupts = [
            each
            for each in interrupts
            if each["reason"] != "tool_call" or not self._has_result(each)
        ]
        # All of these hold the ids of calls, and may hold some that have been answered since.
        last_turn = _calls_of_last_turn(folder.messages())
        self._pending = dict.fromkeys(last_turn)
        self._of_this_run: dict[str, None] = {}
        # How many calls had each id when it was last seen.
        self._seen = {call_id: folder.call_count(call_id) for call_id in last_turn}
        # Whether a stop is the only likely reason for the lack of a result. Nothing tells how the
        # last run of a saved thread ended, but an agent that went on may just not report any.
        self._stopped = {} if self.interrupts else last_turn
        # Whether the agent itself named the pending calls.
        self._are_declared = False
        self._is_running = False
        self._frontend_tools: Collection[str] = ()
        # The interrupts that ask about a result, which therefore does not settle them.
        self._answered_before = {each["id"] for each in self.interrupts if self._has_result(each)}

    def __reduce__(self) -> tuple[Any, ...]:
        calls = self._pending, self._of_this_run, self._seen, self._stopped, self._are_declared
        state = self.interrupts, self._answered_before, self._frontend_tools, calls
        return ThreadState, (self.folder, ()), (*state, self._is_running)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.interrupts, self._answered_before, self._frontend_tools, calls, is_running = state
        self._pending, self._of_this_run, self._seen, self._stopped, self._are_declared = calls
        # A run that is under way goes on in the original alone.
        if is_running:
            self.cut_run()

    def pending_calls(self) -> list[Any]:
        return self._complete_calls(self._pending)

    def stopped_calls(self, surely: bool) -> list[Any]:
        """Those that a stop surely left without a result, or those that it only may have."""
        return self._complete_calls(
            [each for each in self._stopped if self._stopped[each] == surely]
        )

    def check_answered(self, frontend_tools: Collection[str], closes_stopped: bool) -> None:
        """Some agents never report their own tools' results, so only ours hold a run up."""
        awaiting_approval = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        for call in self.pending_calls():
            name = call["function"]["name"]
            is_ours = self._are_declared or name in frontend_tools or name in self._frontend_tools
            is_excused = call["id"] in awaiting_approval or (
                closes_stopped and call["id"] in self._stopped
            )
            if is_ours and not is_excused:
                raise ProtocolError(f"the tool call {quote(call['id'])} needs an answer() first")

    def begin_request(self, added: Sequence[JsonObject], frontend_tools: Collection[str]) -> None:
        """The agent has begun to answer a request with these new messages."""
        for message in added:
            self.folder.add(copied(message))
        if added:
            self._pending = {}
        # It was sent as absent, which the agent takes for this.
        if self.folder.state is None:
            self.folder.state = {}
        self.folder.patcher.budget.refill()
        self._frontend_tools = frontend_tools

    def follow(self, event: Any) -> None:
        """An event that has been folded."""
        event_type = event["type"]
        if event_type == "RUN_STARTED":
            self._is_running = True
        elif event_type == "TOOL_CALL_START":
            self._add_call(event["toolCallId"])
        elif event_type == "TOOL_CALL_RESULT" and self.interrupts:
            call_id = event["toolCallId"]
            self.interrupts = [
                each for each in self.interrupts if each.get("toolCallId") != call_id
            ]
        elif event_type == "MESSAGES_SNAPSHOT":
            self._follow_snapshot(event["messages"])
        elif event_type == "RUN_FINISHED":
            self._finish(event.get("outcome", {}))
        elif event_type == "RUN_ERROR":
            self._stop()

    def cut_run(self) -> None:
        """The run will get no terminal event."""
        self.folder.end_run(True)
        self._stop()

    def _add_call(self, call_id: str) -> None:
        self._pending[call_id] = self._of_this_run[call_id] = None
        self._seen[call_id] = self.folder.call_count(call_id)
        self._stopped.pop(call_id, None)
        self._are_declared = False

    def _follow_snapshot(self, messages: Sequence[JsonObject]) -> None:
        self.folder.forget_dropped(self._seen)
        self.folder.forget_dropped(self._stopped)
        for call_id in _calls_of_last_turn(messages):
            if self.folder.call_count(call_id) > self._seen.get(call_id, 0):
                self._add_call(call_id)
        self.interrupts = [
            each
            for each in self.interrupts
            if each["id"] in self._answered_before or not self._has_result(each)
        ]

    def _finish(self, outcome: JsonObject) -> None:
        self._is_running = False
        self.interrupts = copied(outcome.get("interrupts", []))
        self._answered_before = {each["id"] for each in self.interrupts if self._has_result(each)}
        if outcome.get("type") == "cancelled":
            self._stop()
            return
        declared = outcome.get("pendingToolCallIds")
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
        return "toolCallId" in interrupt and self.folder.has_result(interrupt["toolCallId"])

    def _complete_calls(self, call_ids: Iterable[str]) -> list[Any]:
        calls = [self.folder.unanswered_call(call_id, True) for call_id in call_ids]
        return [call for call in calls if call is not None]


def _calls_of_last_turn(messages: Sequence[JsonObject]) -> dict[str, bool]:
    """Their ids in order, and for each whether no later message has the agent's text."""
    found, is_last_word = [], True
    for message in reversed(messages):
        if message["role"] == "user":
            break
        found += [(call["id"], is_last_word) for call in reversed(message.get("toolCalls", ()))]
        is_last_word = is_last_word and not (
            message["role"] == "assistant" and message.get("content")
        )
    return dict(reversed(found))
