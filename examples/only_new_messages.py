"""Wraps a transport for an agent that stores the thread itself, and wants only what is new.

Use it as `Session(OnlyNew.wrap(transport, known_ids))`, where `known_ids` is a set that starts
empty. The session still holds the whole thread. To restore a thread, save `known_ids` with it.

The results that a session makes have ids that begin with `agui-answer-`. Those that only close a
call begin with `agui-answer-none-`. If your agent stores results that it does not report, leave out
the closing results that have no `error`.
"""

from collections.abc import Iterable

from agui_codec.client import Rewriter
from agui_codec.events import Event, RunAgentInput


class OnlyNew(Rewriter):
    """Sends only the application's messages that the agent has not had."""

    def __init__(self, input: RunAgentInput, known_ids: set[str]) -> None:
        new = [
            message
            for message in input["messages"]
            if message["id"] not in known_ids
            and (message["role"] == "user" or message["id"].startswith("agui-answer-"))
        ]
        super().__init__({**input, "messages": new})
        self.known_ids = known_ids

    def start(self) -> Iterable[Event]:
        # This is not called for a run that could not be started, so the next sends its messages.
        self.known_ids.update(message["id"] for message in self.input["messages"])
        return ()
