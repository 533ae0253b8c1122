"""The application's end of a run: sessions, their runs, and the transports that carry them."""

from agui_codec.client.http import AsyncHttpTransport, HttpTransport
from agui_codec.client.run import AsyncRun, Run
from agui_codec.client.session import AsyncSession, Session
from agui_codec.client.transport import AsSent, AsyncTransport, ReplayTransport, Transport
from agui_codec.client.updates import (
    ActivityUpdate,
    DoneUpdate,
    InterruptUpdate,
    MessagesUpdate,
    RunStatus,
    StateUpdate,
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
    "DoneUpdate",
    "HttpTransport",
    "InterruptUpdate",
    "MessagesUpdate",
    "ReplayTransport",
    "Run",
    "RunStatus",
    "Session",
    "StateUpdate",
    "TextUpdate",
    "ToolCallUpdate",
    "ToolResultUpdate",
    "Transport",
    "Update",
]
