"""Checked events to messages and state."""

from collections.abc import Iterable
from typing import Any, cast

from agui_codec._base.hints import ObjectLike
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.conversation.folding import Folder
from agui_codec.conversation.reporter import Reporter
from agui_codec.events import Message, ToolCall
from agui_codec.pipeline.run_input import checked_input
from agui_codec.wire.values import as_dict

_MAY_HOLD_MODELS = {"RUN_STARTED", "RUN_FINISHED", "MESSAGES_SNAPSHOT", "TOOL_CALL_RESULT"}


class Conversation:
    """Folds events, with no I/O. It copies what it is given, and updates its own objects in place.

    So `copy.deepcopy` any part of `messages` or `state` that has to stay as it is now.
    """

    def __init__(
        self,
        messages: Iterable[ObjectLike] = (),
        state: Any = ...,
        *,
        on_warning: OnWarning | None = None,
    ) -> None:
        self._reporter = Reporter(handler_or_log(on_warning))
        start = self._checked(messages=list(messages), state={} if state is ... else state)
        self._folder = Folder(start["messages"], start.get("state"), self._reporter)

    @property
    def on_warning(self) -> OnWarning:
        """Receives a warning for each event that cannot be folded as it is."""
        return self._reporter.on_warning

    @on_warning.setter
    def on_warning(self, on_warning: OnWarning) -> None:
        self._reporter.on_warning = on_warning

    @property
    def messages(self) -> list[Message]:
        """A new list of the conversation's own messages."""
        return cast("list[Message]", self._folder.messages())

    @property
    def state(self) -> Any:
        """The state that the agent and the application share. It may be set."""
        return self._folder.state

    @state.setter
    def state(self, state: Any) -> None:
        self._folder.state = self._checked(messages=[], state=state).get("state")

    def apply(self, event: ObjectLike) -> None:
        """Fold one event from `read_events` or a `Pipeline`."""
        members = event if type(event) is dict else as_dict(event)
        if members["type"] in _MAY_HOLD_MODELS:
            members = as_dict(members)
            if members["type"] == "RUN_STARTED":
                self._folder.patcher.budget.refill()
        self._folder.apply(members)

    def add(self, message: ObjectLike) -> None:
        """Add a message of the application's own. A tool message goes behind its call."""
        for checked in self._checked(messages=[message])["messages"]:
            self._folder.add(checked)

    def text_of(self, message_id: str) -> str:
        """A message's text so far, or its text parts joined. `KeyError` if there is no such id."""
        message = self._folder.message(message_id)
        if message is None:
            raise KeyError(message_id)
        content = message.get("content")
        if isinstance(content, list) and message["role"] != "activity":
            return "".join(part["text"] for part in content if part["type"] == "text")
        return content if isinstance(content, str) else ""

    def unanswered_call(self, call_id: str) -> ToolCall | None:
        """The newest tool call with this id, unless a tool message has answered it."""
        return cast("ToolCall | None", self._folder.unanswered_call(call_id, False))

    def _checked(self, **members: Any) -> Any:
        return checked_input({"threadId": "", "runId": "", **members}, self.on_warning)
