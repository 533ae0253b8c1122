"""Streams a run as a response body, on any server, by choosing a wire and a driver."""

from collections.abc import AsyncGenerator, Generator, Mapping
from weakref import WeakSet

from agui_codec.errors import ConfigError
from agui_codec.server import frameworks
from agui_codec.server.body import BodyEncoder, DescribeError
from agui_codec.server.chunk_writer import Write
from agui_codec.server.drivers import (
    Producer,
    ProducerTask,
    ProducerThread,
    Source,
    iter_task_chunks,
    run_inline,
)
from agui_codec.server.frameworks import Chunks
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
    nothing unless `describe_error` gives one. Neither iterating nor `send_to` raises it,
    except to code that holds the stream's Flask request open.

    Make the stream in the view, whose context variables the producer gets. Under a sync server, a
    sync producer runs on the server's thread, so keep-alives go out only when it yields `[]`.
    `own_thread=True` gives it a thread, and keep-alives while it blocks.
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
        own_thread: bool = False,
        describe_error: DescribeError | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        keep_alive = checked_keep_alive(keep_alive)
        self.content_type = negotiate(accept if protobuf else None, wildcards=wildcards)
        self.headers = _headers(headers, self.content_type)
        body = BodyEncoder(self.content_type == SSE_MEDIA_TYPE, check, describe_error)
        self._producer = producer = Producer(source, body, keep_alive)
        self._is_taken = False
        # These are weak, so that leaving a `for` loop drops its iterator and closes the producer.
        self._iterators: WeakSet[Chunks] = WeakSet()
        self._task: ProducerTask | None = None
        self._inline: Chunks | None = None
        if producer.is_in_memory:
            self._inline = (chunk for chunk in producer.chunks() if chunk)
        elif not (producer.is_async or own_thread):
            # Flask can hold a request open only while its view is still running.
            self._inline = frameworks.stream_in_flask_request(run_inline(producer), body)

    @property
    def error(self) -> Exception | None:
        """The exception for which the stream has failed, or None."""
        return self._producer.body.error

    def __iter__(self) -> Generator[bytes, None, None]:
        chunks = self._iter_blocking()
        self._iterators.add(chunks)
        return chunks

    def __aiter__(self) -> "_AsyncBodyIterator":
        return _AsyncBodyIterator(self, iter_task_chunks(self._new_task))

    async def send_to(self, write: Write) -> None:
        """Sends the whole stream by awaiting `write` with each chunk.

        An `OSError` from `write` means that the client has left, and is not raised.
        """
        task = self._new_task(write)
        task.start()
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
            self._take()
            if not self._producer.is_async:
                self._producer.close()

    async def aclose(self) -> None:
        """Stops an async iteration, and waits until the producer is closed.

        Cancelling this call does not cut the producer's cleanup short.
        """
        if self._task is not None:
            self._task.stop()
            await self._task.join()
        elif not self._is_taken:
            self.close()
            await self._producer.aclose()

    def _take(self) -> Chunks | None:
        """Marks the stream as used, and hands over its inline driver, if it has one."""
        if self._is_taken:
            raise RuntimeError("this EventStream has already been sent or closed")
        self._is_taken, inline, self._inline = True, self._inline, None
        return inline

    def _new_task(self, write: Write) -> ProducerTask:
        self._take()
        self._task = ProducerTask(self._producer, write)
        return self._task

    def _iter_blocking(self) -> Chunks:
        yield from self._take() or ProducerThread(self._producer).iter_chunks()


class _AsyncBodyIterator:
    """Wraps an async generator to add `close`, which is all that Django calls to release a body."""

    def __init__(self, stream: EventStream, chunks: AsyncGenerator[bytes, None]) -> None:
        self._stream = stream
        self._chunks = chunks

    def __aiter__(self) -> "_AsyncBodyIterator":
        return self

    async def __anext__(self) -> bytes:
        return await anext(self._chunks)

    def close(self) -> None:
        self._stream.close()

    async def aclose(self) -> None:
        await self._chunks.aclose()
        await self._stream.aclose()
