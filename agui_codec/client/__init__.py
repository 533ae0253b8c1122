"""The application's end of a run: sessions, their runs, and the transports that carry them."""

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
