"""Runs a producer to its end, and closes it whatever happens.

There are three drivers. `run_inline` runs a sync producer in the caller's thread, `ProducerThread`
runs a producer in a thread of its own, and `ProducerTask` writes from a task on the event loop. A
`PulledProducerTask` is such a task for `async for`.
"""

import asyncio
import logging
import sys
import threading
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Awaitable,
    Callable,
    Coroutine,
    Generator,
    Iterable,
    Iterator,
    Sequence,
)
from contextlib import closing, suppress
from contextvars import Context
from functools import partial
from time import monotonic
from typing import TypeAlias, TypeGuard

from agui_codec.pipeline.async_iterator import closers
from agui_codec.server.body import BodyEncoder
from agui_codec.server.event_loop import Notifier, RunningLoop, Timer
from agui_codec.server.greenlets import adapt_to_gevent
from agui_codec.server.request_scope import RequestScope, is_django_request, within_asgi_request

_logger = logging.getLogger("agui_codec")

Source: TypeAlias = AsyncIterable[object] | Iterable[object]
Write: TypeAlias = Callable[[bytes], Awaitable[object]]

# How far a thread may get ahead of the writes. Waiting for each write would cost many times more
# than its event, and a socket buffers more than this anyway.
_MAX_BYTES_AHEAD = 64 * 1024
# A task yields to the loop this often, or a producer that never waits would starve other tasks.
_WRITES_PER_TURN = 64
# ASGI's `send` need not fail once the client has left: the server learns that when the loop turns.
# Until then, asyncio logs each write to the lost connection after the fifth.
ASGI_WRITES_PER_TURN = 4
# How long a producer may go on, once its run has ended and its client has left.
CLEANUP_SECONDS = 60.0


def is_in_memory(source: Source) -> TypeGuard[Sequence[object]]:
    """Says whether `source` is a plain list or tuple, which never blocks."""
    return type(source) in (list, tuple)


def run_inline(
    source: Iterable[object], body: BodyEncoder, keeps_empty: bool = False
) -> Generator[bytes, None, None]:
    """Runs a sync producer in the caller's thread, and yields the chunks to write.

    The caller can stop it only at a chunk, so `keeps_empty` yields one even for an empty item.
    """
    items: Iterator[object] = iter(())
    try:
        try:
            items = iter(source)
            for item in items:
                if (chunk := body.encode(item)) or keeps_empty:
                    yield chunk
                if body.has_failed:
                    return
            chunk = body.end()
        except Exception as error:
            chunk = body.fail(error)
        if chunk:
            yield chunk
    except GeneratorExit:
        if body.is_between_runs and not body.has_failed:
            # The code after the producer's last yield, which may save the thread, must still run.
            _log_failure_of(lambda: next(items, None))
    finally:
        close_source(source, items)


