"""A response body, for any server."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, Coroutine, Generator, Mapping
from contextvars import Context, copy_context
from functools import partial
from typing import Any
from weakref import WeakSet

from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.codec.negotiation import negotiate
from agui_codec.errors import ConfigError
from agui_codec.server.body import Body
from agui_codec.server.delivery import Delivery, Write, pulled
from agui_codec.server.failure import DescribeError
from agui_codec.server.sources import Source, aclose_source, cannot_wait, chunks_of, close_source
from agui_codec.server.worker import Worker

_LONGEST_KEEP_ALIVE = 24 * 3600
DEFAULT_HEADERS = {
    "cache-control": "no-cache",
    "x-accel-buffering": "no",
    # Compressing middleware would hold the events back, but leaves alone what names an encoding.
    "content-encoding": "identity",
}


def checked_keep_alive(seconds: float | None) -> float | None:
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise ConfigError("keep_alive must be a positive number of seconds, or None")
    return seconds and min(seconds, _LONGEST_KEEP_ALIVE)


def _headers(own: Mapping[str, str] | None, content_type: str) -> dict[str, str]:
    headers = DEFAULT_HEADERS | {name.lower(): value for name, value in (own or {}).items()}
    headers["vary"] = f"{headers['vary']}, Accept" if "vary" in headers else "Accept"
    return headers | {"content-type": content_type}


class EventStream:
    """The bytes that answer a run's request, to be iterated once, sync or async.

    `source`, sync or async, gives events, official models, or lists of them. Each item is one
    write, on the wire that `accept` selects. An exception, or with `check` an invalid run, is
    logged and ends the stream with a RUN_ERROR, whose message reveals nothing unless
    `describe_error` gives one.
    """

    content_type: str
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
        self._body = Body(is_sse, check, describe_error)
        self._keep_alive = keep_alive if is_sse and not cannot_wait(source) else None
        self._context = copy_context()
        self._is_taken = False
        # Weak, so that a loop that is left drops its iterator, which closes the producer.
        self._iterations: WeakSet[Generator[bytes, None, None]] = WeakSet()
        self._delivery: Delivery | None = None

    def __iter__(self) -> Generator[bytes, None, None]:
        chunks = self._blocking()
        self._iterations.add(chunks)
        return chunks

    def __aiter__(self) -> "_AsyncChunks":
        return _AsyncChunks(self, pulled(self._deliver))

    async def send_to(self, write: Write) -> None:
        """Awaits `write` with each chunk. An `OSError` from it means that the client has left."""
        delivery = self._deliver(write)
        try:
            await delivery.finished()
        finally:
            await self.aclose()
        if delivery.write_error is not None:
            raise delivery.write_error

    def close(self) -> None:
        """Stops the stream, and after a sync iteration waits until the producer is closed."""
        if self._delivery is not None:
            self._delivery.loop.call_from_thread(self._delivery.stop)
        for chunks in list(self._iterations):
            chunks.close()
        if not self._is_taken:
            self._is_taken = True
            if not isinstance(self._source, AsyncIterable):
                close_source(self._source)

    async def aclose(self) -> None:
        """As `close`, for an async iteration. Cancelling it does not cut the cleanup short."""
        if self._delivery is not None:
            self._delivery.stop()
            await self._delivery.finished()
        elif not self._is_taken:
            self.close()
            await aclose_source(self._source)

    def _take(self) -> Source:
        if self._is_taken:
            raise RuntimeError("this EventStream has already been sent or closed")
        self._is_taken = True
        return self._source

    def _deliver(self, write: Write) -> Delivery:
        source = self._take()
        self._delivery = Delivery(source, self._body, self._keep_alive, self._context, write)
        return self._delivery

    def _blocking(self) -> Generator[bytes, None, None]:
        source = self._take()
        if cannot_wait(source):
            yield from chunks_of(source, self._body)
        elif self._keep_alive is None and not isinstance(source, AsyncIterable):
            yield from _within(self._context, chunks_of(source, self._body))
        else:
            # Only from another thread can a keep-alive be sent while the producer blocks.
            worker = Worker(self._body, self._context)
            is_async = isinstance(source, AsyncIterable)
            worker.start(
                partial(self._in_own_loop, worker) if is_async else worker.run_sync_source, source
            )
            yield from worker.taken(self._keep_alive)

    def _in_own_loop(self, worker: Worker, source: Source) -> None:
        async def write(chunk: bytes) -> None:
            if worker.put(chunk):
                await asyncio.to_thread(worker.wait_for_room)

        async def deliver() -> None:
            delivery = Delivery(source, self._body, None, self._context, write)
            worker.interrupt = partial(delivery.loop.call_from_thread, delivery.stop)
            if worker.is_stopped:
                delivery.stop()
            await delivery.finished()

        asyncio.run(deliver())


class _AsyncChunks:
    """An async generator would have no `close`, the only way in which Django lets go of a body."""

    def __init__(self, stream: EventStream, chunks: AsyncGenerator[bytes, None]) -> None:
        self._stream = stream
        self._chunks = chunks

    def __aiter__(self) -> "_AsyncChunks":
        return self

    def __anext__(self) -> Coroutine[Any, Any, bytes]:
        return self._chunks.__anext__()

    def close(self) -> None:
        self._stream.close()

    async def aclose(self) -> None:
        await self._chunks.aclose()
        await self._stream.aclose()


def _within(context: Context, chunks: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    try:
        yield from iter(partial(context.run, next, chunks, None), None)
    finally:
        context.run(chunks.close)
