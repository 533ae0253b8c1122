"""The loop of `AsyncPump`. Not compiled: CPython's own async generators are the faster."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable
from typing import Any

from agui_codec._base.closing import closers
from agui_codec.framing.incremental import Incremental


async def drive(
    source: AsyncIterable[Any], driven: Incremental, unclosed: list[Callable[[], Any]]
) -> AsyncGenerator[Any, None]:
    push, take = driven.push, driven.take
    try:
        pieces = aiter(source)
        unclosed[:] = closers("aclose", pieces, source)
        take()  # Raises, before anything is read, if `driven` could not be made.
        async for piece in pieces:
            push(piece)
            while (item := take()) is not None:
                yield item
        for item in driven.finish():
            yield item
    finally:
        await close_all(unclosed)


async def close_all(unclosed: list[Callable[[], Any]]) -> None:
    while unclosed:
        await unclosed.pop(0)()
