"""The application's end of a run: transports, and what is built from their events."""

from agui_codec.client.async_run import AsyncRun
from agui_codec.client.http import AsyncHttpTransport, HttpTransport
from agui_codec.client.replay import ReplayTransport
from agui_codec.client.run import RunStatus
from agui_codec.client.session import AsyncSession, Session
from agui_codec.client.sync_run import Run
from agui_codec.client.transport import AsSent, AsyncTransport, Transport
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
