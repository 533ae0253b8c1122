"""Runs a producer to its end, and closes it whatever happens.

A producer runs where its framework would run the generator of a plain streaming response. There are
three drivers for that. `run_inline` runs a sync producer on the caller's thread. `ProducerThread`
gives a producer a thread, and queues its chunks for another. `ProducerTask` writes from a task on
the event loop, in which it runs an async producer, or waits for the thread of a sync one.

Every driver keeps two promises. A producer is never interrupted in its cleanup. And the code after
its last `yield`, which may save the thread, runs even if the client leaves at the run's last event.
"""

import asyncio
import logging
import sys
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable, Iterable
from contextlib import closing, nullcontext, suppress
from contextvars import Context, copy_context
from functools import partial
from time import monotonic
from typing import Any, TypeAlias

from agui_codec.pipeline.async_iterator import closers
from agui_codec.server import frameworks
from agui_codec.server.body import BodyEncoder
from agui_codec.server.chunk_writer import ChunkWriter, Write
from agui_codec.server.event_loop import Notifier, RunningLoop
from agui_codec.server.frameworks import AsgiRequest, Chunks

_logger = logging.getLogger("agui_codec")

Source: TypeAlias = AsyncIterable[object] | Iterable[object]

# How far a thread may get ahead of the writes. Waiting for each write would cost many times more
# than its event, and a socket buffers more than this anyway.
_MAX_BYTES_AHEAD = 64 * 1024
# A task yields to the loop this often, or a producer that never waits would starve other tasks.
_ITEMS_PER_TURN = 64
# How long a producer may go on, once its run has ended and its client has left.
CLEANUP_SECONDS = 60.0


class Producer:
    """A source of events, with the body that encodes them and the context that it must run in."""

    def __init__(self, source: Source, body: BodyEncoder, keep_alive: float | None) -> None:
        self.source: Any = source
        self.body = body
        self.is_async = isinstance(source, AsyncIterable)
        # A list or a tuple never blocks, and runs no code of the application's.
        self.is_in_memory = type(source) in (list, tuple)
        self.keep_alive = None if self.is_in_memory else keep_alive
        self.is_in_django = not self.is_in_memory and frameworks.is_django_request()
        self.context = copy_context()
        # A thread's id would not do, since a new thread may get that of an async view's.
        self._views_thread = threading.current_thread() if self.is_in_django else None

    def context_for_this_thread(self) -> Context:
        if self.is_in_django and threading.current_thread() is not self._views_thread:
            return frameworks.move_to_this_thread(self.context)
        return self.context

    def chunks(self) -> Chunks:
        """Runs a sync source, and yields a chunk for each of its items, even an empty one."""
        body, items = self.body, iter(())
        try:
            items = iter(self.source)
            for item in items:
                yield body.encode(item)
                if body.has_failed:
                    return
            last = body.end()
        except GeneratorExit:
            if body.is_between_runs and not body.has_failed:
                self._clean_up(partial(next, items, None))
            raise
        except Exception as error:
            last = body.fail(error)
        finally:
            self.close(items)
        if last:
            yield last

    def close(self, items: object = None) -> None:
        """Closes a sync source and its iterator."""
        for close in closers("close", items, self.source):
            self._clean_up(close)

    async def aclose(self, items: object = None) -> None:
        """Closes an async source and its iterator."""
        for aclose in closers("aclose", items, self.source):
            try:
                await aclose()
            except BaseException as error:
                if failure := _failure_within(error):
                    self.body.fail(failure, " while its producer was being closed")
                elif not hasattr(error, "subgroup"):
                    raise

    def fail_for(self, error: BaseException) -> bytes:
        """Fails the run for what is no `Exception`, such as `SystemExit`, and returns its chunk."""
        return self.body.fail(_caused_by(error, f"raised {type(error).__name__}"))

    def _clean_up(self, step: Callable[[], object]) -> None:
        try:
            step()
        except Exception as error:
            self.body.fail(error, " while its producer was being closed")


