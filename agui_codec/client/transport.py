"""What carries a run: the transport protocols, a way to wrap a transport, and a scripted one.

A transport's `run` returns a context manager over the events as they were sent. Failing to start
raises on entry, failing midway raises while iterating, and leaving the block closes the connection.
"""

from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
)
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    AsyncExitStack,
    ExitStack,
    aclosing,
    closing,
)
from copy import deepcopy
from typing import Any, Protocol, TypeAlias, runtime_checkable

from agui_codec._base.hints import ObjectLike
from agui_codec.errors import ConfigError, InvalidEventError, TransportError
from agui_codec.events import Event, RunAgentInput
from agui_codec.schema.protocol import RUN_AGENT_INPUT
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

# This is an event that has not been checked, or the error for a payload that is not an event.
AsSent: TypeAlias = Event | InvalidEventError
# An exception in a script is raised in its turn, as a failing connection's would be.
Script: TypeAlias = Iterable[ObjectLike | Exception]


@runtime_checkable
class Transport(Protocol):
    """Carries the runs of a `Session` to an agent. Any object with such a `run` method is one."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractContextManager[Iterable[ObjectLike | InvalidEventError]]:
        """Returns a context manager for one run.

        Entering it starts the run, or raises if that fails. It gives an iterable of the agent's
        events, which need not be checked, and which raises if the connection fails later. Leaving
        it closes the connection.

        A blocked thread cannot be cancelled, so give the context manager an `abort()` method that
        wakes the reader from any thread. Without one, a loop over a closed run ends only when the
        next event arrives.

        Args:
            input: The run's checked input.
        """
        ...


@runtime_checkable
class AsyncTransport(Protocol):
    """Carries the runs of an `AsyncSession` to an agent. Any object with such a `run` is one."""

    def run(
        self, input: RunAgentInput, /
    ) -> AbstractAsyncContextManager[AsyncIterable[ObjectLike | InvalidEventError]]:
        """Returns an async context manager for one run.

        Entering it starts the run, or raises if that fails. It gives an async iterable of the
        agent's events, which need not be checked, and which raises if the connection fails later.
        Leaving it closes the connection.

        Closing the run cancels whatever the transport is awaiting. On trio that holds only once the
        context manager has been entered. Before that, its `abort()` method is called if it has one,
        and the run's loop ends when entering returns.

        Args:
            input: The run's checked input.
        """
        ...


def redactor_of(run: Any) -> Any:
    """Returns the `Redactor` for the credentials of an HTTP run, or None for any other run."""
    return run._redactor() if hasattr(run, "_redactor") else None


class Rewriter:
    """Changes what a transport sends and gives. Subclass it, and pass the transport to `wrap`.

    Each run gets an instance of its own. `start`, `rewrite` and `finish` return or yield the events
    to pass on. They do no I/O, so one subclass serves sync and async transports. An exception from
    one of them ends the run.

    Args:
        input: The run's input.

    Attributes:
        input: The input that is sent. A subclass's `__init__` may replace it.
    """

    def __init__(self, input: RunAgentInput) -> None:
        self.input = input

    @classmethod
    def wrap(cls, transport: Transport | AsyncTransport, *args: Any) -> "_Rewriting":
        """Wraps a transport, so that each of its runs goes through an instance of this class.

        Args:
            transport: The transport that carries the runs.
            *args: Further arguments for each instance, which is made as `cls(input, *args)`.

        Returns:
            A transport that is sync or async as `transport` is, and whose runs stop as promptly.
        """
        return _Rewriting(transport, cls, args)

    def start(self) -> Iterable[ObjectLike]:
        """Returns the events to give once the response has begun, ahead of the agent's."""
        return ()

    def rewrite(self, event: dict[str, Any]) -> Iterable[ObjectLike]:
        """Returns the events to give in place of one of the agent's. By default that is the event.

        Args:
            event: The event as a dict, which has not been checked yet.
        """
        return (event,)

    def finish(self) -> Iterable[ObjectLike]:
        """Returns the events to give once the response has ended, after the agent's.

        It is not called if the connection failed or the run was stopped.
        """
        return ()


