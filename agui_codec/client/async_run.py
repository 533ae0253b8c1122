"""One run of an `AsyncSession`."""

import weakref
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from contextlib import AsyncExitStack
from typing import Any

from agui_codec.client.run import BaseRun, Request
from agui_codec.client.thread import ThreadState
from agui_codec.client.transport import AsyncTransport
from agui_codec.client.waits import Wait, running_asyncio_loop, wait_of_this_task
from agui_codec.events import Event
from agui_codec.pipeline.pipeline import Pipeline

_END: Any = object()


class AsyncRun(BaseRun[AsyncTransport]):
    """Iterate or await it. Nothing is sent until then, and leaving early abandons it."""

    def __init__(
        self, transport: AsyncTransport, request: Request, thread: ThreadState, pipeline: Pipeline
    ) -> None:
        super().__init__(transport, request, thread, pipeline)
        self._wait = Wait()
        self._waiter: Callable[[], Any] | None = None
        self._held: object = None
        # An event that is set once an interrupted reading has closed its connection.
        self._unwound: Any = None
        self._displaced: RuntimeError | None = None
        self._has_been_passed_over = False
        if loop := running_asyncio_loop():
            loop.call_soon(setattr, self, "_has_been_passed_over", True)

    def __aiter__(self) -> AsyncGenerator[Event, None]:
        events: AsyncGenerator[Event, None] = self._events_from(self._read)
        return events

    def wait(self) -> Coroutine[Any, Any, "AsyncRun"]:
        """Read the run to its end. Awaiting the run does the same."""
        waiter = self._read_to_end()
        self._waiter = weakref.ref(waiter)
        return waiter

    def __await__(self) -> Generator[Any, None, "AsyncRun"]:
        return self.wait().__await__()

    async def aclose(self) -> None:
        """Abandon the run, unless it has ended. Any task may call this."""
        self._abandon()
        events = self._under_way()
        if events is not None and not events.ag_running:
            await events.aclose()
        elif events is not None:
            if self._unwound is None:
                self._unwound = self._wait.interrupt()
            if self._unwound is not None:
                await self._unwound.wait()

    async def __aenter__(self) -> "AsyncRun":
        # Held, so that leaving the block closes the connection, rather than the event loop later.
        self._held = aiter(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _has_lost_its_reader(self) -> bool:
        """Cancelled or closed before its first step, a reader runs none of its own code."""
        if self._events is not None:
            return self._events() is None or self._events().ag_frame is None
        return self._waiter is not None and getattr(self._waiter(), "cr_frame", None) is None

    def _make_way(self) -> bool:
        # A task that was to read it, and was cancelled before its first step, leaves no sign.
        if self._has_been_passed_over and self._events is None and self.status is None:
            self._displaced = RuntimeError("another run was started before this one was read")
            self._end("unsent", self._displaced)
        return super()._make_way()

    async def _read_to_end(self) -> "AsyncRun":
        async for _ in self:
            pass
        return self

    async def _read(self) -> AsyncGenerator[Event, None]:
        if self._displaced is not None:
            raise self._displaced
        if self._gate.is_closed:
            return
        self._wait = wait_of_this_task()
        try:
            async with AsyncExitStack() as stack:
                sent = await self._wait.enter(self._transport.run(self.input), stack)
                follower, items, wait = self._follower_of(sent), aiter(sent), self._wait
                item = None
                while item is not _END:
                    with wait:
                        item = await anext(items, _END)
                    follower.finish() if item is _END else follower.push(item)
                    while (event := follower.take()) is not None:
                        yield event
            self._complete()
        except Exception as error:
            if not self._takes_quietly(error):
                raise
        finally:
            self._abandon()
            if self._unwound is not None:
                self._unwound.set()
