"""Runs the application's producer so that its own cleanup works."""

import asyncio
import logging
import threading
from collections.abc import AsyncIterable, Awaitable, Callable, Coroutine, Iterable
from typing import Any

import anyio

from agui_codec._base.closing import closers

_logger = logging.getLogger("agui_codec")
_END: Any = object()

Producer = AsyncIterable[Any] | Iterable[Any]


async def for_each(events: Producer, send: Callable[[Any], Awaitable[bool]]) -> None:
    """Sends events while `send` gives True, and then closes the producer."""
    if isinstance(events, list | tuple):
        for event in events:
            if not await send(event):
                break
    else:
        await _cancelling_once(
            _drain(events if isinstance(events, AsyncIterable) else _InThreads(events), send)
        )


async def _drain(events: AsyncIterable[Any], send: Callable[[Any], Awaitable[bool]]) -> None:
    # No cancel scope may open here: the producer can hold one of its own across a yield.
    source = aiter(events)
    try:
        async for event in source:
            if not await send(event):
                break
    finally:
        for aclose in closers("aclose", source, events):
            await _close_quietly(aclose)


async def _close_quietly(aclose: Callable[[], Awaitable[None]]) -> None:
    try:
        await aclose()
    except Exception:
        _logger.exception("the producer failed while it was being closed")
    except BaseException as error:
        # A task group in the producer wraps the GeneratorExit that closed it.
        if not hasattr(error, "exceptions"):
            raise


async def _cancelling_once(work: Coroutine[Any, Any, None]) -> None:
    """anyio would also cancel every await in an asyncio producer's `finally`."""
    try:
        task = asyncio.get_running_loop().create_task(work)
    except RuntimeError:
        task = None
    if task is None:
        await work  # On trio, where cleanup is expected to shield itself.
        return
    try:
        await asyncio.wait([task])
    finally:
        if task.cancel():
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
    if task.cancelled():
        raise RuntimeError("the producer was cancelled by something that it awaited")
    task.result()


class _InThreads:
    """A sync producer, which may block."""

    def __init__(self, events: Iterable[Any]) -> None:
        self._events = events
        self._source = iter(events)
        # A cancelled step goes on in its thread, and closing must wait for it.
        self._running = threading.Lock()

    def __aiter__(self) -> "_InThreads":
        return self

    async def __anext__(self) -> Any:
        event = await anyio.to_thread.run_sync(self._step)
        if event is _END:
            raise StopAsyncIteration
        return event

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self._close)

    def _step(self) -> Any:
        with self._running:
            return next(self._source, _END)

    def _close(self) -> None:
        with self._running:
            for close in closers("close", self._source, self._events):
                close()