class ProducerThread:
    """Runs one producer in a new thread, and queues its chunks for a consumer in another.

    The thread is not a pool's, since other work would be denied it while the agent waits. Each side
    announces that it will sleep and then looks at the queue again, so that no wake-up is lost, and
    no lock is taken while both are busy.
    """

    def __init__(
        self, source: Source, body: BodyEncoder, context: Context, scope: RequestScope
    ) -> None:
        self.chunks: deque[bytes] = deque()
        self.is_done = False
        self._source = source
        self._body = body
        self._context = context
        self._scope = scope
        # A greenlet is never preempted, so it must give way for its chunk to be written.
        self._give_way = adapt_to_gevent()
        self._is_stopped = False
        self._bytes_ahead = 0
        self._drained = threading.Event()
        # A consumer sets this when it is about to sleep.
        self._wake_consumer: Callable[[], object] | None = None
        # Only an async producer can be interrupted while it waits.
        self._interrupt: Callable[[], object] | None = None
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        """Starts the thread. If the process can have no more threads, the run fails instead."""
        thread = threading.Thread(
            target=self._context.run, args=(self._run,), name="agui-run", daemon=True
        )
        try:
            thread.start()
            self._thread = thread
        except RuntimeError as error:
            self.chunks.append(self._body.fail(error))
            self.is_done = True
            close_source(self._source)

    def stop(self) -> None:
        """Tells the producer that no more chunks are wanted, without waiting for it."""
        self._is_stopped = True
        self._drained.set()
        if self._interrupt is not None:
            self._interrupt()

    def may_sleep(self, wake: Callable[[], object]) -> bool:
        """Says whether a consumer that has emptied the queue may sleep until `wake` is called."""
        self._wake_consumer = wake
        self._drained.set()
        return not (self.chunks or self.is_done)

    def iter_chunks(self, keep_alive: float | None) -> Generator[bytes, None, None]:
        """Yields the chunks to a blocking consumer. Closing it waits for the producer to close."""
        arrived, chunks = threading.Event(), self.chunks
        try:
            while not self.is_done or chunks:
                while chunks:
                    yield chunks.popleft()
                arrived.clear()
                if self.may_sleep(arrived.set) and not arrived.wait(keep_alive):
                    yield self._body.keep_alive
        except GeneratorExit:
            self.stop()
            # The collector may close this on the producer's own thread, and at exit that thread
            # is frozen. Joining it would then never return.
            thread = self._thread
            if thread and thread is not threading.current_thread() and not sys.is_finalizing():
                thread.join()
        finally:
            self.stop()

    def _run(self) -> None:
        try:
            with self._scope.on_run_thread():
                if isinstance(self._source, AsyncIterable):
                    self._scope.run_loop(self._run_async)
                else:
                    self._run_sync(self._source)
        except BaseException as error:
            # SystemExit, for example, would end only this thread, and the client would not know.
            failure = RuntimeError(f"the producer raised {type(error).__name__}")
            failure.__cause__ = error
            if chunk := self._body.fail(failure):
                self.chunks.append(chunk)
        finally:
            self.is_done = True
            self._wake()

    def _run_sync(self, source: Iterable[object]) -> None:
        with closing(run_inline(source, self._body, keeps_empty=True)) as chunks:
            for chunk in chunks:
                if chunk and self._put(chunk):
                    self._wait_for_room()
                if self._is_stopped:
                    return

    async def _run_async(self) -> None:
        async def write(chunk: bytes) -> None:
            if self._put(chunk):
                await asyncio.to_thread(self._wait_for_room)

        task = ProducerTask(self._source, self._body, None, self._context, write, self._scope)
        self._interrupt = task.stop_from_thread
        if self._is_stopped:
            task.stop()
        await task.join()

    def _put(self, chunk: bytes) -> bool:
        """Queues a chunk, and says whether the producer must now wait for room."""
        self.chunks.append(chunk)
        if self._wake_consumer is not None:
            self._wake()
        if self._give_way is not None:
            self._give_way()
        self._bytes_ahead += len(chunk)
        return self._bytes_ahead > _MAX_BYTES_AHEAD

    def _wait_for_room(self) -> None:
        self._drained.clear()
        while self.chunks and not self._is_stopped:
            self._drained.wait()
            self._drained.clear()
        self._bytes_ahead = 0

    def _wake(self) -> None:
        wake = self._wake_consumer
        if wake is not None:
            self._wake_consumer = None
            wake()


