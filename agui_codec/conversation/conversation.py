"""The reducer's public face, for applications that fold events themselves."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base.hints import ObjectLike
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.conversation.reducer import Reducer
from agui_codec.events import Message, RunAgentInput, ToolCall
from agui_codec.pipeline.run_input import checked_input
from agui_codec.wire.values import as_dict

_MAY_HOLD_MODELS = {"RUN_STARTED", "RUN_FINISHED", "MESSAGES_SNAPSHOT", "TOOL_CALL_RESULT"}


class Conversation:
    """Folds checked events into messages and state, with no I/O.

    It copies what it is given, and updates its own objects in place. Use `copy.deepcopy` on any
    part of `messages` or `state` that has to stay as it is now.
    """

    def __init__(
        self,
        messages: Iterable[ObjectLike] = (),
        state: object = ...,
        *,
        on_warning: OnWarning | None = None,
    ) -> None:
        on_warning = handler_or_log(on_warning)
        saved = list(messages)
        if not saved and state is ...:
            self._reducer = Reducer((), {}, on_warning)
        else:
            start = _checked(on_warning, messages=saved, state={} if state is ... else state)
            self._reducer = Reducer(start["messages"], start.get("state"), on_warning)

    @property
    def on_warning(self) -> OnWarning:
        """The function that receives a warning for each event that cannot be folded as it is."""
        return self._reducer.editor.on_warning

    @on_warning.setter
    def on_warning(self, on_warning: OnWarning) -> None:
        self._reducer.editor.on_warning = on_warning

    @property
    def messages(self) -> list[Message]:
        """A new list of the conversation's messages, which are updated in place."""
        return self._reducer.messages()

    @property
    def state(self) -> Any:
        """The state that the agent and the application share. You may set it."""
        return self._reducer.state

    @state.setter
    def state(self, state: object) -> None:
        self._reducer.state = _checked(self.on_warning, messages=[], state=state).get("state")

    def apply(self, event: ObjectLike) -> None:
        """Folds one event from `read_events` or a `Pipeline`."""
        plain = event if type(event) is dict else as_dict(event)
        if plain["type"] in _MAY_HOLD_MODELS:
            plain = as_dict(plain)
            if plain["type"] == "RUN_STARTED":
                self._reducer.patcher.refill_budget()
        self._reducer.apply(plain)

    def add(self, message: ObjectLike) -> None:
        """Adds a message of the application's own. A tool message goes behind its call."""
        for checked in _checked(self.on_warning, messages=[message])["messages"]:
            self._reducer.add(checked)

    def text_of(self, message_id: str) -> str:
        """Returns a message's text so far, or its text parts joined.

        Raises `KeyError` if no message has this id.
        """
        message = self._reducer.message(message_id)
        if message is None:
            raise KeyError(message_id)
        content = message.get("content")
        if isinstance(content, list) and message["role"] != "activity":
            return "".join(part["text"] for part in content if part["type"] == "text")
        return content if isinstance(content, str) else ""

    def unanswered_call(self, call_id: str) -> ToolCall | None:
        """Returns the newest tool call with this id, unless a tool message has answered it."""
        self._reducer.flush()
        call = self._reducer.history.newest_call(call_id)
        return None if call is None or call.results else call.tool_call


def _checked(on_warning: OnWarning, **fields: object) -> RunAgentInput:
    """Checks and copies values as the fields of a run's input, which they will become."""
    return checked_input({"threadId": "", "runId": "", **fields}, on_warning)
