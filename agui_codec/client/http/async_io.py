"""Runs a request on an async HTTP client, within its timeouts, under asyncio or trio.

Among a thousand streams, every Python frame between the socket and the caller is a cache miss. So
`AsyncRequest.read` is the library's own method wherever that will do, and errors are translated
only once they have happened. A layer is put around it just for a run that needs one: to cancel a
read that closing the response would not end, to note the start of a silence, or to decompress. The
first reads also look for an SSE field, and `read` is replaced once they have found one.

One timer serves all the timeouts of a run. A read only moves the deadline, and the timer looks at
that when it fires, and either stops the run or is set again.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, suppress
from functools import partial
from math import inf
from time import monotonic

from agui_codec.client.cancellation import (
    Wait,
    call_later,
    is_on_asyncio,
    running_asyncio_loop,
    wait_of_this_task,
)
from agui_codec.client.http.endpoint import Redactor
from agui_codec.client.http.exchange import AsyncResponse, Exchange, Inflater
from agui_codec.client.transport import AsSent
from agui_codec.errors import DecodeError
from agui_codec.pipeline.adapters import DecoderOptions, adecode_events

# An adapter sends the request, and puts what has to be closed on the stack.
AsyncPost = Callable[[Exchange, AsyncExitStack], Awaitable[AsyncResponse]]
Read = Callable[[], Awaitable[bytes]]

# After a busy spell of the loop, this lets a reader take the bytes that came in the meantime.
_SECOND_LOOK = 0.001
# On asyncio, the timer fires at least this often, to find a connection that was lost in silence.
_LONGEST_SLEEP = 30.0


class AsyncHttpRun:
    """An async context manager that starts a run on entry, and gives its events as sent."""

    def __init__(self, request: AsyncRequest, options: DecoderOptions) -> None:
        self._request, self._options = request, options

    async def __aenter__(self) -> AsyncIterator[AsSent]:
        request = self._request
        await request.send()
        self._events = adecode_events(_chunks_of(request), request.content_type, **self._options)
        return self._events

    async def __aexit__(self, _: object, error: object, __: object) -> None:
        self._request.hide_credentials(error)
        try:
            await self._events.aclose()
        finally:
            await self._request.aclose()

    def abort(self) -> None:
        """Ends the run. Any task of its event loop may call this, at any time and more than once.

        Entering then raises `TransportError`, and iterating raises `TruncatedRunError`.
        """
        self._request.abort()

    def _redactor(self) -> Redactor:
        """Returns what a session needs to keep the run's credentials out of its own messages."""
        return self._request._exchange.redactor()


async def _chunks_of(request: AsyncRequest) -> AsyncGenerator[bytes, None]:
    try:
        while chunk := await _read_or_recover(request.read, request.recover):
            yield chunk
    finally:
        await request.aclose()


async def _read_or_recover(read: Read, recover: Callable[[Exception], bytes]) -> bytes:
    try:
        return await read()
    except Exception as error:
        return recover(error)


