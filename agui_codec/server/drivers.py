"""Runs a producer to its end, and closes it whatever happens.

A producer runs where its framework would run the generator of a plain streaming response. Whatever
the framework binds to a request, such as a database connection, is then the framework's to release.
There are three drivers for that:

- `run_inline` runs a sync producer on the caller's thread, as a WSGI server expects.
- `ProducerThread` gives a producer a thread, and queues its chunks for a consumer on another. Under
  a sync server, it serves `own_thread=True`, and async producers, which get a loop on that thread.
- `ProducerTask` writes from a task on an event loop. It runs an async producer in that task. For a
  sync producer it waits for a `ProducerThread`, or under Django for the request's own thread.

The producer's task does the writing, so each event is sent before the producer can block again.
That task is not the server's, so a server that cancels its handler does not cancel the producer.
Only `ProducerTask.stop` does. For `async for`, `iter_task_chunks` makes each write last until the
consumer comes back for more.

Every driver keeps two promises. A producer is never interrupted in its cleanup. And the code after
its last `yield`, which may save the thread, runs even if the client leaves at the run's last event.
The one limit is that an async producer which outlasts its run and its client by `CLEANUP_SECONDS`
is cancelled.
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

# A producer's thread may get this far ahead of the writes. Waiting for each write would cost many
# times more than encoding its event, and a socket buffers more than this anyway.
_MAX_BYTES_AHEAD = 64 * 1024
# A task yields to the loop this often, or a producer that never waits would starve other tasks.
_ITEMS_PER_TURN = 64
# An async producer may go on for this long, once its run has ended and its client has left.
CLEANUP_SECONDS = 60.0


class Producer:
    """A source of events, with their encoder and a copy of the view's context variables."""

    def __init__(self, source: Source, body: BodyEncoder, keep_alive: float | None) -> None:
        self.source: Any = source
        self.body = body
        self.is_async = isinstance(source, AsyncIterable)
        # A list or a tuple never blocks, and runs no code of the application's.
        self.is_in_memory = type(source) in (list, tuple)
        self.keep_alive = None if self.is_in_memory else keep_alive
        self.is_in_django = not self.is_in_memory and frameworks.is_django_request()
        self.context = copy_context()
        # This is the thread and not its id, since an async view's thread may end, and a new thread
        # may then get the same id.
        self._views_thread = threading.current_thread() if self.is_in_django else None

    def context_for_this_thread(self) -> Context:
        """Returns the context in which to run a sync producer on the calling thread."""
        if self.is_in_django and threading.current_thread() is not self._views_thread:
            return frameworks.move_to_this_thread(self.context)
        return self.context

    def chunks(self) -> Chunks:
        """Runs a sync source, and yields a chunk for each of its items, even an empty one.

        If this generator is closed after the run has ended, the source first gets one more step, so
        that the code after its last `yield` runs.
        """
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
        """Fails the run for a `BaseException` such as `SystemExit`, and returns the RUN_ERROR."""
        return self.body.fail(_caused_by(error, f"raised {type(error).__name__}"))

    def _clean_up(self, step: Callable[[], object]) -> None:
        """Runs a step of the producer's cleanup, and records its exception as the run's failure."""
        try:
            step()
        except Exception as error:
            self.body.fail(error, " while its producer was being closed")


def run_inline(producer: Producer) -> Chunks:
    """Runs a sync producer on the caller's thread, and yields its chunks.

    Nothing can be written while the producer blocks. So a keep-alive goes out only if one is due
    when the producer yields an empty list.
    """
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

    The thread is not a pool's, since a run that waits for its model would keep it from other work.

    No lock is taken while both sides are busy. Before either side sleeps, it first arranges to be
    woken and then looks at the queue again, so that no wake-up is lost.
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
        """Registers `wake` for the next chunk, and tells whether the consumer may now sleep.

        The consumer calls this when it has emptied the queue, which also lets the producer go on.
        """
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
        """Runs the producer on the new thread, within whatever its framework needs around it."""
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
        """Runs an async producer on this thread's own event loop."""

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
    an event has been sent before an async producer is asked for the next.

    Args:
        producer: The producer to run.
        write: Sends one chunk. If it raises, the client counts as gone.
        is_on_own_loop: Whether the task runs on the loop of a `ProducerThread`, and not on the
            server's.
    """

    def __init__(self, producer: Producer, write: Write, is_on_own_loop: bool = False) -> None:
        self.is_done = self.has_producer_raised = False
        # The exception that `write` raised, unless it only meant that the client has left.
        self.write_error: Exception | None = None
        self._producer, self._body = producer, producer.body
        self._context, keep_alive = producer.context, producer.keep_alive
        self._request: AsgiRequest | None = None
        if is_on_own_loop:
            # The run's thread has set the context up, and the server's thread sends keep-alives.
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
        """Stops writing, and cancels a write that is under way.

        An async producer is cancelled only in the middle of a run. After the run's end it is
        cleaning up, and gets `CLEANUP_SECONDS` for that.
        """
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
        """Calls `stop` on the task's loop, from any thread.

        Django's ASGI handler calls this on the request's thread, just before it releases that
        thread's connections. A sync producer is closed there and then, while it still has them. An
        async one that is running is cancelled only once the handler has left that thread.
        """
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
        """Writes the chunks of a sync producer that runs in a `ProducerThread`."""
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
        """Writes the chunks of a sync producer, each step of which runs on Django's thread."""
        # `sync_to_async` copies the context for each call, but the producer must keep the same one.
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
        """Runs an async producer, closes it, and turns what it raises into a RUN_ERROR."""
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
        """Writes an async producer's items until it ends, fails or is stopped.

        A producer that is stopped after its run has ended gets one more step, for its cleanup.
        """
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
                # A timeout or a task group of the producer's has cancelled the write. Throwing the
                # cancellation into the producer lets that scope raise the real cause.
                if hasattr(items, "athrow"):
                    with suppress(StopAsyncIteration):
                        await items.athrow(cancellation)
                raise
        if not (self._is_stopped or body.has_failed):
            await self._send(body.end())

    async def _send(self, chunk: bytes) -> None:
        """Writes a chunk unless the task is stopped, and absorbs a cancellation by `stop`."""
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
        """Stops after a failed write. An `OSError` only means that the client has left."""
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
    """Starts a producer's task, and yields the chunks that it writes.

    Each write lasts until the consumer asks for the next chunk, so a slow client pauses the
    producer. Closing this generator stops the task, and waits for the producer's cleanup.
    """

    async def write(chunk: bytes) -> None:
        offered.append(chunk)
        task.changed.notify()
        # The write of a failure does not wait. If the loop's shutdown cancelled the producer, there
        # may be no consumer left to take the chunk.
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
