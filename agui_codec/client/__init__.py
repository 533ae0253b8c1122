"""The application's end of a run: sessions, their runs, and the transports that carry them.

A `Session` holds one thread's messages and state. Its `send` builds the next request, and returns a
`Run`. Reading the run opens a transport, checks each event that comes back, folds it into the
thread, and then hands it to the caller. Each step pulls from the one before it, so nothing is sent
or read until the application asks for an event.

A transport only carries runs. `HttpTransport` and `AsyncHttpTransport` do that over HTTP,
`ReplayTransport` plays a script in tests, and a `Rewriter` changes what another transport sends or
gives. What events do to a thread is decided in `agui_codec.conversation`, which does no I/O.
"""

from agui_codec.client.http import AsyncHttpTransport, HttpTransport
from agui_codec.client.run import AsyncRun, Run
from agui_codec.client.session import AsyncSession, Session
from agui_codec.client.transport import AsSent, AsyncTransport, ReplayTransport, Rewriter, Transport
from agui_codec.client.updates import (
    ActivityUpdate,
    CustomUpdate,
    DoneUpdate,
    InterruptUpdate,
    MessagesUpdate,
    RunStatus,
    StateUpdate,
    StepUpdate,
    SubagentUpdate,
    TextUpdate,
    ToolCallUpdate,
    ToolResultUpdate,
    Update,
)
from agui_codec.conversation.conversation import Conversation

__all__ = [
    "ActivityUpdate",
    "AsSent",
    "AsyncHttpTransport",
    "AsyncRun",
    "AsyncSession",
    "AsyncTransport",
    "Conversation",
    "CustomUpdate",
    "DoneUpdate",
    "HttpTransport",
    "InterruptUpdate",
    "MessagesUpdate",
    "ReplayTransport",
    "Rewriter",
    "Run",
    "RunStatus",
    "Session",
    "StateUpdate",
    "StepUpdate",
    "SubagentUpdate",
    "TextUpdate",
    "ToolCallUpdate",
    "ToolResultUpdate",
    "Transport",
    "Update",
]
