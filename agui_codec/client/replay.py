"""A scripted agent for tests."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from copy import deepcopy
from typing import Any, TypeAlias

from agui_codec._base.hints import ObjectLike
from agui_codec.client.transport import AsSent
from agui_codec.errors import ConfigError, InvalidEventError, TransportError
from agui_codec.events import RunAgentInput
from agui_codec.schema.protocol import RUN_AGENT_INPUT
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

# An exception is raised in its turn, as a failing connection's would be.
Script: TypeAlias = Iterable[ObjectLike | Exception]


class ReplayTransport:
    """Both a `Transport` and an `AsyncTransport`. `requests` holds the inputs that it was sent."""

    def __init__(self, events: Script) -> None:
        self.requests: list[RunAgentInput] = []
        self._runs = deque([_steps(events)])

    @classmethod
    def with_runs(cls, runs: Iterable[Script]) -> "ReplayTransport":
        """Answers each request with the next of `runs`."""
        transport = cls(())
        transport._runs = deque(map(_steps, runs))
        return transport

    @property
    def remaining(self) -> int:
        """How many scripted runs are left."""
        return len(self._runs)

    def run(self, input: ObjectLike) -> "_Replay":
        """The next scripted run, as a context manager that is both sync and async."""
        return _Replay(lambda: self._begin(input))

    def _begin(self, run_input: ObjectLike) -> list[Any]:
        self.requests.append(deepcopy(as_dict(run_input, RUN_AGENT_INPUT)))
        if not self._runs:
            raise TransportError(f"the script has no run left for request {len(self.requests)}")
        return self._runs.popleft()


def _steps(events: Script) -> list[Any]:
    if isinstance(events, Mapping) or is_model(events):
        raise ConfigError("a scripted run is a list of events, not one event")
    return [step if isinstance(step, Exception) else deepcopy(as_dict(step)) for step in events]


class _Replay:
    def __init__(self, begin: Callable[[], list[Any]]) -> None:
        self._begin = begin
        self._steps: Iterator[Any] = iter(())

    def __enter__(self) -> "_Replay":
        self._steps = iter(self._begin())
        return self

    def __exit__(self, *_: object) -> None:
        self._steps = iter(())

    def __iter__(self) -> "_Replay":
        return self

    def __next__(self) -> AsSent:
        step: AsSent = next(self._steps)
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