def run_inline(producer: Producer) -> Chunks:
    """Runs a sync producer on the caller's thread. An empty item lets a due keep-alive out."""
    context, chunks = producer.context_for_this_thread(), producer.chunks()
    interval, last_write = producer.keep_alive, monotonic()
    try:
        for chunk in iter(partial(context.run, next, chunks, None), None):
            if chunk or (interval and monotonic() - last_write >= interval):
                yield chunk or producer.body.keep_alive
                last_write = monotonic()
    finally:
        context.run(chunks.close)


class ProducerThread:
    """Runs one producer in a new thread, and queues its chunks for a consumer in another.

    The thread is not a pool's, since other work would be denied it while the agent waits. Each side
    announces that it will sleep and then looks at the queue again, so that no wake-up is lost, and
    no lock is taken while both are busy.
    """

    def __init__(self, producer: Producer) -> None:
        self.chunks: deque[bytes] = deque()
        self.is_done = False
        self._producer = producer
        self._thread = threading.Thread(target=self._run, name="agui-run", daemon=True)
        self._is_stopped = False
        self._bytes_ahead = 0
        self._drained = threading.Event()
        self._wake_consumer: Callable[[], object] | None = None
        self._task: ProducerTask | None = None

    def start(self) -> None:
        """Starts the thread. If the process can have no more threads, the run fails instead."""
        try:
            self._thread.start()
        except RuntimeError as error:
            self.chunks.append(self._producer.body.fail(error))
            self.is_done = True
            self._producer.close()

    def stop(self) -> None:
        """Tells the producer that no more chunks are wanted, without waiting for it."""
        self._is_stopped = True
        self._drained.set()
        if self._task is not None:
            self._task.stop_from_thread()

    def may_sleep(self, wake: Callable[[], object]) -> bool:
        """Says whether a consumer that has emptied the queue may sleep until `wake` is called."""
        self._wake_consumer = wake
        self._drained.set()
        return not (self.chunks or self.is_done)

    def iter_chunks(self) -> Chunks:
        """Yields the chunks to a blocking consumer. Closing it waits for the producer to close."""
        arrived, chunks = threading.Event(), self.chunks
        self.start()
        try:
            while not self.is_done or chunks:
                while chunks:
                    yield chunks.popleft()
                arrived.clear()
                if self.may_sleep(arrived.set) and not arrived.wait(self._producer.keep_alive):
                    yield self._producer.body.keep_alive
        except GeneratorExit:
            self.stop()
            # The collector may close this on the producer's own thread, and at exit that thread
            # is frozen. Joining it would then never return.
            can_end = self._thread is not threading.current_thread() and not sys.is_finalizing()
            if can_end and not self.is_done:
                self._thread.join()
        finally:
            self.stop()

    def _run(self) -> None:
        producer = self._producer
        in_flask = partial(frameworks.call_in_flask_copy, body=producer.body)
        try:
            try:
                if not producer.is_async:
                    producer.context_for_this_thread().run(in_flask, self._run_sync)
                elif producer.is_in_django:
                    producer.context.run(frameworks.run_loop_for_django, self._run_async)
                else:
                    run_loop = partial(in_flask, lambda: asyncio.run(self._run_async()))
                    producer.context.run(frameworks.call_with_own_loop, run_loop)
            finally:
                frameworks.close_django_connections()
        except BaseException as error:
            # SystemExit, for example, would end only this thread, and the client would not know.
            if chunk := producer.fail_for(error):
                self.chunks.append(chunk)
        finally:
            self.is_done = True
            self._wake()

    def _run_sync(self) -> None:
        is_greenlet = frameworks.threads_are_greenlets()
        with closing(self._producer.chunks()) as chunks:
            for chunk in chunks:
                if chunk and self._put(chunk):
                    self._wait_for_room()
                if is_greenlet:
                    time.sleep(0)  # A greenlet is never preempted, so the writer needs this turn.
                if self._is_stopped:
                    return

    async def _run_async(self) -> None:
        async def write(chunk: bytes) -> None:
            if self._put(chunk):
                await asyncio.to_thread(self._wait_for_room)

        self._task = task = ProducerTask(self._producer, write, is_on_own_loop=True)
        task.start()
        if self._is_stopped:
            task.stop()
        await task.join()

    def _put(self, chunk: bytes) -> bool:
        """Queues a chunk, and says whether the producer must now wait for room."""
        self.chunks.append(chunk)
        self._wake()
        self._bytes_ahead += len(chunk)
        return self._bytes_ahead > _MAX_BYTES_AHEAD

    def _wait_for_room(self) -> None:
        self._drained.clear()
        while self.chunks and not self._is_stopped:
            self._drained.wait()
            self._drained.clear()
        self._bytes_ahead = 0

    def _wake(self) -> None:
        if (wake := self._wake_consumer) is not None:
            self._wake_consumer = None
            wake()


