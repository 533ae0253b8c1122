"""Gives the drivers one interface to the running event loop, whether it is asyncio's or trio's."""

import asyncio
import contextvars
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import TypeAlias

from agui_codec._base.hints import LoopEvent
from agui_codec.server.handoff import AsyncioHandoff, TrioHandoff

Work: TypeAlias = Callable[[], Coroutine[object, None, None]]

# asyncio keeps only a weak reference to a task.
_running_tasks: set[object] = set()


class _AsyncioTask:
    """Runs `work` as a task. `on_done` is called however it ends, even if it never starts."""

    def __init__(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        # The loop's task factory is bypassed, since an eager one would start the work too soon.
        self._task = asyncio.Task(work())
        self._on_done = on_done
        _running_tasks.add(self._task)
        self._task.add_done_callback(self._end)

    def _end(self, task: object) -> None:
        _running_tasks.discard(task)
        self._on_done()

    def cancel(self) -> None:
        self._task.cancel()

    def uncancel(self) -> None:
        """Lets the task await again after it was cancelled."""
        if sys.version_info >= (3, 11):
            self._task.uncancel()


class _TrioTask:
    """Does the same on trio, as a system task, so that no caller's cancel scope reaches it."""

    def __init__(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        import trio

        self._outer, self._inner = trio.CancelScope(), trio.CancelScope()
        self._on_done = on_done
        trio.lowlevel.spawn_system_task(self._run, work, context=contextvars.copy_context())

    async def _run(self, work: Work) -> None:
        with self._outer, self._inner:
            await work()
        self._on_done()

    def cancel(self) -> None:
        self._outer.cancel()
        self._inner.shield = False

    def uncancel(self) -> None:
        self._inner.shield = True


Task: TypeAlias = _AsyncioTask | _TrioTask
Timer: TypeAlias = Task | asyncio.TimerHandle


def _call_later_on_trio(seconds: float, callback: Callable[[], None]) -> _TrioTask:
    import trio

    async def wait_and_call() -> None:
        await trio.sleep(seconds)
        callback()

    return _TrioTask(wait_and_call)


class RunningLoop:
    """The event loop of the task that makes this object."""

    spawn: type[Task]
    Handoff: type[AsyncioHandoff | TrioHandoff]
    sleep: Callable[[float], Awaitable[None]]
    call_later: Callable[[float, Callable[[], None]], Timer]
    Event: Callable[[], LoopEvent]
    Cancelled: type[BaseException]
    _call_soon: Callable[[Callable[[], None]], object]

    def __init__(self) -> None:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            import trio

            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon
            self.call_later = _call_later_on_trio
            self.spawn, self.Handoff, self.sleep = _TrioTask, TrioHandoff, trio.sleep
            self.Event, self.Cancelled = trio.Event, trio.Cancelled
        else:
            self._call_soon, self.call_later = loop.call_soon_threadsafe, loop.call_later
            self.spawn, self.Handoff, self.sleep = _AsyncioTask, AsyncioHandoff, asyncio.sleep
            self.Event, self.Cancelled = asyncio.Event, asyncio.CancelledError

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        """Schedules `callback` on the loop, from any thread."""
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            self._call_soon(callback)


class Notifier:
    """Wakes the tasks that wait on it. Each must then check its own condition again."""

    def __init__(self, loop: RunningLoop) -> None:
        self._loop = loop
        self._event: LoopEvent | None = None

    async def wait(self) -> None:
        if self._event is None:
            self._event = self._loop.Event()
        await self._event.wait()

    def notify(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None
