"""Waits that another task can end, on asyncio and on trio.

Each is a context manager around one `await`, which raises `RunClosed` if it is interrupted.
"""

import sys
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack
from typing import Any

from agui_codec.client.following import RunClosed


class Wait:
    """On an event loop that we do not know, it cannot be interrupted."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_class: Any, error: Any, traceback: Any) -> None:
        pass

    async def enter(self, manager: AbstractAsyncContextManager[Any], stack: AsyncExitStack) -> Any:
        """Waits for `manager` to be entered on `stack`."""
        with self:
            return await stack.enter_async_context(manager)

    def interrupt(self) -> Any:
        """A new event of the loop's own kind if a wait was under way, and otherwise None."""
        return None


class _AsyncioWait(Wait):
    def __init__(self, asyncio: Any) -> None:
        self._asyncio = asyncio
        self._task: Any = None
        self._is_interrupted = False

    def __enter__(self) -> None:
        self._task = self._asyncio.current_task()

    def __exit__(self, error_class: Any, error: Any, traceback: Any) -> None:
        task, self._task = self._task, None
        if self._is_interrupted:
            self._is_interrupted = False
            # Someone else's cancellation goes on. Python 3.10 does not count them.
            if sys.version_info < (3, 11) or task.uncancel() <= self._earlier_cancellations:
                raise RunClosed from None

    def interrupt(self) -> Any:
        if self._task is None or self._is_interrupted:
            return None
        self._earlier_cancellations = 0 if sys.version_info < (3, 11) else self._task.cancelling()
        self._is_interrupted = True
        self._task.cancel()
        return self._asyncio.Event()


class _TrioWait(Wait):
    def __init__(self, trio: Any) -> None:
        self._trio = trio
        self._scope: Any = None

    def __enter__(self) -> None:
        self._scope = self._trio.CancelScope()
        self._scope.__enter__()

    def __exit__(self, error_class: Any, error: Any, traceback: Any) -> None:
        scope, self._scope = self._scope, None
        scope.__exit__(error_class, error, traceback)
        if scope.cancelled_caught:
            raise RunClosed from None

    async def enter(self, manager: AbstractAsyncContextManager[Any], stack: AsyncExitStack) -> Any:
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
        """trio has no public way to ask. Without this one, no two answers are the same."""
        return getattr(self._trio.lowlevel.current_task(), "_cancel_status", object())

    def interrupt(self) -> Any:
        if self._scope is None or self._scope.cancel_called:
            return None
        self._scope.cancel()
        return self._trio.Event()


def running_asyncio_loop() -> Any:
    """Neither library is imported for the sake of asking."""
    asyncio = sys.modules.get("asyncio")
    return asyncio and asyncio._get_running_loop()


def wait_of_this_task() -> Wait:
    if running_asyncio_loop() and sys.modules["asyncio"].current_task():
        return _AsyncioWait(sys.modules["asyncio"])
    return _TrioWait(sys.modules["trio"]) if "trio" in sys.modules else Wait()
