"""Closes the source that an async iterator reads from.

This module is not compiled. To a module with an async generator, Cython adds a C function that
nothing calls, and C compilers warn about it.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable


async def guard(unclosed: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    """Closes the source of an iterator that is dropped, since an event loop closes generators."""
    try:
        yield
    finally:
        await close_all(unclosed)


async def close_all(unclosed: list[Callable[[], Awaitable[object]]]) -> None:
    """Calls and awaits each closing method, and takes it off the list so that it runs only once."""
    while unclosed:
        await unclosed.pop(0)()
