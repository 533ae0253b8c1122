"""Streams a run as a response body, on any server, by choosing a wire and a driver."""

from collections.abc import AsyncGenerator, AsyncIterable, Generator, Mapping
from contextvars import Context, copy_context
from functools import partial
from typing import TYPE_CHECKING
from weakref import WeakSet

from agui_codec.errors import ConfigError
from agui_codec.server.body import BodyEncoder, DescribeError
from agui_codec.server.drivers import (
    ProducerTask,
    ProducerThread,
    PulledProducerTask,
    Source,
    Write,
    aclose_source,
    close_source,
    is_in_memory,
    iter_task_chunks,
    run_inline,
)
from agui_codec.server.request_scope import RequestScope, flask_app_context
from agui_codec.wire.media import SSE_MEDIA_TYPE, negotiate

_LONGEST_KEEP_ALIVE = 24 * 3600
DEFAULT_HEADERS = {
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
    # Compressing middleware would hold the events back, but leaves alone what names an encoding.
    "content-encoding": "identity",
}


def checked_keep_alive(seconds: float | None) -> float | None:
    """Returns a keep-alive interval that timers accept, or raises `ConfigError`."""
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise ConfigError("keep_alive must be a positive number of seconds, or None")
    return seconds and min(seconds, _LONGEST_KEEP_ALIVE)


def _headers(own: Mapping[str, str] | None, content_type: str) -> dict[str, str]:
    headers = DEFAULT_HEADERS | {name.lower(): value for name, value in (own or {}).items()}
    headers["vary"] = f"{headers['vary']}, Accept" if "vary" in headers else "Accept"
    return headers | {"content-type": content_type}


class EventStream:
    """The response body that streams a run to its client. Iterate over it once, sync or async.

    `source`, sync or async, gives events, official models, or lists of them. Each item is one
    write. The wire is protobuf if `accept` names it, and SSE otherwise. An exception, or with
    `check` an invalid run, is logged and ends the stream with a RUN_ERROR, whose message reveals
    nothing unless `describe_error` gives one.
    """

    content_type: str
    """The media type of the wire that was chosen."""
    headers: dict[str, str]
    """The response's headers, by their names in lower case."""

    def __init__(
        self,
        source: Source,
        accept: str | None = None,
        *,
        check: bool = True,
        protobuf: bool = True,
        wildcards: bool = False,
        keep_alive: float | None = 15.0,
        describe_error: DescribeError | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        keep_alive = checked_keep_alive(keep_alive)
        self.content_type = negotiate(accept if protobuf else None, wildcards=wildcards)
        self.headers = _headers(headers, self.content_type)
        is_sse = self.content_type == SSE_MEDIA_TYPE
        self._source = source
        self._body = BodyEncoder(is_sse, check, describe_error)
        self._keep_alive = None if is_in_memory(source) else keep_alive
        self._context = copy_context()
        self._is_taken = False
        # These are weak, so that leaving a `for` loop drops its iterator and closes the producer.
        self._iterators: WeakSet[Generator[bytes, None, None]] = WeakSet()
        self._task: ProducerTask | None = None

    def __iter__(self) -> Generator[bytes, None, None]:
        chunks = self._iter_blocking()
        self._iterators.add(chunks)
        return chunks

    def __aiter__(self) -> "_AsyncBodyIterator":
        return _AsyncBodyIterator(self, iter_task_chunks(self._start_pulled_task))

    async def send_to(self, write: Write) -> None:
        """Sends the whole stream by awaiting `write` with each chunk.

        An `OSError` from `write` means that the client has left, and is not raised.
        """
        source = self._take_source()
        self._task = task = ProducerTask(source, self._body, self._keep_alive, self._context, write)
        try:
            await task.join()
        finally:
            await self.aclose()
        if task.write_error is not None:
            raise task.write_error

    def close(self) -> None:
        """Stops the stream. After a sync iteration, it also waits until the producer is closed."""
        if self._task is not None:
            self._task.stop_from_thread()
        for chunks in list(self._iterators):
            chunks.close()
        if not self._is_taken:
            self._is_taken = True
            if not isinstance(self._source, AsyncIterable):
                close_source(self._source)

    async def aclose(self) -> None:
        """Stops an async iteration, and waits until the producer is closed.

        Cancelling this call does not cut the producer's cleanup short.
        """
        if self._task is not None:
            self._task.stop()
            await self._task.join()
        elif not self._is_taken:
            self.close()
            await aclose_source(self._source)

    def _take_source(self) -> Source:
        if self._is_taken:
            raise RuntimeError("this EventStream has already been sent or closed")
        self._is_taken = True
        return self._source

    def _start_pulled_task(self) -> PulledProducerTask:
        source = self._take_source()
        self._task = task = PulledProducerTask(source, self._body, self._keep_alive, self._context)
        return task

    def _iter_blocking(self) -> Generator[bytes, None, None]:
        source = self._take_source()
        if is_in_memory(source):
            yield from run_inline(source, self._body)
        elif self._keep_alive is None and not isinstance(source, AsyncIterable):
            yield from _in_context(self._context, _in_app_context(run_inline(source, self._body)))
        else:
            # Only from another thread can a keep-alive be sent while the producer blocks.
            scope = RequestScope()
            thread = ProducerThread(source, self._body, self._context, scope)
            scope.lend()
            try:
                thread.start()
                yield from thread.iter_chunks(self._keep_alive)
            finally:
                scope.recall()


class _AsyncBodyIterator:
    """Wraps an async generator to add `close`, which is all that Django calls to release a body."""

    # With `__anext__` in a slot, `async for` calls the generator's own method directly.
    __slots__ = ("__anext__", "_chunks", "_stream")

    def __init__(self, stream: EventStream, chunks: AsyncGenerator[bytes, None]) -> None:
        self.__anext__ = chunks.__anext__  # type: ignore[method-assign]
        self._stream = stream
        self._chunks = chunks

    def __aiter__(self) -> "_AsyncBodyIterator":
        return self

    if TYPE_CHECKING:
        # pyright takes only a method for an async iterator's step.
        async def __anext__(self) -> bytes: ...

    def close(self) -> None:
        self._stream.close()

    async def aclose(self) -> None:
        await self._chunks.aclose()
        await self._stream.aclose()


def _in_app_context(chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    with flask_app_context():
        yield from chunks


def _in_context(
    context: Context, chunks: Generator[bytes, None, None]
) -> Generator[bytes, None, None]:
    try:
        yield from iter(partial(context.run, next, chunks, None), None)
    finally:
        context.run(chunks.close)
