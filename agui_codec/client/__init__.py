"""The application's end of a run: sessions, their runs, and the transports that carry them."""

from agui_codec.client.http import AsyncHttpTransport, HttpTransport
from agui_codec.client.run import AsyncRun, Run, RunStatus
from agui_codec.client.session import AsyncSession, Session
from agui_codec.client.transport import AsSent, AsyncTransport, ReplayTransport, Transport
from agui_codec.conversation.conversation import Conversation

__all__ = [
    "AsSent",
    "AsyncHttpTransport",
    "AsyncRun",
    "AsyncSession",
    "AsyncTransport",
    "Conversation",
    "HttpTransport",
    "ReplayTransport",
    "Run",
    "RunStatus",
    "Session",
    "Transport",
]