class AsyncRequest:
    """One run's request, whose body is read as decompressed bytes.

    It is used like this:

        await request.send()
        try:
            while True:
                try:
                    chunk = await request.read()  # It is empty at the end.
                except Exception as error:
                    chunk = request.recover(error)
                ...
        finally:
            await request.aclose()
    """

    content_type: str | None
    read: Read

    def __init__(self, post: AsyncPost, exchange: Exchange) -> None:
        self._post, self._exchange = post, exchange
        self._cleanup = AsyncExitStack()
        self._response: AsyncResponse | None = None
        self._wait = Wait()
        self._cancel_timer: Callable[[], object] | None = None
        self._pieces: Iterator[bytes] = iter(())

    @property
    def has_timed_out(self) -> bool:
        """Whether the error that `send` or `recover` raised came from one of the timeouts."""
        return self._exchange.has_timed_out

    async def send(self) -> None:
        """Returns once a stream of events has begun. If this raises, the request is closed.

        A refusal raises `HttpStatusError`, and a response that is no stream `DecodeError`. A
        timeout raises `TruncatedRunError` if the request was sent. The rest is `TransportError`.
        """
        try:
            await self._send()
        except BaseException:
            await self.aclose()
            raise

    def recover(self, error: Exception) -> bytes:
        """Takes an error of `read`. Returns what arrived before it, or else raises our own."""
        response, exchange = self._response, self._exchange
        if response is None or exchange.is_stopped or not (chunk := response.leftover()):
            exchange.fail_reading(error)
        return chunk

    def check_has_body(self) -> None:
        """Raises `DecodeError` if the headers of an accepted response say that it is empty."""
        response = self._response
        if response and (response.status == 204 or response.headers.get("content-length") == "0"):
            raise DecodeError(f"the response, with status {response.status}, has no body")

    def hide_credentials(self, error: object) -> None:
        """Takes the request's credentials out of an error that quotes the body."""
        self._exchange.hide_credentials(error)

    def abort(self) -> None:
        """Makes `send` or `read` raise, now or when it is called. Any task may call this."""
        self._exchange.is_aborted = True
        self._stop()

    async def aclose(self) -> None:
        """Closes the connection, or returns it to its pool if the body has ended."""
        if self._cancel_timer is not None:
            self._cancel_timer()
        # These refer back to the request, which would then wait for the cycle collector.
        self._cancel_timer = self._response = self._exchange.on_new_deadline = None
        self.read = _nothing
        await self._cleanup.aclose()

    async def _send(self) -> None:
        exchange = self._exchange
        self._wait = wait_of_this_task()
        self._loop = running_asyncio_loop() if is_on_asyncio() else None
        exchange.begin(on_new_deadline=self._set_timer)
        self._set_timer()
        try:
            exchange.check_not_stopped()
            with self._wait:
                self._response = response = await self._post(exchange, self._cleanup)
            exchange.check_not_stopped()
        except Exception as error:
            exchange.fail_starting(error)
        if not exchange.accepts(response):
            with suppress(Exception):
                read = self._reader_of(response, None)
                while piece := await _read_or_recover(read, self.recover):
                    if not exchange.add_to_excerpt(piece):
                        break
            raise exchange.refusal(response)
        self.content_type = response.content_type
        self.read = self._reader_of(response, exchange.timeouts.idle_timeout)
        if exchange.may_be_text:
            self.read = partial(self._read_start, self.read)

    async def _read_start(self, read: Read) -> bytes:
        """Reads while the body may still be an error text, and then makes `read` the reader."""
        exchange = self._exchange
        if not (chunk := await read()):
            exchange.end_body()
        elif exchange.may_be_text:
            exchange.look_for_sse(chunk)
            if not exchange.may_be_text and self._response is not None:
                self.read = read
        return chunk

    def _reader_of(self, response: AsyncResponse, idle_timeout: float | None) -> Read:
        read = response.read
        if response.cut is None:
            read = partial(self._read_until_stopped, read)
        if idle_timeout is not None:
            read = partial(_read_within, self._exchange, idle_timeout, read)
        if (inflater := response.inflater()) is not None:
            read = partial(self._read_inflated, inflater, read)
        return read

    async def _read_until_stopped(self, read: Read) -> bytes:
        self._check_time()
        with self._wait:
            return await read()

    async def _read_inflated(self, inflater: Inflater, read: Read) -> bytes:
        while True:
            for piece in self._pieces:
                self._check_time()
                if piece:
                    return piece
            if not (chunk := await _read_or_recover(read, self.recover)):
                return b""
            self._pieces = inflater.pieces(chunk)

    def _check_time(self) -> None:
        """Raises if a deadline has passed. The timer cannot fire while reads never have to wait."""
        self._exchange.stop_if_late()
        self._exchange.check_not_stopped()

    def _set_timer(self, has_looked: bool = False) -> None:
        """Sets the timer for the next deadline, or stops the run if that has passed.

        A deadline that has passed gets one more short wait first, after which `has_looked` is true.
        """
        exchange = self._exchange
        if self._cancel_timer is not None:
            self._cancel_timer()
        seconds = exchange.time_left()
        if seconds == 0 and has_looked:
            self._stop()
            return
        if self._response is not None and self._response.cut_if_lost is not None:
            self._response.cut_if_lost()
        # A read moves the idle deadline without setting the timer, so the timer fires at least once
        # in every `idle_timeout`.
        limits = seconds, exchange.timeouts.idle_timeout, _LONGEST_SLEEP if self._loop else None
        delay = _SECOND_LOOK if seconds == 0 else min(filter(None, limits), default=None)
        if delay is not None:
            look = partial(self._set_timer, seconds == 0)
            self._cancel_timer = call_later(self._loop, delay, look)

    def _stop(self) -> None:
        self._exchange.is_stopped = True
        self._wait.interrupt()
        if self._response is not None and self._response.cut is not None:
            self._response.cut()


async def _read_within(exchange: Exchange, seconds: float, read: Read) -> bytes:
    exchange.wait_ends = monotonic() + seconds
    try:
        return await read()
    finally:
        exchange.wait_ends = inf


async def _nothing() -> bytes:
    return b""