class ProducerTask:
    """Runs one producer from a new task, and passes its chunks to `write`.

    Only `stop` cancels that task, so the producer's own cleanup can await. The same task writes, so
    an event is out before the producer is asked for the next. `scope` is that of the run's thread,
    if the loop is the run's own.
    """

    def __init__(
        self,
        source: Source,
        body: BodyEncoder,
        keep_alive: float | None,
        context: Context,
        write: Write,
        scope: RequestScope | None = None,
    ) -> None:
        self.loop = RunningLoop()
        self.body = body
        self.is_done = False
        self.changed = Notifier(self.loop)
        # What `write` raised, other than to say that the client has left.
        self.write_error: Exception | None = None
        self._source = source
        self._context = context
        self._write = write
        self._scope = scope
        self._thread: ProducerThread | None = None
        self._is_stopped = False
        self._is_in_producer = False
        self._is_sending = False
        self._is_sending_keep_alive = False
        self._last_write = monotonic()
        self._items_until_turn = self._items_per_turn = _WRITES_PER_TURN
        self._task = self.loop.spawn(self._run, self._end)
        self._timers: list[Timer] = []
        if keep_alive:
            # Until a keep-alive can be due, a timer will do, which costs less than a task.
            start = partial(self._start_keep_alives, keep_alive)
            self._timers.append(self.loop.call_later(keep_alive, start))

    async def join(self) -> None:
        """Waits until the producer has ended and is closed."""
        while not self.is_done:
            await self.changed.wait()

    def stop(self) -> None:
        """Stops writing. The producer is cancelled only if it is in the middle of a run."""
        if self._is_stopped or self.is_done:
            return
        self._is_stopped = True
        if self._thread is not None:
            self._thread.stop()
        is_cleaning_up = self.body.is_between_runs
        if self._is_sending or (self._is_in_producer and not is_cleaning_up):
            self._task.cancel()
        if is_cleaning_up:
            self._timers.append(self.loop.call_later(CLEANUP_SECONDS, self._cut_cleanup_short))

    def stop_from_thread(self) -> None:
        """Calls `stop` on the task's loop, from any thread."""
        self.loop.call_from_thread(self.stop)

    def _run(self) -> Coroutine[object, None, None]:
        source, scope = self._source, None
        if is_in_memory(source):
            return self._from_memory(source)
        if isinstance(source, AsyncIterable):
            run = partial(self._from_async, source)
        else:
            scope = RequestScope()
            run = partial(self._from_thread, source, scope)
        if self._scope is None and is_django_request():
            return within_asgi_request(run, scope)
        return run()

    def _end(self) -> None:
        self.is_done = True
        for timer in self._timers:
            timer.cancel()
        self.changed.notify()

    async def _from_async(self, source: AsyncIterable[object]) -> None:
        items, cancellation = None, None
        try:
            items = aiter(source)
            await self._drain(items)
        except (GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            if failure := _failure_within(error):
                await self._send(self.body.fail(failure))
            else:
                cancellation = error
        finally:
            self._task.uncancel()
            await aclose_source(source, items)
        # This write comes after the close, since a cancel scope of the producer's would cancel it.
        if cancellation is not None and not self._is_stopped:
            failure = RuntimeError("the producer was cancelled, but not because its client left")
            failure.__cause__ = cancellation
            await self._send(self.body.fail(failure))

    async def _drain(self, items: AsyncIterator[object]) -> None:
        # No cancel scope may open here: the producer can hold one of its own across a yield.
        body = self.body
        # The code after the producer's last yield must run even if the client has left.
        while not body.has_failed and (not self._is_stopped or body.is_between_runs):
            self._is_in_producer = True
            try:
                item = await anext(items)
            except StopAsyncIteration:
                break
            finally:
                self._is_in_producer = False
            if self._is_stopped:
                return
            try:
                await self._send(body.encode(item))
            except self.loop.Cancelled as cancellation:
                # The producer's own timeout or task group cancelled the write, so let it raise why.
                if hasattr(items, "athrow"):
                    with suppress(StopAsyncIteration):
                        await items.athrow(cancellation)
                raise
        if not (self._is_stopped or body.has_failed):
            await self._send(body.end())

    async def _from_memory(self, source: Iterable[object]) -> None:
        with closing(run_inline(source, self.body)) as chunks:
            for chunk in chunks:
                await self._send(chunk)
                if self._is_stopped:
                    return

    async def _from_thread(self, source: Iterable[object], scope: RequestScope) -> None:
        self._thread = thread = ProducerThread(source, self.body, self._context, scope)
        if self._is_stopped:
            thread.stop()
        thread.start()
        arrived = Notifier(self.loop)
        try:
            while not thread.is_done or thread.chunks:
                while thread.chunks:
                    await self._send(thread.chunks.popleft())
                if thread.may_sleep(lambda: self.loop.call_from_thread(arrived.notify)):
                    await arrived.wait()
        finally:
            thread.stop()

    async def _send(self, chunk: bytes) -> None:
        if self._is_stopped:
            return
        self._is_sending = True
        try:
            # A flag keeps the two writers apart, since a lock costs more than encoding an event.
            while self._is_sending_keep_alive:
                await self.changed.wait()
            if chunk:
                await self._write(chunk)
                self._last_write = monotonic()
            self._items_until_turn -= 1
            if not self._items_until_turn:
                self._items_until_turn = self._items_per_turn
                await self.loop.sleep(0)
        except Exception as error:
            self._is_sending = False
            self._lose_client(error)
        except self.loop.Cancelled:
            if not self._is_stopped:
                raise
        finally:
            self._is_sending = False
            if self._is_stopped:
                self._task.uncancel()

    def _start_keep_alives(self, interval: float) -> None:
        self._timers.append(self.loop.spawn(partial(self._send_keep_alives, interval)))

    async def _send_keep_alives(self, interval: float) -> None:
        while not self._is_stopped:
            idle_for = 0.0 if self._is_sending else monotonic() - self._last_write
            if idle_for < interval:
                await self.loop.sleep(interval - idle_for)
                continue
            self._is_sending_keep_alive = True
            try:
                await self._write_keep_alive()
            except Exception as error:
                self._lose_client(error)
            finally:
                self._is_sending_keep_alive, self._last_write = False, monotonic()
                self.changed.notify()
            await self.loop.sleep(0)

    async def _write_keep_alive(self) -> None:
        await self._write(self.body.keep_alive)

    def _lose_client(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            self.write_error = error
        self.stop()

    def _cut_cleanup_short(self) -> None:
        if self._is_in_producer:
            _logger.warning("the producer was cancelled, long after its run had ended")
            self._task.cancel()


class PulledProducerTask(ProducerTask):
    """Runs one producer for a consumer that iterates, and pauses at each chunk until it returns."""

    def __init__(
        self, source: Source, body: BodyEncoder, keep_alive: float | None, context: Context
    ) -> None:
        super().__init__(source, body, keep_alive, context, self._wait_for_demand)
        self.offered: deque[bytes] = deque()
        # The consumer waits for the first of these, and the producer for the second.
        self.supply, self.demand = self.loop.Handoff(), self.loop.Handoff()
        if is_django_request():
            self._items_until_turn = self._items_per_turn = ASGI_WRITES_PER_TURN

    async def _send(self, chunk: bytes) -> None:
        if chunk and not self._is_stopped:
            self.offered.append(chunk)
            self.supply.wake()
            # Mostly the consumer is now back for more, and there is nothing to wait for.
            if self.supply.waiter is not None and self._items_until_turn > 1:
                self._items_until_turn -= 1
                self._last_write = monotonic()
                return
        await super()._send(chunk)

    async def _wait_for_demand(self, chunk: bytes) -> None:
        # Nothing follows a failure, and at a loop's shutdown nobody may be left to take it.
        if self.supply.waiter is None and not self.body.has_failed:
            await self.demand

    async def _write_keep_alive(self) -> None:
        if self.supply.waiter is not None:
            self.offered.append(self.body.keep_alive)
            self.supply.wake_soon()

    def _end(self) -> None:
        super()._end()
        self.supply.wake()


async def iter_task_chunks(start: Callable[[], PulledProducerTask]) -> AsyncGenerator[bytes, None]:
    """Yields the chunks of the task that `start` makes, which waits until the next is asked for."""
    task = start()
    offered, supply, demand = task.offered, task.supply, task.demand
    try:
        while offered or not task.is_done:
            if offered:
                yield offered.popleft()
            elif demand.waiter is not None:
                demand.wake()
            else:
                await supply
    finally:
        task.stop()
        await task.join()


def close_source(source: object, items: object = None) -> None:
    """Closes a sync producer and its iterator, and logs any failure."""
    for close in closers("close", items, source):
        _log_failure_of(close)


async def aclose_source(source: object, items: object = None) -> None:
    """Closes an async producer and its iterator, and logs any failure."""
    for aclose in closers("aclose", items, source):
        try:
            await aclose()
        except BaseException as error:
            if _failure_within(error):
                _log_failed_close()
            elif not hasattr(error, "subgroup"):
                raise


def _failure_within(error: BaseException) -> Exception | None:
    """Returns the real failure in `error`, which a task group may wrap with its cancellation."""
    if isinstance(error, Exception):
        return error
    return error.subgroup(Exception) if hasattr(error, "subgroup") else None


def _log_failure_of(close: Callable[[], object]) -> None:
    try:
        close()
    except Exception:
        _log_failed_close()


def _log_failed_close() -> None:
    _logger.exception("the producer failed while it was being closed")
