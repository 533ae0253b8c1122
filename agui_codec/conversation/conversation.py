"""Checked events to messages and state."""

from collections.abc import Iterable
from typing import Any, cast

from agui_codec._base.display import pointer
from agui_codec._base.objects import Path, copied
from agui_codec._base.warning import OnWarning, StreamWarning, handler_or_log
from agui_codec.conversation.folding import FOLDS, MessageFolder, patched
from agui_codec.conversation.history import History
from agui_codec.errors import ProtocolError
from agui_codec.events import Event, Message, ToolCall
from agui_codec.pipeline.run_input import checked_input


class Conversation:
    """Folds events, with no I/O. It copies what it is given, and updates its own objects in place.

    So `copy.deepcopy` any part of `messages` or `state` that has to stay as it is now.
    """

    def __init__(
        self,
        messages: Iterable[Message] = (),
        state: Any = ...,
        *,
        on_warning: OnWarning | None = None,
    ) -> None:
        self.on_warning = handler_or_log(on_warning)
        start = self._checked(messages=list(messages), state={} if state is ... else state)
        self._state = start.get("state")
        self._folder = MessageFolder(History(start["messages"]), self._warn)
        self._event_type = ""

    @property
    def messages(self) -> list[Message]:
        self._folder.join()
        return cast("list[Message]", list(self._folder.history))

    @property
    def state(self) -> Any:
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        self._state = self._checked(messages=[], state=state).get("state")

    def apply(self, event: Event) -> None:
        """Fold one event from `read_events` or a `Pipeline`."""
        members: Any = event
        self._event_type = event_type = members["type"]
        if fold := FOLDS.get(event_type):
            fold(self._folder, members)
        elif event_type == "STATE_SNAPSHOT":
            self._state = copied(members["snapshot"])
        elif event_type == "STATE_DELTA":
            self._state, _ = patched(self._state, members, "delta", self._warn)
        elif event_type.endswith("_CHUNK"):
            problem = f"{event_type} must be expanded first, by read_events or a Pipeline"
            raise ProtocolError(problem, event_type=event_type)

    def add(self, message: Message) -> None:
        """Add a message of the application's own. A tool message goes behind its call."""
        history = self._folder.history
        for checked in self._checked(messages=[message])["messages"]:
            (history.add_result if checked["role"] == "tool" else history.append)(checked)

    def text_of(self, message_id: str) -> str:
        """A message's text so far, or its text parts joined. `KeyError` if there is no such id."""
        message = self._folder.history.message(message_id)
        if message is None:
            raise KeyError(message_id)
        self._folder.join(message)
        content = message.get("content")
        if isinstance(content, list) and message["role"] != "activity":
            return "".join(part["text"] for part in content if part["type"] == "text")
        return content if isinstance(content, str) else ""

    def unanswered_call(self, call_id: str) -> ToolCall | None:
        """The tool call with this id, unless a tool message has answered it."""
        call = self._folder.history.call(call_id)
        if call is None or not self._folder.history.awaits_result(call_id):
            return None
        self._folder.join(call["function"])
        return cast(ToolCall, call)

    def _checked(self, **members: Any) -> Any:
        return checked_input({"threadId": "", "runId": "", **members}, self.on_warning)

    def _warn(self, kind: str, path: Path, note: str) -> None:
        where = pointer(path)
        self.on_warning(StreamWarning(kind, where, f"{self._event_type} at {where}: {note}"))
