"""What a session remembers between runs."""

from collections.abc import Collection, Iterable
from typing import Any

from agui_codec._base.display import pointer, quote
from agui_codec._base.objects import copied
from agui_codec.conversation.conversation import Conversation
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.events import Interrupt, ToolCall
from agui_codec.pipeline.validation import check_for
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.protocol import INTERRUPT


class ThreadState:
    def __init__(self, conversation: Conversation, interrupts: Iterable[Interrupt]) -> None:
        self.conversation = conversation
        self.interrupts: list[Interrupt] = [_checked(each) for each in interrupts]
        self._started_calls: dict[str, None] = {}
        self._pending_calls: dict[str, None] = {}
        # Whether the agent itself named the pending calls.
        self._are_declared = False

    def apply(self, event: Any) -> None:
        self.conversation.apply(event)
        if event["type"] == "TOOL_CALL_START":
            self._started_calls[event["toolCallId"]] = None
        elif event["type"] == "RUN_STARTED":
            self._started_calls, self._pending_calls = {}, {}
        elif event["type"] == "RUN_FINISHED":
            self._finish(event.get("outcome", {}))

    def pending_calls(self) -> list[ToolCall]:
        calls = map(self.conversation.unanswered_call, self._pending_calls)
        return [call for call in calls if call is not None]

    def check_answered(self, frontend_tools: Collection[str]) -> None:
        """Some agents never report their own tools' results, so only ours hold a run up."""
        awaiting_approval = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        for call in self.pending_calls():
            is_ours = self._are_declared or call["function"]["name"] in frontend_tools
            if is_ours and call["id"] not in awaiting_approval:
                raise ProtocolError(f"the tool call {quote(call['id'])} needs an answer() first")

    def _finish(self, outcome: dict[str, Any]) -> None:
        self.interrupts = copied(outcome.get("interrupts", []))
        declared = outcome.get("pendingToolCallIds")
        self._are_declared = bool(declared)
        if outcome.get("type") != "cancelled":
            self._pending_calls = dict.fromkeys(declared or self._started_calls)


def _checked(interrupt: Interrupt) -> Any:
    try:
        check_for(INTERRUPT)(interrupt)
    except Violation as error:
        raise ConfigError(f"interrupts{pointer(error.path)}: {error.problem}") from None
    return copied(interrupt)
