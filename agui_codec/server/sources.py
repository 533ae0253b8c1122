"""Takes a producer's items to their end, and closes it whatever happens."""

import logging
from collections.abc import AsyncIterable, Callable, Generator, Iterable, Sequence
from typing import Any, TypeAlias, TypeGuard

from agui_codec._base.closing import closers
from agui_codec.server.body import Body

_logger = logging.getLogger("agui_codec")

Source: TypeAlias = AsyncIterable[Any] | Iterable[Any]


def cannot_wait(source: Source) -> TypeGuard[Sequence[Any]]:
    return type(source) in (list, tuple)


def chunks_of(
    source: Iterable[Any], body: Body, keeps_empty: bool = False
) -> Generator[bytes, None, None]:
    """Runs a sync producer in the caller's thread. Only after a chunk can the caller stop it."""
    items: Any = None
    try:
        try:
            items = iter(source)
            for item in items:
                if (chunk := body.write(item)) or keeps_empty:
                    yield chunk
                if body.has_failed:
                    return
            chunk = body.end()
        except Exception as error:
            chunk = body.fail(error)
        if chunk:
            yield chunk
    except GeneratorExit:
        if body.is_between_runs and not body.has_failed:
            # What follows the last yield, such as saving the thread, is still owed.
            _quietly(lambda: next(items, None))
    finally:
        close_source(source, items)


def close_source(source: object, items: object = None) -> None:
    for close in closers("close", items, source):
        _quietly(close)


async def aclose_source(source: object, items: object = None) -> None:
    for aclose in closers("aclose", items, source):
        try:
            await aclose()
        except BaseException as error:
            if failure_within(error):
                _log_failed_close()
            elif not hasattr(error, "subgroup"):
                raise


def failure_within(error: BaseException) -> Exception | None:
    """A task group wraps its failures along with the cancellation or close that ended it."""
    if isinstance(error, Exception):
        return error
    return error.subgroup(Exception) if hasattr(error, "subgroup") else None


def _quietly(close: Callable[[], object]) -> None:
    try:
        close()
    except Exception:
        _log_failed_close()


def _log_failed_close() -> None:
    _logger.exception("the producer failed while it was being closed")
