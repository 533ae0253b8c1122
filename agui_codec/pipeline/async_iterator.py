# cython: binding=True, nonecheck=True
"""The iterator that the async adapters return."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from agui_codec.pipeline.closing import close_all, guard
from agui_codec.wire.incremental import Incremental


class AsyncEventIterator:
    """Feeds an async source to a decoder, a reader or a checker, and gives what comes out.

    It acts as an async generator does, but it costs less for each event, and it also closes the
    source if it is closed before its first step. `driven` may be the error that making it raised,
    which the first step then raises.
    """

    def __init__(self, source: AsyncIterable[object], driven: Incremental | Exception) -> None:
        self._source = source
        self._failure = driven if isinstance(driven, Exception) else None
        self.driven = None if isinstance(driven, Exception) else driven
        self._unclosed = closers("aclose", source, source)
        self._next_piece: Callable[[], Awaitable[object]] | None = None
        self._guard: AsyncGenerator[None, None] | None = None
        self._is_running = self._is_closed = False

    def __aiter__(self) -> AsyncEventIterator:
        return self

    async def __anext__(self) -> Any:
        self._claim()
        item = None
        try:
            driven, next_piece = self._begin(), self._next_piece
            while driven is not None and next_piece is not None:
                item = driven._produce()
                if item is not None or driven._is_finished:
                    break
                try:
                    piece = await next_piece()
                except Exception as error:
                    if not isinstance(error, StopAsyncIteration):
                        driven._lose_source(error)
                    driven._is_finished = True
                else:
                    driven._accept(piece)
        except GeneratorExit:
            # This coroutine is being closed, and may not await. Setting `item` skips the `_end`
            # below, and the guard closes the source instead.
            item = self._is_closed = True
            raise
        finally:
            if item is None:
                await self._end()
            self._is_running = False
        if item is None:
            raise StopAsyncIteration
        return item

    def asend(self, value: None) -> Coroutine[object, object, Any]:
        return self.__anext__()

    async def athrow(self, *error: Any) -> Any:
        await self.aclose()
        return await guard([]).athrow(*error)

    async def aclose(self) -> None:
        """Stops reading, and closes the source."""
        self._claim()
        await self._end()

    def _claim(self) -> None:
        if self._is_running:
            raise RuntimeError("the asynchronous generator is already running")
        self._is_running = True

    def _begin(self) -> Incremental | None:
        """Starts the source and the guard, once. Returns `driven`, or None after closing."""
        if self._next_piece is None and not self._is_closed:
            pieces = aiter(self._source)
            self._unclosed = closers("aclose", pieces, self._source)
            if self._failure is not None:
                raise self._failure
            self._next_piece, self._guard = pieces.__anext__, guard(self._unclosed)
            with suppress(StopIteration):
                self._guard.asend(None).send(None)
        return None if self._is_closed else self.driven

    async def _end(self) -> None:
        self._is_closed, self._next_piece, self.driven = True, None, None
        try:
            await (close_all(self._unclosed) if self._guard is None else self._guard.aclose())
        finally:
            self._is_running = False


def closers(method: str, iterator: object, iterable: object) -> list[Callable[[], Any]]:
    """Returns the closing methods of a source and of its iterator. Each may hold something open."""
    owners = [iterator] if iterator is iterable else [iterator, iterable]
    return [getattr(owner, method) for owner in owners if hasattr(owner, method)]
