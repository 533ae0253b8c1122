"""Folds text and reasoning messages."""

from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.conversation import deltas as joining
from agui_codec.conversation import intake
from agui_codec.conversation.deltas import Deltas
from agui_codec.conversation.history import History
from agui_codec.conversation.reporter import Reporter

# An answer keeps an id that it shares, since calls and snapshots refer to it.
_REASONING_SUFFIX = "-reasoning"


class Texts:
    def __init__(self, history: History, reporter: Reporter) -> None:
        self._history = history
        self._reporter = reporter
        # By the id in the events.
        self.open_answers: dict[str, Deltas] = {}
        self.open_reasoning: dict[str, Deltas] = {}
        # If it is set: by id, the pieces of each answer of the parent agent.
        self.transcript: dict[str, list[str]] | None = None

    def start(self, event: Any, is_reasoning: bool) -> None:
        message_id, role = event["messageId"], event.get("role", "assistant")
        if self._target(message_id, is_reasoning) is None:
            message = {"id": self._free_id(event, is_reasoning), "role": role, "content": ""}
            for key in ("name", "subagentRunId"):
                if key in event:
                    message[key] = event[key]
            self._history.append(message)
        deltas = self.open(event, is_reasoning)
        if deltas is not None:
            intake.merge_metadata(deltas.item, event, self._reporter)

    def open(self, event: Any, is_reasoning: bool) -> Deltas | None:
        """None, with a warning, if there is no such message."""
        message_id = event["messageId"]
        by_id = self.open_reasoning if is_reasoning else self.open_answers
        joining.close(by_id, message_id)
        message = self._target(message_id, is_reasoning)
        if message is None or message["role"] == "activity":
            self._reporter.skip(event, "messageId", "text message")
            return None
        echo = None if is_reasoning else self._echo_of(message)
        deltas = by_id[message_id] = Deltas(message, message, "content", echo)
        return deltas

    def close(self, message_id: str) -> None:
        """Before the message's content is replaced."""
        joining.close(self.open_answers, message_id)
        joining.close(self.open_reasoning, message_id)
        joining.close(self.open_reasoning, message_id.removesuffix(_REASONING_SUFFIX))

    def reasoning_beside(self, message_id: str) -> JsonObject | None:
        message = self._history.message(message_id + _REASONING_SUFFIX)
        return message if message is not None and message["role"] == "reasoning" else None

    def _echo_of(self, message: JsonObject) -> list[str] | None:
        if self.transcript is None or message["role"] != "assistant" or "subagentRunId" in message:
            return None
        return self.transcript.setdefault(message["id"], [])

    def _target(self, message_id: str, is_reasoning: bool) -> JsonObject | None:
        """Reasoning and an answer never continue each other."""
        for entry in self._history.entries.with_id(message_id):
            role = entry.message["role"]
            if role == "activity" or (role == "reasoning") == is_reasoning:
                return entry.message
        return self.reasoning_beside(message_id) if is_reasoning else None

    def _free_id(self, event: Any, is_reasoning: bool) -> str:
        message_id: str = event["messageId"]
        other = self._history.entries.find(message_id)
        if other is None:
            return message_id
        reasoning_id: str = self._history.entries.unused_id(message_id + _REASONING_SUFFIX)
        if not is_reasoning:
            self._history.entries.rename(other, reasoning_id)
        note = f"reasoning and an answer share this id; the reasoning is {quote(reasoning_id)}"
        self._reporter.warn(event, "shared-id", ("messageId",), note)
        return reasoning_id if is_reasoning else message_id
