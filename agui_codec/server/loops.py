"""The little that a delivery needs of its event loop, on asyncio and on trio."""

import asyncio
import contextvars
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeAlias

Work: TypeAlias = Callable[[], Awaitable[None]]

# asyncio keeps only a weak reference to a task.
_running: set[object] = set()


def _nothing() -> None:
    pass


class _AsyncioTask:
    def __init__(self, work: Any, then: Callable[[], None] = _nothing) -> None:
        """`then` is called however the task ends, even if it is cancelled before it starts."""
        # Not by the loop's factory, which may start the work before its owner is ready.
        self._task = asyncio.Task(work())
        self._then = then
        _running.add(self._task)
        self._task.add_done_callback(self._end)

    def _end(self, task: object) -> None:
        _running.discard(task)
        self._then()

    def cancel(self) -> None:
        self._task.cancel()

    def shield(self) -> None:
        """Lets the task go on after it was cancelled."""
        if sys.version_info >= (3, 11):
            self._task.uncancel()


class AsyncioLoop:
    Event: Any = asyncio.Event
    Cancelled: type[BaseException] = asyncio.CancelledError
    sleep: Any = staticmethod(asyncio.sleep)
    spawn: Any = _AsyncioTask

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):  # The loop is closed, so nobody is waiting.
            self._loop.call_soon_threadsafe(callback)


class _TrioTask:
    def __init__(self, work: Work, then: Callable[[], None] = _nothing) -> None:
        import trio

        self._outer, self._inner = trio.CancelScope(), trio.CancelScope()
        self._then = then
        trio.lowlevel.spawn_system_task(self._run, work, context=contextvars.copy_context())

    async def _run(self, work: Work) -> None:
        with self._outer, self._inner:
            await work()
        self._then()

    def cancel(self) -> None:
        self._outer.cancel()
        self._inner.shield = False

    def shield(self) -> None:
        self._inner.shield = True


class TrioLoop:
    spawn: Any = _TrioTask

    def __init__(self) -> None:
        import trio

        self.Event: Any = trio.Event
        self.Cancelled: type[BaseException] = trio.Cancelled
        self.sleep: Any = trio.sleep
        self._token = trio.lowlevel.current_trio_token()

    def call_from_thread(self, callback: Callable[[], None]) -> None:
        with suppress(RuntimeError):
            self._token.run_sync_soon(callback)


Loop: TypeAlias = AsyncioLoop | TrioLoop


class Signal:
    """Wakes the tasks that wait for it. Each must then look at what it was waiting for."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._event: Any = None

    async def wait(self) -> None:
        if self._event is None:
            self._event = self._loop.Event()
        await self._event.wait()

    def notify(self) -> None:
        if self._event is not None:
            self._event.set()
            self._event = None

    def notify_from_thread(self) -> None:
        self._loop.call_from_thread(self.notify)


def running_loop() -> Loop:
    try:
        return AsyncioLoop()
    except RuntimeError:
        return TrioLoop()
