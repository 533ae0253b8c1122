"""Lets one task, or a timer, end another task's wait for an agent, on asyncio and on trio.

The waiting task must end its run normally, and not look cancelled to its caller. So a `Wait`
cancels only the one `await` inside it, and turns that cancellation into `RunClosed`.

Neither library is imported here. Whichever runs the task has been imported already.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING, Any

from agui_codec._base.hints import LoopEvent
from agui_codec.client.run_events import RunClosed

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

    from trio import CancelScope


class Wait:
    """A context manager around one `await`, which raises `RunClosed` if it is interrupted.

    This base class serves an event loop that we do not know, and cannot be interrupted.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(self, *error: Any) -> None:
        pass

    def interrupt(self) -> bool:
        """Ends the wait. Returns False if no wait is under way."""
        return False


class _AsyncioWait(Wait):
    def __init__(self, asyncio: ModuleType) -> None:
        self._current_task = asyncio.current_task
        self._task: Task[object] | None = None
        self._is_interrupted = False

    def __enter__(self) -> None:
        self._task = self._current_task()

    def __exit__(self, *error: Any) -> None:
        task, self._task = self._task, None
        if task is not None and self._is_interrupted:
            self._is_interrupted = False
            # If someone else has cancelled the task too, the cancellation is passed on. Python 3.10
            # does not count cancellations, so there it cannot be told from ours.
            if sys.version_info < (3, 11) or task.uncancel() <= self._earlier_cancellations:
                raise RunClosed from None

    def interrupt(self) -> bool:
        task = self._task
        if task is not None and task is self._current_task():
            # The waiting task itself is calling, from a hook of the HTTP client. If the wait then
            # ended without another pause, a cancellation made now would hit the caller's next
            # `await`.
            task.get_loop().call_soon(self.interrupt)
        elif task is not None and not self._is_interrupted:
            self._earlier_cancellations = 0 if sys.version_info < (3, 11) else task.cancelling()
            self._is_interrupted = True
            task.cancel()
        return task is not None


class _TrioWait(Wait):
    def __init__(self, trio: ModuleType) -> None:
        self._trio = trio
        self._scope: CancelScope | None = None

    def __enter__(self) -> None:
        self._scope = scope = self._trio.CancelScope()
        scope.__enter__()

    def __exit__(self, *error: Any) -> None:
        scope, self._scope = self._scope, None
        if scope is not None:
            scope.__exit__(*error)
            if scope.cancelled_caught:
                raise RunClosed from None

    def interrupt(self) -> bool:
        if self._scope is not None:
            self._scope.cancel()
        return self._scope is not None


def running_asyncio_loop() -> AbstractEventLoop | None:
    """Returns the asyncio loop that runs in this thread, if there is one."""
    try:
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None
    return loop


def is_on_asyncio() -> bool:
    """Tells whether the caller is an asyncio task, and not trio's on an asyncio loop."""
    return bool(running_asyncio_loop() and sys.modules["asyncio"].current_task())


def wait_of_this_task() -> Wait:
    """Returns a `Wait` for the event loop that runs the current task."""
    if is_on_asyncio():
        return _AsyncioWait(sys.modules["asyncio"])
    return _TrioWait(sys.modules["trio"]) if "trio" in sys.modules else Wait()


def new_event() -> LoopEvent:
    """Returns an event for the event loop that runs the current task."""
    event: LoopEvent = sys.modules["asyncio" if is_on_asyncio() else "trio"].Event()
    return event


def call_later(
    loop: AbstractEventLoop | None, seconds: float, callback: Callable[[], object]
) -> Callable[[], object]:
    """Starts a timer on `loop`, or else on trio, and returns the function that cancels it."""
    if loop is not None:
        return loop.call_later(seconds, callback).cancel
    trio = sys.modules["trio"]
    scope: CancelScope = trio.CancelScope()

    async def sleep_and_call() -> None:
        with scope:
            await trio.sleep(seconds)
            callback()

    trio.lowlevel.spawn_system_task(sleep_and_call)
    return scope.cancel
