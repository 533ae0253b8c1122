"""Gives the drivers one interface to the running event loop, whether it is asyncio's or trio's."""

import asyncio
import contextvars
import sys
import types
from asyncio import _enter_task, _leave_task, current_task
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeAlias

from agui_codec._base.hints import LoopEvent

Work: TypeAlias = Callable[[], Coroutine[object, None, None]]

# asyncio keeps only a weak reference to a task.
_running_tasks: set[object] = set()
# What the work of a `_SteppedTask` yields when it pauses.
_PAUSE = object()


@types.coroutine
def _pause() -> Any:
    yield _PAUSE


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


class _SteppedTask(_AsyncioTask):
    """A task whose work can pause, and then goes on within the call of whoever resumes it.

    That saves the turns of the loop that waking a task takes, which cost more than an event. Like
    the first step of an eager task, each such step runs as this task and in its context, so that
    the work's timeouts and task groups are its own. Whenever the work really waits, or is
    cancelled, the task takes over until the next pause. The work begins paused.
    """

    def __init__(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        self._loop = asyncio.get_running_loop()
        self._work = work()
        self._send = self._work.send
        self._in_context = contextvars.copy_context().run
        self._on_done = on_done
        self._is_paused, self._has_ended = True, False
        self._error: BaseException | None = None
        # This is what the work is waiting for, and `_parking` what the task waits for meanwhile.
        self._awaited: asyncio.Future[object] | None = None
        self._parking: asyncio.Future[None] | None = None
        # A coroutine that has not begun would miss a cancellation.
        host = self._host()
        host.send(None)
        self._task = asyncio.Task(host)
        _running_tasks.add(self._task)

    # The work awaits this, to stop until `resume` or `release` is called.
    pause: Callable[[], Coroutine[object, None, None]] = staticmethod(_pause)

    def resume(self) -> bool:
        """Lets paused work go on. Returns True if it paused only to give the loop a turn."""
        # A parking that is done was cancelled, and the task is about to tell the work.
        if not self._is_paused or (self._parking is not None and self._parking.done()):
            return False
        loop, task = self._loop, self._task
        caller = current_task(loop)
        if caller is not None:
            _leave_task(loop, caller)
        _enter_task(loop, task)
        try:
            self._step(self._send, None)
        finally:
            _leave_task(loop, task)
            if caller is not None:
                _enter_task(loop, caller)
        if self._is_paused:
            return False
        self._is_paused = self._awaited is None and not self._has_ended
        if not self._is_paused:
            self.release()
        return self._is_paused

    def release(self) -> None:
        """Has the task itself go on with the work."""
        self._is_paused = False
        if self._parking is not None and not self._parking.done():
            self._parking.set_result(None)

    def _step(self, method: Callable[[Any], Any], argument: BaseException | None) -> None:
        self._is_paused, self._awaited = False, None
        try:
            awaited = self._in_context(method, argument)
        except BaseException as error:
            self._has_ended = True
            self._error = None if isinstance(error, StopIteration) else error
            self._on_done()
            return
        if awaited is _PAUSE:
            self._is_paused = True
        elif asyncio.isfuture(awaited):
            # A task does this to each future that it is given, or nobody could await it again.
            awaited._asyncio_future_blocking = False
            self._awaited = awaited
        elif awaited is not None:
            self._step(self._work.throw, RuntimeError(f"asyncio cannot wait for {awaited!r}"))

    async def _host(self) -> None:
        cancellation = await _raised_by(asyncio.sleep(0))
        while not self._has_ended:
            if self._is_paused and cancellation is None:
                self._parking = self._loop.create_future()
                cancellation = await _raised_by(self._parking)
                self._parking = None
            else:
                await self._take_step(cancellation)
                cancellation = None
                if not (self._is_paused or self._has_ended or self._awaited):
                    cancellation = await _raised_by(asyncio.sleep(0))
        _running_tasks.discard(self._task)
        if self._error is not None:
            raise self._error

    async def _take_step(self, error: BaseException | None) -> None:
        awaited = self._awaited
        # As in any task, a cancellation goes to what the work is waiting for, unless that is done.
        if awaited is not None and (error is None or awaited.cancel(*error.args[:1])):
            error = await _raised_by(awaited)
        self._step(self._send if error is None else self._work.throw, error)


class _TrioTask:
    """Does the same on trio, as a system task, so that no caller's cancel scope reaches it."""

    def __init__(self, work: Work, on_done: Callable[[], None] = lambda: None) -> None:
        import trio

        self._outer, self._inner = trio.CancelScope(), trio.CancelScope()
        self._on_done = on_done
        self._resumed: trio.Event | None = None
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

    async def pause(self) -> None:
        import trio

        self._resumed = trio.Event()
        await self._resumed.wait()

    def resume(self) -> bool:
        """Wakes the task. trio has no way to run a step of it here."""
        self.release()
        return False

    def release(self) -> None:
        if self._resumed is not None:
            self._resumed.set()


Task: TypeAlias = _AsyncioTask | _TrioTask
PausingTask: TypeAlias = _SteppedTask | _TrioTask


async def _raised_by(awaitable: Awaitable[object]) -> BaseException | None:
    try:
        await awaitable
    except GeneratorExit:
        raise
    except BaseException as error:
        return error
    return None


class RunningLoop:
    """The event loop of the task that makes this object."""

    spawn: type[Task]
    spawn_pausing: type[PausingTask]
    sleep: Callable[[float], Awaitable[None]]
    Event: Callable[[], LoopEvent]
    Cancelled: type[BaseException]
    _call_soon: Callable[[Callable[[], None]], object]

    def __init__(self) -> None:
        try:
            self._call_soon = asyncio.get_running_loop().call_soon_threadsafe
        except RuntimeError:
            import trio

            self._call_soon = trio.lowlevel.current_trio_token().run_sync_soon
            self.spawn, self.spawn_pausing, self.sleep = _TrioTask, _TrioTask, trio.sleep
            self.Event, self.Cancelled = trio.Event, trio.Cancelled
        else:
            self.spawn, self.spawn_pausing, self.sleep = _AsyncioTask, _SteppedTask, asyncio.sleep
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
