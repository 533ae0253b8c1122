"""What carries a run: the two transport protocols, and a scripted transport for tests.

A transport's `run` returns a context manager over the events as they were sent. Failing to start
raises on entry, failing midway raises while iterating, and leaving the block closes the connection.
"""

from collections import deque
from collections.abc import AsyncIterable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from copy import deepcopy
from typing import Protocol, TypeAlias, runtime_checkable

from agui_codec._base.hints import ObjectLike
from agui_codec.errors import ConfigError, InvalidEventError, TransportError
from agui_codec.events import Event, RunAgentInput
from agui_codec.schema.protocol import RUN_AGENT_INPUT
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

# An event that has not been checked, or the error for a payload that is not an event.
AsSent: TypeAlias = Event | InvalidEventError
# An exception in a script is raised in its turn, as a failing connection's would be.
Script: TypeAlias = Iterable[ObjectLike | Exception]


@runtime_checkable
class Transport(Protocol):
    """Carries the runs of a `Session` to an agent."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractContextManager[Iterable[ObjectLike | InvalidEventError]]:
        """Starts a run on entry, and gives its events as they were sent."""
        ...


@runtime_checkable
class AsyncTransport(Protocol):
    """Carries the runs of an `AsyncSession` to an agent."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractAsyncContextManager[AsyncIterable[ObjectLike | InvalidEventError]]:
        """Starts a run on entry, and gives its events as they were sent."""
        ...


class ReplayTransport:
    """A scripted agent for tests, which is both a `Transport` and an `AsyncTransport`.

    `requests` holds the inputs that it was sent.
    """

    def __init__(self, events: Script) -> None:
        self.requests: list[RunAgentInput] = []
        self._runs = deque([_steps(events)])

    @classmethod
    def with_runs(cls, runs: Iterable[Script]) -> "ReplayTransport":
        """Makes a transport that answers each request with the next of `runs`."""
        transport = cls(())
        transport._runs = deque(map(_steps, runs))
        return transport

    @property
    def remaining(self) -> int:
        """The number of scripted runs that are left."""
        return len(self._runs)

    def run(self, input: ObjectLike) -> "_Replay":
        """Returns the next scripted run, as a context manager that is both sync and async."""
        return _Replay(lambda: self._begin(input))

    def _begin(self, run_input: ObjectLike) -> list[Event | Exception]:
        self.requests.append(deepcopy(as_dict(run_input, RUN_AGENT_INPUT)))
        if not self._runs:
            raise TransportError(f"the script has no run left for request {len(self.requests)}")
        return self._runs.popleft()


def _steps(events: Script) -> list[Event | Exception]:
    if isinstance(events, Mapping) or is_model(events):
        raise ConfigError("a scripted run is a list of events, not one event")
    return [step if isinstance(step, Exception) else deepcopy(as_dict(step)) for step in events]


class _Replay:
    """One scripted run. It is its own context manager and iterator, both sync and async."""

    def __init__(self, begin: Callable[[], list[Event | Exception]]) -> None:
        self._begin = begin
        self._steps: Iterator[Event | Exception] = iter(())

    def __enter__(self) -> "_Replay":
        self._steps = iter(self._begin())
        return self

    def __exit__(self, *_: object) -> None:
        self._steps = iter(())

    def __iter__(self) -> "_Replay":
        return self

    def __next__(self) -> AsSent:
        step = next(self._steps)
        if isinstance(step, Exception) and not isinstance(step, InvalidEventError):
            raise step
        return step

    async def __aenter__(self) -> "_Replay":
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def __aiter__(self) -> "_Replay":
        return self

    async def __anext__(self) -> AsSent:
        for step in self:
            return step
        raise StopAsyncIteration
