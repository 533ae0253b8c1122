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
    """Folds checked events into messages and state, with no I/O. A `Session` has one inside it.

    It copies what it is given, and then updates its own messages and state in place, which keeps
    folding linear. Use `copy.deepcopy` on any part that has to stay as it is now. A conversation
    can be deep-copied or pickled if `on_warning` can.

    Args:
        messages: The messages to start with, as dicts or official models.
        state: The state to start with, which may be any JSON value. The default is `{}`.
        on_warning: Receives a `StreamWarning` for each event that cannot be folded as it is. By
            default, the first 20 go to the `agui_codec` logger.

    Raises:
        ProtocolError: A message or the state is malformed.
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
        """The function that receives the warnings of folding. You may set it."""
        return self._reducer.editor.on_warning

    @on_warning.setter
    def on_warning(self, on_warning: OnWarning) -> None:
        self._reducer.editor.on_warning = on_warning

    @property
    def messages(self) -> list[Message]:
        """A new list of the messages, in order and with their text up to date.

        The messages are the conversation's own, and later events change them in place.
        """
        return self._reducer.messages()

    @property
    def state(self) -> Any:
        """The state that the agent and the application share, which patches change in place.

        You may assign to it. The value is copied, and one that cannot be written as JSON raises
        `ProtocolError`.
        """
        return self._reducer.state

    @state.setter
    def state(self, state: object) -> None:
        self._reducer.state = _checked(self.on_warning, messages=[], state=state).get("state")

    def apply(self, event: ObjectLike) -> None:
        """Folds one event into the messages or the state.

        An event that names an unknown message or call is skipped with a warning. So is a patch that
        fails, which leaves the old value whole. The patches of one run may copy 1,000,000 values,
        and 64 more for each operation.

        Args:
            event: A checked event, as from `read_events` or a `Pipeline`, or its official model. It
                is not checked again.

        Raises:
            ProtocolError: The event is a `*_CHUNK`, which has to be expanded first.
        """
        plain = event if type(event) is dict else as_dict(event)
        if plain["type"] in _MAY_HOLD_MODELS:
            plain = as_dict(plain)
            if plain["type"] == "RUN_STARTED":
                self._reducer.patcher.refill_budget()
        self._reducer.apply(plain)

    def add(self, message: ObjectLike) -> None:
        """Adds a message of the application's own.

        Args:
            message: A dict or an official model, which is copied. A tool message goes behind its
                call, and any other at the end.

        Raises:
            ProtocolError: The message is malformed.
        """
        for checked in _checked(self.on_warning, messages=[message])["messages"]:
            self._reducer.add(checked)

    def text_of(self, message_id: str) -> str:
        """Returns a message's text so far, or its text parts joined. It is empty if there is none.

        Args:
            message_id: The id of the message.

        Raises:
            KeyError: No message has this id.
        """
        message = self._reducer.message(message_id)
        if message is None:
            raise KeyError(message_id)
        content = message.get("content")
        if isinstance(content, list) and message["role"] != "activity":
            return "".join(part["text"] for part in content if part["type"] == "text")
        return content if isinstance(content, str) else ""

    def unanswered_call(self, call_id: str) -> ToolCall | None:
        """Returns the newest tool call with an id, or None if there is none or it has a result.

        Args:
            call_id: The id of the call, whose arguments may still be unfinished.
        """
        self._reducer.flush()
        call = self._reducer.history.newest_call(call_id)
        return None if call is None or call.results else call.tool_call


def _checked(on_warning: OnWarning, **fields: object) -> RunAgentInput:
    """Checks and copies values as the fields of a run's input, which they will become."""
    return checked_input({"threadId": "", "runId": "", **fields}, on_warning)
