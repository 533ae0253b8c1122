"""Lets one task end another's wait for an agent, on asyncio and on trio.

Neither library is imported here. Whichever runs the task has been imported already.
"""

from __future__ import annotations

import sys
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack
from types import ModuleType, TracebackType
from typing import TYPE_CHECKING, TypeVar

from agui_codec._base.hints import LoopEvent
from agui_codec.client.run_events import RunClosed

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

    from trio import CancelScope

_Entered = TypeVar("_Entered")


class Wait:
    """A context manager around one `await`, which raises `RunClosed` if it is interrupted.

    This base class serves an event loop that we do not know, and cannot be interrupted.
    """

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        error_class: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        pass

    async def enter(
        self, manager: AbstractAsyncContextManager[_Entered], stack: AsyncExitStack
    ) -> _Entered:
        """Waits for `manager` to be entered on `stack`."""
        with self:
            return await stack.enter_async_context(manager)

    def interrupt(self) -> LoopEvent | None:
        """Ends the wait and returns a new event, or returns None if no wait is under way."""
        return None


class _AsyncioWait(Wait):
    def __init__(self, asyncio: ModuleType) -> None:
        self._asyncio = asyncio
        self._task: Task[object] | None = None
        self._is_interrupted = False

    def __enter__(self) -> None:
        self._task = self._asyncio.current_task()

    def __exit__(self, *_: object) -> None:
        task, self._task = self._task, None
        if task is not None and self._is_interrupted:
            self._is_interrupted = False
            # Someone else's cancellation goes on. Python 3.10 does not count them.
            if sys.version_info < (3, 11) or task.uncancel() <= self._earlier_cancellations:
                raise RunClosed from None

    def interrupt(self) -> LoopEvent | None:
        if self._task is None or self._is_interrupted:
            return None
        self._earlier_cancellations = 0 if sys.version_info < (3, 11) else self._task.cancelling()
        self._is_interrupted = True
        self._task.cancel()
        event: LoopEvent = self._asyncio.Event()
        return event


class _TrioWait(Wait):
    def __init__(self, trio: ModuleType) -> None:
        self._trio = trio
        self._scope: CancelScope | None = None

    def __enter__(self) -> None:
        self._scope = scope = self._trio.CancelScope()
        scope.__enter__()

    def __exit__(
        self,
        error_class: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        scope, self._scope = self._scope, None
        if scope is not None:
            scope.__exit__(error_class, error, traceback)
            if scope.cancelled_caught:
                raise RunClosed from None

    async def enter(
        self, manager: AbstractAsyncContextManager[_Entered], stack: AsyncExitStack
    ) -> _Entered:
        """Scopes nest, so ours outlives a nursery or a timeout that `manager` leaves open."""
        own = stack.enter_context(ExitStack())
        self._scope = scope = own.enter_context(self._trio.CancelScope())
        innermost = self._innermost_scope()
        try:
            entered = await stack.enter_async_context(manager)
        finally:
            self._scope = None
        if scope.cancel_called:
            raise RunClosed
        # An open scope would tie the run to this task, and the next step may be another's.
        if self._innermost_scope() is innermost:
            own.close()
        return entered

    def _innermost_scope(self) -> object:
        """trio has no public way to ask. If the private one goes, no two answers are the same."""
        return getattr(self._trio.lowlevel.current_task(), "_cancel_status", object())

    def interrupt(self) -> LoopEvent | None:
        if self._scope is None or self._scope.cancel_called:
            return None
        self._scope.cancel()
        event: LoopEvent = self._trio.Event()
        return event


def running_asyncio_loop() -> AbstractEventLoop | None:
    """Returns the asyncio loop that runs in this thread, if there is one."""
    try:
        loop: AbstractEventLoop = sys.modules["asyncio"].get_running_loop()
    except (KeyError, RuntimeError):
        return None
    return loop


def wait_of_this_task() -> Wait:
    """Returns a `Wait` for the event loop that runs the current task."""
    if running_asyncio_loop() and sys.modules["asyncio"].current_task():
        return _AsyncioWait(sys.modules["asyncio"])
    return _TrioWait(sys.modules["trio"]) if "trio" in sys.modules else Wait()
