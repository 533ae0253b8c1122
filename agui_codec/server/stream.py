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
    # Compressing middleware would hold the events back, unless the response names an encoding.
    "content-encoding": "identity",
}


def checked_keep_alive(seconds: float | None) -> float | None:
    """Returns a keep-alive interval that timers accept, or raises `ConfigError`."""
    if seconds is not None and not (isinstance(seconds, int | float) and seconds > 0):
        raise ConfigError("keep_alive must be a positive number of seconds, or None")
    return seconds and min(seconds, _LONGEST_KEEP_ALIVE)


def _headers(own: Mapping[str, str] | None, content_type: str) -> dict[str, str]:
    """Returns the response's headers. The caller's replace the defaults, but for the wire's."""
    headers = DEFAULT_HEADERS | {name.lower(): value for name, value in (own or {}).items()}
    headers["vary"] = f"{headers['vary']}, Accept" if "vary" in headers else "Accept"
    return headers | {"content-type": content_type}


class EventStream:
    """The response body that streams a run to its client, on any server.

    Make the stream in the view, and send it once: iterate it with `for` or `async for`, or await
    `send_to`. If you leave a loop early, call `close` or `aclose`, as WSGI servers do for you.
    Under Django's ASGI handler, give the response `aiter(stream)`.

    The *producer* is the `source` of the events. It has a copy of the view's context variables, is
    paused while the client reads slowly, and is always closed. It runs where its framework would
    run the generator of a plain streaming response:

    - Under a sync server, a sync producer runs on the server's thread, and an async one on a loop
      and a thread of its own.
    - Under an async server, an async producer runs in a task of its own. A sync one has a thread of
      its own for the whole run, or under Django the request's thread.

    A run's own thread gets at most 64 KiB and one item ahead of the writes, and borrows nothing
    from the request. So open and release anything that is bound to a thread inside the producer.

    If the producer raises, the exception is logged on the `agui_codec` logger and kept in `error`.
    The client gets one RUN_ERROR and a whole body. Its `code` is `upstream_<status>` for an
    `HttpStatusError`, `upstream_unreachable` for any other `TransportError`, and `truncated` for a
    `TruncatedRunError` or a producer that ends in the middle of a run. Flask's teardown functions
    get the exception. Sending the stream does not raise it, except to code that itself holds the
    stream's Flask request open, such as another `stream_with_context`.

    A client that leaves is no failure. A sync producer is then closed at its next `yield`. An async
    one is cancelled once if it is awaiting something, and its `finally` may await. After
    RUN_FINISHED or RUN_ERROR, a producer may go on to its end or its next `yield`, for example to
    save the thread. An async one is cancelled if that takes 60 seconds after the client has left.

    On trio, a `finally` that was reached by cancellation must shield itself. An async producer may
    hold a timeout or a task group across a `yield`. If that cancels it during a write, the run
    fails with that cause.

    On Django, a producer sees the view's language, time zone and URLs. Under WSGI, a run with a
    thread of its own holds two database connections if the view has queried, unless the view calls
    `connection.close()`.

    Args:
        source: An iterable, sync or async. Each item is an event, an official model or a list of
            them, and is sent at once as one write.
        accept: The request's `Accept` header. The wire is protobuf if it names that type, and
            otherwise SSE.
        check: Whether each event goes through a consumer's pipeline first. An event that a client
            would reject then fails the run instead of being sent. On SSE, valid events go out as
            given, except that an unknown text `role`, resume `status` or encrypted value's
            `subtype` is stripped. On protobuf, the client gets the pipeline's output, with chunks
            expanded and unknown material stripped. Repairs, misspelt names and frames over 8 MiB
            are logged as warnings. `False` sends any event that the wire can carry.
        protobuf: `False` always answers with SSE.
        wildcards: `True` also sends protobuf for `application/*`, and for the `*/*` that curl and
            `fetch` send.
        keep_alive: The seconds of silence after which a keep-alive is sent, or None for none. A
            sync producer on a sync server's thread lets one out only by yielding `[]`.
        own_thread: `True` gives a sync producer a thread of its own under a sync server, so that
            keep-alives go out while it blocks. It changes nothing elsewhere.
        describe_error: Turns an exception into the RUN_ERROR's message, or into `(message, code)`.
            By default the message is "The agent failed.", since an exception may hold a secret.
        headers: Headers to add to the `headers` attribute.

    Raises:
        ConfigError: `keep_alive` is neither a positive number nor None.
    """

    content_type: str
    """The media type of the wire that was chosen."""
    headers: dict[str, str]
    """The headers to send, by their names in lower case.

    They are `content-type`, `vary`, `cache-control`, `x-accel-buffering` for nginx, and
    `content-encoding: identity`, which keeps gzip middleware from holding events back. The caller's
    `headers` are added, and may replace the last three.
    """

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
        """The producer's exception, or the error for an invalid or unfinished run, or else None."""
        return self._producer.body.error

    def __iter__(self) -> Generator[bytes, None, None]:
        chunks = self._iter_blocking()
        self._iterators.add(chunks)
        return chunks

    def __aiter__(self) -> "_AsyncBodyIterator":
        return _AsyncBodyIterator(self, iter_task_chunks(self._new_task))

    async def send_to(self, write: Write) -> None:
        """Sends the whole stream, and closes the producer. This is much faster than `async for`.

        It does not raise the producer's exception, which is left in `error`.

        Args:
            write: Is awaited with each chunk. It must raise `OSError` once the client has left, as
                aiohttp's `response.write` does. ASGI's `send` need not, so under ASGI use
                `EventStreamResponse`.

        Raises:
            RuntimeError: The stream has already been sent or closed.
            Exception: Whatever `write` raised, other than an `OSError`.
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
        """Stops the stream, and closes the producer. Calling it again does nothing.

        After a sync iteration, it waits until the producer is closed. After an async one, it can be
        called from any thread and does not wait.
        """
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
