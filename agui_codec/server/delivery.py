"""Sends one producer's events from an event loop, in such a way that its own cleanup works."""

import logging
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable
from contextlib import closing, suppress
from contextvars import Context
from time import monotonic
from typing import Any, TypeAlias

from agui_codec.server.body import KEEP_ALIVE, Body
from agui_codec.server.loops import Signal, running_loop
from agui_codec.server.sources import Source, aclose_source, cannot_wait, chunks_of, failure_within
from agui_codec.server.worker import Worker

_logger = logging.getLogger("agui_codec")

Write: TypeAlias = Callable[[bytes], Awaitable[object]]

# A producer that never waits would otherwise keep the loop from all else.
_WRITES_PER_TURN = 64
# How long a producer may go on, once its run has ended and its client has left.
TIDYING_SECONDS = 60.0


class Delivery:
    """The producer has a task of its own, which no cancellation reaches but that of `stop`.

    That task also writes, so an event is out before the producer is asked for the next.
    """

    def __init__(
        self, source: Source, body: Body, keep_alive: float | None, context: Context, write: Write
    ) -> None:
        self.loop = running_loop()
        self.body = body
        self.is_done = False
        self.news = Signal(self.loop)
        # What `write` raised, other than to say that the client has left.
        self.write_error: Exception | None = None
        self._source = source
        self._context = context
        self._write = write
        self._worker: Worker | None = None
        self._is_stopped = False
        self._is_in_producer = False
        self._is_sending = False
        self._is_keeping_alive = False
        self._last_write = monotonic()
        self._items_until_turn = _WRITES_PER_TURN
        self._task = self.loop.spawn(self._deliver, self._end)
        self._timers = [self.loop.spawn(lambda: self._keep_alive(keep_alive))] if keep_alive else []

    async def finished(self) -> None:
        while not self.is_done:
            await self.news.wait()

    def stop(self) -> None:
        """Nothing more is wanted. A producer is cancelled only while it works on a run."""
        if self._is_stopped or self.is_done:
            return
        self._is_stopped = True
        if self._worker is not None:
            self._worker.stop()
        is_tidying = self.body.is_between_runs
        if self._is_sending or (self._is_in_producer and not is_tidying):
            self._task.cancel()
        if is_tidying:
            self._timers.append(self.loop.spawn(self._limit_tidying))

    async def _deliver(self) -> None:
        source = self._source
        if isinstance(source, AsyncIterable):
            await self._from_async(source)
        elif cannot_wait(source):
            await self._from_memory(source)
        else:
            await self._from_thread(source)

    def _end(self) -> None:
        self.is_done = True
        for timer in self._timers:
            timer.cancel()
        self.news.notify()

    async def _from_async(self, source: AsyncIterable[Any]) -> None:
        items, cancellation = None, None
        try:
            items = aiter(source)
            await self._drain(items)
        except (GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            if failure := failure_within(error):
                await self._send(self.body.fail(failure))
            else:
                cancellation = error
        finally:
            self._task.shield()
            await aclose_source(source, items)
        # Only now, since a scope of the producer's that is still open would cancel this write too.
        if cancellation is not None and not self._is_stopped:
            failure = RuntimeError("the producer was cancelled, but not because its client left")
            failure.__cause__ = cancellation
            await self._send(self.body.fail(failure))

    async def _drain(self, items: Any) -> None:
        # No cancel scope may open here: the producer can hold one of its own across a yield.
        body = self.body
        # What follows the last yield, such as saving the thread, is owed even if the client left.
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
                await self._send(body.write(item))
            except self.loop.Cancelled as cancellation:
                # A timeout or a task group that the producer holds did this, and can say why.
                if hasattr(items, "athrow"):
                    with suppress(StopAsyncIteration):
                        await items.athrow(cancellation)
                raise
        if not (self._is_stopped or body.has_failed):
            await self._send(body.end())

    async def _from_memory(self, source: Iterable[Any]) -> None:
        with closing(chunks_of(source, self.body)) as chunks:
            for chunk in chunks:
                await self._send(chunk)
                if self._is_stopped:
                    return

    async def _from_thread(self, source: Iterable[Any]) -> None:
        self._worker = worker = Worker(self.body, self._context)
        if self._is_stopped:
            worker.stop()
        worker.start(worker.run_sync_source, source)
        arrived = Signal(self.loop)
        try:
            while not worker.is_done or worker.chunks:
                while worker.chunks:
                    await self._send(worker.chunks.popleft())
                if worker.may_sleep(arrived.notify_from_thread):
                    await arrived.wait()
        finally:
            worker.stop()

    async def _send(self, chunk: bytes) -> None:
        if self._is_stopped:
            return
        self._is_sending = True
        try:
            # Lighter than a lock, which would cost more than encoding the event.
            while self._is_keeping_alive:
                await self.news.wait()
            if chunk:
                await self._write(chunk)
                self._last_write = monotonic()
            self._items_until_turn -= 1
            if not self._items_until_turn:
                self._items_until_turn = _WRITES_PER_TURN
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
                self._task.shield()

    async def _keep_alive(self, interval: float) -> None:
        while not self._is_stopped:
            idle_for = 0.0 if self._is_sending else monotonic() - self._last_write
            if idle_for < interval:
                await self.loop.sleep(interval - idle_for)
                continue
            self._is_keeping_alive = True
            try:
                await self._write(KEEP_ALIVE)
            except Exception as error:
                self._lose_client(error)
            finally:
                self._is_keeping_alive, self._last_write = False, monotonic()
                self.news.notify()
            await self.loop.sleep(0)

    def _lose_client(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            self.write_error = error
        self.stop()

    async def _limit_tidying(self) -> None:
        await self.loop.sleep(TIDYING_SECONDS)
        if self._is_in_producer:
            _logger.warning("the producer was cancelled, long after its run had ended")
            self._task.cancel()


async def pulled(start: Callable[[Write], Delivery]) -> AsyncGenerator[bytes, None]:
    """A delivery as an iterator. Each write lasts until the caller asks for the next chunk."""
    offered: list[bytes] = []

    async def write(chunk: bytes) -> None:
        offered.append(chunk)
        delivery.news.notify()
        # The caller has usually come back by the next turn, which saves the turn of waking us.
        await delivery.loop.sleep(0)
        # Nothing follows a failure, and at a loop's shutdown nobody may be left to take it.
        while offered and not delivery.body.has_failed:
            await taken.wait()

    delivery = start(write)
    taken = Signal(delivery.loop)
    try:
        while offered or not delivery.is_done:
            if offered:
                yield offered[0]
                del offered[0]
                taken.notify()
            else:
                await delivery.news.wait()
    finally:
        delivery.stop()
        await delivery.finished()
