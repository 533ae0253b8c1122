"""Gives the drivers one interface to the running event loop, whether it is asyncio's or trio's."""

import asyncio
import contextvars
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TypeAlias

from agui_codec._base.hints import LoopEvent

Work: TypeAlias = Callable[[], Coroutine[object, None, None]]

# asyncio keeps only a weak reference to a task.
_running_tasks: set[object] = set()


class _AsyncioTask:
    """A task that is not cancelled along with the task that started it.

    After `cancel`, the task may call `uncancel`, and can then await again during its cleanup.
    """

    _task: asyncio.Task[None] | None = None

    def start(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        """Runs `work` in a copy of the current context, and calls `on_done` however it ends."""
        self._task = asyncio.get_running_loop().create_task(work())
        _running_tasks.add(self._task)
        self._task.add_done_callback(_running_tasks.discard)
        self._task.add_done_callback(lambda _: on_done())

    def cancel(self) -> None:
        if self._task is not None:
            self._task.cancel()

    def uncancel(self) -> None:
        if sys.version_info >= (3, 11) and self._task is not None:
            self._task.uncancel()


class _TrioTask:
    """The same as `_AsyncioTask`, on trio.

    It is a system task, so it belongs to no caller's nursery. A trio scope stays cancelled for
    good, so `uncancel` shields an inner scope from the cancelled outer one.
    """

    def __init__(self) -> None:
        import trio

        self._outer, self._inner = trio.CancelScope(), trio.CancelScope()
        self._spawn = trio.lowlevel.spawn_system_task

    def start(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        async def run() -> None:
            with self._outer, self._inner:
                await work()
            on_done()

        self._spawn(run, context=contextvars.copy_context())

    def cancel(self) -> None:
        self._outer.cancel()
        self._inner.shield = False

    def uncancel(self) -> None:
        self._inner.shield = True


class RunningLoop:
    """The operations of the event loop that is running where this object is made."""

    new_task: Callable[[], _AsyncioTask | _TrioTask]
    sleep: Callable[[float], Awaitable[None]]
    Event: Callable[[], LoopEvent]
    Cancelled: type[BaseException]
    _call_soon: Callable[[Callable[[], None]], object]

    def __init__(self) -> None:
        try:
            self._call_soon = asyncio.get_running_loop().call_soon_threadsafe
            self.new_task, self.sleep = _AsyncioTask, asyncio.sleep
            self.Event, self.Cancelled = asyncio.Event, asyncio.CancelledError
        except RuntimeError:
            import trio

            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon
            self.new_task, self.sleep = _TrioTask, trio.sleep
            self.Event, self.Cancelled = trio.Event, trio.Cancelled

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        """Schedules `callback` on the loop, from any thread."""
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            self._call_soon(callback)


class Notifier:
    """Wakes the tasks that wait on it. Each must then check its own condition again."""

    def __init__(self, loop: RunningLoop) -> None:
        self._loop = loop
        self._event: LoopEvent | None = None

    def wait(self) -> Awaitable[object]:
        """Returns an awaitable that ends at the next `notify`."""
        if self._event is None:
            self._event = self._loop.Event()
        return self._event.wait()

    def notify(self) -> None:
        """Wakes the tasks that are waiting now. A later `wait` does not see this call."""
        if self._event is not None:
            self._event.set()
            self._event = None
