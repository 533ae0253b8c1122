"""The iterator that the async adapters return.

This module is not compiled, because CPython's own async generators are faster than Cython's.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine
from typing import Any

from agui_codec.wire.incremental import Incremental


class AsyncEventIterator:
    """Feeds an async source to a decoder, a reader or a checker, and gives what comes out.

    Unlike a plain async generator, it also closes the source if it is closed before its first step.
    `driven` may be the error that making it raised, which the first step then raises.
    """

    def __init__(self, source: AsyncIterable[object], driven: Incremental | Exception) -> None:
        self.driven = driven
        self._unclosed = closers("aclose", source, source)
        self._steps = _drive(source, driven, self._unclosed)

    def __aiter__(self) -> AsyncEventIterator:
        return self

    def __anext__(self) -> Coroutine[object, object, Any]:
        return self._steps.__anext__()

    def asend(self, value: None) -> Coroutine[object, object, Any]:
        return self._steps.asend(value)

    async def athrow(self, *error: Any) -> None:
        await self._end_with(self._steps.athrow(*error))

    async def aclose(self) -> None:
        """Stops reading, and closes the source."""
        await self._end_with(self._steps.aclose())

    async def _end_with(self, last_step: Awaitable[object]) -> None:
        try:
            await last_step
        finally:
            if not getattr(self._steps, "ag_running", False):
                await _close_all(self._unclosed)


async def _drive(
    source: AsyncIterable[object],
    driven: Incremental | Exception,
    unclosed: list[Callable[[], Awaitable[object]]],
) -> AsyncGenerator[object, None]:
    try:
        pieces = aiter(source)
        unclosed[:] = closers("aclose", pieces, source)
        if isinstance(driven, Exception):
            raise driven
        push, take = driven.push, driven.take
        async for piece in pieces:
            push(piece)
            while (item := take()) is not None:
                yield item
        for item in driven.finish():
            yield item
    finally:
        await _close_all(unclosed)


async def _close_all(unclosed: list[Callable[[], Awaitable[object]]]) -> None:
    while unclosed:
        await unclosed.pop(0)()


def closers(method: str, iterator: object, iterable: object) -> list[Callable[[], Any]]:
    """Returns the closing methods of a source and of its iterator. Each may hold something open."""
    owners = [iterator] if iterator is iterable else [iterator, iterable]
    return [getattr(owner, method) for owner in owners if hasattr(owner, method)]
