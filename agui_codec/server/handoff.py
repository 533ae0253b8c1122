"""Lets a producer's task and its consumer's task take turns, on asyncio or on trio."""

import asyncio
from asyncio import _enter_task, _leave_task, current_task
from collections.abc import Callable, Generator
from contextvars import Context
from typing import Any

from agui_codec._base.hints import LoopEvent


class AsyncioHandoff:
    """One task awaits this, and goes on within the call of whoever wakes it.

    That saves the turn of the loop that waking a task takes, which costs more than an event. To the
    task this is a future, so its context, timeouts and cancellation all work as usual.
    """

    def __init__(self) -> None:
        self._asyncio_future_blocking = False
        self._loop = asyncio.get_running_loop()
        self.waiter: tuple[Callable[[object], object], Context] | None = None

    def __await__(self) -> Any:
        self._asyncio_future_blocking = True
        # This yields the future to its task, at less cost than a generator.
        return iter((self,))

    def wake(self) -> None:
        """Runs the task that is waiting, if there is one, until it next waits."""
        if self.waiter is None:
            return
        (wake_up, context), self.waiter = self.waiter, None
        # Only one task can be the current one.
        caller = current_task(self._loop)
        if caller is not None:
            _leave_task(self._loop, caller)
        try:
            context.run(wake_up, self)
        finally:
            if caller is not None:
                _enter_task(self._loop, caller)

    def wake_soon(self) -> None:
        """Wakes the task that is waiting in the next turn of the loop."""
        if self.waiter is not None:
            (wake_up, context), self.waiter = self.waiter, None
            self._loop.call_soon(wake_up, self, context=context)

    # A task calls these on the future that it waits for.

    def get_loop(self) -> asyncio.AbstractEventLoop:
        return self._loop

    def add_done_callback(self, wake_up: Callable[[object], object], *, context: Context) -> None:
        self.waiter = wake_up, context

    def result(self) -> None:
        return None

    def cancel(self, msg: object = None) -> bool:
        """Declines, so the task raises the cancellation itself as it wakes."""
        self.wake_soon()
        return False


class TrioHandoff:
    """Wakes its task in the ordinary way, since trio has no other."""

    def __init__(self) -> None:
        self.waiter: LoopEvent | None = None

    def __await__(self) -> Generator[object, None, None]:
        import trio

        self.waiter = event = trio.Event()
        return event.wait().__await__()

    def wake(self) -> None:
        if self.waiter is not None:
            self.waiter.set()
            self.waiter = None

    wake_soon = wake
