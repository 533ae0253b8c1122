"""What carries a run.

`run` gives a context manager over the events as they were sent. Failing to start raises on entry,
failing midway raises while iterating, and leaving the block closes the connection.
"""

from collections.abc import AsyncIterable, Iterable
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Protocol, TypeAlias, runtime_checkable

from agui_codec._base.hints import ObjectLike
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event, RunAgentInput

AsSent: TypeAlias = Event | InvalidEventError


@runtime_checkable
class Transport(Protocol):
    """What a `Session` runs on."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractContextManager[Iterable[ObjectLike | InvalidEventError]]:
        """Starts a run on entry, and gives its events as they were sent."""
        ...


@runtime_checkable
class AsyncTransport(Protocol):
    """What an `AsyncSession` runs on."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractAsyncContextManager[AsyncIterable[ObjectLike | InvalidEventError]]:
        """Starts a run on entry, and gives its events as they were sent."""
        ...