class _Rewriting:
    def __init__(
        self, transport: Any, rewriter_class: type[Rewriter], args: tuple[Any, ...]
    ) -> None:
        self._transport, self._rewriter_class, self._args = transport, rewriter_class, args

    def run(self, input: RunAgentInput) -> "_RewrittenRun":
        rewriter = self._rewriter_class(input, *self._args)
        return _RewrittenRun(self._transport.run(rewriter.input), rewriter)


_Sent: TypeAlias = ObjectLike | InvalidEventError


class _RewrittenRun:
    """A context manager around another transport's run, which is sync or async as that one is."""

    def __init__(self, run: Any, rewriter: Rewriter) -> None:
        self._run, self._rewriter = run, rewriter

    def abort(self) -> None:
        if abort := getattr(self._run, "abort", None):
            abort()

    def _redactor(self) -> Any:
        return redactor_of(self._run)

    def __enter__(self) -> Iterable[_Sent]:
        with ExitStack() as stack:
            sent = stack.enter_context(self._run)
            events = _rewritten(sent, self._rewriter, list(self._rewriter.start()))
            stack.enter_context(closing(events))
            self._cleanup = stack.pop_all()
        return events

    def __exit__(self, *raised: Any) -> bool | None:
        return self._cleanup.__exit__(*raised)

    async def __aenter__(self) -> AsyncIterable[_Sent]:
        async with AsyncExitStack() as stack:
            sent = await stack.enter_async_context(self._run)
            events = _arewritten(sent, self._rewriter, list(self._rewriter.start()))
            await stack.enter_async_context(aclosing(events))
            self._async_cleanup = stack.pop_all()
        return events

    async def __aexit__(self, *raised: Any) -> bool | None:
        return await self._async_cleanup.__aexit__(*raised)


def _rewritten(
    sent: Iterable[_Sent], rewriter: Rewriter, first: list[ObjectLike]
) -> Generator[_Sent, None, None]:
    yield from first
    for item in sent:
        yield from _in_place_of(item, rewriter)
    yield from rewriter.finish()


async def _arewritten(
    sent: AsyncIterable[_Sent], rewriter: Rewriter, first: list[ObjectLike]
) -> AsyncGenerator[_Sent, None]:
    event: _Sent
    for event in first:
        yield event
    async for item in sent:
        for event in _in_place_of(item, rewriter):
            yield event
    for event in rewriter.finish():
        yield event


def _in_place_of(item: _Sent, rewriter: Rewriter) -> Iterable[_Sent]:
    """Rewrites one item. The error for an invalid payload passes, for the session to report."""
    if isinstance(item, InvalidEventError):
        return (item,)
    event: Any = item if type(item) is dict else as_dict(item)
    return rewriter.rewrite(event)


class ReplayTransport:
    """A scripted agent for tests, which is both a `Transport` and an `AsyncTransport`.

    Args:
        events: The script of its one run, as dicts or official models, which are copied. An
            exception among them is raised at that point, as a failing connection's would be.

    Attributes:
        requests: A copy of each input that the transport was sent, in order.

    Raises:
        ConfigError: `events` is a single event.
    """

    def __init__(self, events: Script) -> None:
        self.requests: list[RunAgentInput] = []
        self._runs = deque([_steps(events)])

    @classmethod
    def with_runs(cls, runs: Iterable[Script]) -> "ReplayTransport":
        """Makes a transport that plays several runs.

        Args:
            runs: One script for each request, in order.

        Raises:
            ConfigError: A script is a single event.
        """
        transport = cls(())
        transport._runs = deque(map(_steps, runs))
        return transport

    @property
    def remaining(self) -> int:
        """The number of scripted runs that are left."""
        return len(self._runs)

    def run(self, input: ObjectLike) -> "_Replay":
        """Returns the next scripted run, as a context manager that is both sync and async.

        Args:
            input: The run's input, which is added to `requests` on entry.

        Raises:
            TransportError: On entry, if no scripted run is left.
        """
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
