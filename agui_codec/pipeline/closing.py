"""Closes the source that an async iterator reads from.

This module is not compiled. To a module with an async generator, Cython adds a C function that
nothing calls, and C compilers warn about it.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable


async def guard(unclosed: list[Callable[[], Awaitable[object]]]) -> AsyncGenerator[None, None]:
    """Runs the closing methods when it is closed itself.

    An event loop closes an async generator that is dropped, but no other kind of iterator. So an
    iterator holds a started guard, and its source is closed even after a `break`.
    """
    try:
        yield
    finally:
        await close_all(unclosed)


async def close_all(unclosed: list[Callable[[], Awaitable[object]]]) -> None:
    """Calls and awaits each closing method, and takes it off the list so that it runs only once."""
    while unclosed:
        await unclosed.pop(0)()