class ProducerTask:
    """Runs one producer from a new task, and passes its chunks to `write`.

    Only `stop` cancels that task, so the producer's own cleanup can await. The same task writes, so
    an event is out before an async producer is asked for the next.
    """

    def __init__(self, producer: Producer, write: Write, is_on_own_loop: bool = False) -> None:
        self.is_done = self.has_producer_raised = False
        # What `write` raised, other than to say that the client has left.
        self.write_error: Exception | None = None
        self._producer, self._body = producer, producer.body
        self._context, keep_alive = producer.context, producer.keep_alive
        self._request: AsgiRequest | None = None
        if is_on_own_loop:
            # The run's thread has set the context up, and the server's sends the keep-alives.
            self._context, keep_alive = copy_context(), None
        elif producer.is_in_django:
            self._request = AsgiRequest(producer.context)
            self._context = self._request.context
        self._loop = RunningLoop()
        self.changed = Notifier(self._loop)
        self._writer = ChunkWriter(write, self._body.keep_alive, keep_alive, self._lose_client)
        self._task, self._cleanup_timer = self._loop.new_task(), self._loop.new_task()
        self._is_stopped = self._is_in_producer = self._is_sending = False
        self._items_until_turn = _ITEMS_PER_TURN
        self._thread: ProducerThread | None = None
        self._close_on_request_thread: Callable[[], object] = lambda: None

    def start(self) -> None:
        """Starts the task, in a copy of the producer's context."""
        self._context.run(self._task.start, self._run, self._end)

    async def join(self) -> None:
        """Waits until the producer has ended and is closed."""
        while not self.is_done:
            await self.changed.wait()

    def stop(self) -> None:
        """Stops writing. The producer is cancelled only if it is in the middle of a run."""
        if self._is_stopped or self.is_done:
            return
        self._is_stopped = True
        self._writer.close()
        if self._thread is not None:
            self._thread.stop()
        if self._is_sending or (self._is_in_producer and not self._body.is_between_runs):
            self._task.cancel()
        if self._body.is_between_runs:
            self._cleanup_timer.start(self._cut_cleanup_short)

    def stop_from_thread(self) -> None:
        """Calls `stop` on the task's loop, from any thread."""
        stop = self.stop
        if self._request is not None and self._request.is_ending_here():
            self._close_on_request_thread()
            if self._is_in_producer:  # The client has left during the write of a keep-alive.
                work = partial(self._stop_after_handler, self._request)
                stop = partial(self._loop.new_task().start, work)
        self._loop.call_from_thread(stop)

    async def _stop_after_handler(self, request: AsgiRequest) -> None:
        await request.wait_for_handler()
        self.stop()

    async def _run(self) -> None:
        async with self._request.entered() if self._request else nullcontext():
            # No keep-alive may go out before the producer has been asked for its first item.
            # Django ends a request whose client leaves during a write, and a producer that began
            # after that would open a connection that nothing closes.
            if not self._is_stopped:
                self._writer.start()
            if self._producer.is_async:
                await self._from_async()
            elif self._producer.is_in_memory:
                await self._from_memory()
            elif self._request is not None:
                await self._from_request_thread(self._request)
            else:
                await self._from_own_thread()

    def _end(self) -> None:
        self.is_done = True
        self._writer.close()
        self._cleanup_timer.cancel()
        self.changed.notify()

    async def _from_memory(self) -> None:
        for chunk in self._producer.chunks():
            await self._send(chunk)
            if self._is_stopped:
                return

    async def _from_own_thread(self) -> None:
        self._thread = thread = ProducerThread(self._producer)
        if self._is_stopped:
            thread.stop()
        thread.start()
        arrived = Notifier(self._loop)
        try:
            while not thread.is_done or thread.chunks:
                while thread.chunks:
                    await self._send(thread.chunks.popleft())
                if thread.may_sleep(partial(self._loop.call_from_thread, arrived.notify)):
                    await arrived.wait()
        finally:
            thread.stop()

    async def _from_request_thread(self, request: AsgiRequest) -> None:
        # Each call would get a new copy of the context, and the producer must keep one.
        context, chunks = request.thread_context, self._producer.chunks()

        def next_chunk() -> bytes | None:
            try:
                return context.run(next, chunks, None)
            except BaseException as error:  # SystemExit would stop the server's event loop.
                return self._producer.fail_for(error)

        step = request.sync_to_async(next_chunk)
        self._close_on_request_thread = lambda: context.run(chunks.close)
        while (chunk := await step()) is not None:
            await self._send(chunk)
            if self._is_stopped:
                await request.sync_to_async(self._close_on_request_thread)()
                return

    async def _from_async(self) -> None:
        items, cancellation = None, None
        try:
            items = aiter(self._producer.source)
            await self._drain(items)
        except (GeneratorExit, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            self.has_producer_raised = True
            if failure := _failure_within(error):
                await self._send(self._body.fail(failure))
            else:
                cancellation = error
        finally:
            self._task.uncancel()
            await self._producer.aclose(items)
        # This write comes after the close, since a cancel scope of the producer's would cancel it.
        if cancellation is not None and not self._is_stopped:
            failure = _caused_by(cancellation, "was cancelled, but not because its client left")
            await self._send(self._body.fail(failure))

    async def _drain(self, items: AsyncIterator[object]) -> None:
        # No cancel scope may open here: the producer can hold one of its own across a yield.
        body = self._body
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
            except self._loop.Cancelled as cancellation:
                # The producer's own timeout or task group cancelled the write, so let it raise why.
                if hasattr(items, "athrow"):
                    with suppress(StopAsyncIteration):
                        await items.athrow(cancellation)
                raise
        if not (self._is_stopped or body.has_failed):
            await self._send(body.end())

    async def _send(self, chunk: bytes) -> None:
        self._is_sending = not self._is_stopped
        try:
            if chunk and self._is_sending:
                await self._writer.write(chunk)
            self._items_until_turn -= 1
            if not self._items_until_turn:
                self._items_until_turn = _ITEMS_PER_TURN
                await self._loop.sleep(0)
        except Exception as error:
            self._is_sending = False
            self._lose_client(error)
        except self._loop.Cancelled:
            if not self._is_stopped:
                raise
        finally:
            self._is_sending = False
        if self._is_stopped:
            self._task.uncancel()
            if self._request is not None:
                await self._request.leave_if_ended()

    def _lose_client(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            self.write_error = error
        self.stop()

    async def _cut_cleanup_short(self) -> None:
        await self._loop.sleep(CLEANUP_SECONDS)
        if self._is_in_producer:
            _logger.warning("the producer was cancelled, long after its run had ended")
            self._task.cancel()


async def iter_task_chunks(
    new_task: Callable[[Write], ProducerTask],
) -> AsyncGenerator[bytes, None]:
    """Yields what a new task writes. A write lasts until the consumer is back."""

    async def write(chunk: bytes) -> None:
        offered.append(chunk)
        task.changed.notify()
        # A producer that a loop's shutdown has cancelled may have nobody left to take its failure.
        while offered and not task.has_producer_raised:
            await taken.wait()

    offered: deque[bytes] = deque()
    taken, task = Notifier(RunningLoop()), new_task(write)
    task.start()
    try:
        while offered or not task.is_done:
            if offered:
                yield offered[0]
                offered.popleft()
                taken.notify()
            else:
                await task.changed.wait()
    finally:
        task.stop()
        await task.join()


def _failure_within(error: BaseException) -> Exception | None:
    """Returns the real failure in `error`, which a task group may wrap with its cancellation."""
    if isinstance(error, Exception):
        return error
    return error.subgroup(Exception) if hasattr(error, "subgroup") else None


def _caused_by(cause: BaseException, what_happened: str) -> RuntimeError:
    failure = RuntimeError(f"the producer {what_happened}")
    failure.__cause__ = cause
    return failure
