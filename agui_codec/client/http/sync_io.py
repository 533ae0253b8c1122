"""Runs a request on a blocking HTTP client, so that a deadline or another thread can end it.

Nothing interrupts a name lookup or a wait for a pool, so a helper thread waits for the response.
The caller's thread then reads the body, and ending the run early shuts the socket down.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any, Literal, TypeVar

from agui_codec.client.http.exchange import Exchange, SyncResponse
from agui_codec.client.transport import AsSent
from agui_codec.pipeline.adapters import DecoderOptions, decode_events

T = TypeVar("T")
Post = Callable[[Exchange, "SocketGuard"], AbstractContextManager[SyncResponse]]
_Reply = tuple[Literal["returned", "raised", "give up", "recheck time"], Any]


class HttpRun:
    """A context manager that starts a run on entry, and gives its events as they were sent."""

    def __init__(
        self, post: Post, new_exchange: Callable[[], Exchange], options: DecoderOptions
    ) -> None:
        self._switch = _AbortSwitch()
        self._run = _run(post, new_exchange, options, self._switch)

    def __enter__(self) -> Iterator[AsSent]:
        return self._run.__enter__()

    def __exit__(self, *_: object) -> None:
        self._run.__exit__(None, None, None)

    def abort(self) -> None:
        """Ends the run. Any thread may call this, at any time and more than once.

        Entering then raises `TransportError`, and iterating raises `TruncatedRunError`.
        """
        self._switch.press()


class _AbortSwitch:
    """Passes an abort on to the request, even one that is made later.

    It is not part of `HttpRun`, since that cycle would keep a dropped run's connection open.
    """

    def __init__(self) -> None:
        self._is_pressed = False
        self._request: _BlockingRequest | None = None

    def press(self) -> None:
        self._is_pressed = True
        if self._request is not None:
            self._request.abort()

    def connect(self, request: _BlockingRequest) -> None:
        self._request = request
        if self._is_pressed:
            request.abort()


@contextmanager
def _run(
    post: Post, new_exchange: Callable[[], Exchange], options: DecoderOptions, switch: _AbortSwitch
) -> Iterator[Iterator[AsSent]]:
    with closing(_BlockingRequest(new_exchange())) as request:
        switch.connect(request)
        response = request.start(post)
        content_type = response.headers.get("content-type")
        with closing(decode_events(request.body(response), content_type, **options)) as events:
            yield events


class _BlockingRequest:
    """Sends one request on the helper thread, and reads its body.

    The caller's thread reads the body itself if the guard has the socket, and so can wake it.
    """

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._helper = _HelperThread()
        self._guard = SocketGuard(exchange, self._helper)
        self._cleanup = ExitStack()
        self._timer: threading.Timer | None = None
        self._is_closed = False

    def abort(self) -> None:
        self._exchange.is_aborted = True
        self._guard.disconnect()

    def start(self, post: Post) -> SyncResponse:
        exchange = self._exchange
        with exchange.starting():
            response = self._wait_for(
                partial(self._cleanup.enter_context, post(exchange, self._guard))
            )
        if not exchange.accepts(response):
            with suppress(Exception):
                chunks = iter(partial(self._next_chunk, response), None)
                all(map(exchange.add_to_excerpt, _inflated(response, chunks)))
            raise exchange.refusal(response)
        if (seconds := exchange.deadline.remaining()) is not None:
            self._timer = threading.Timer(seconds, self._guard.disconnect)
            self._timer.daemon = True
            self._timer.start()
        return response

    def body(self, response: SyncResponse) -> Generator[bytes, None, None]:
        guard = self._guard
        with closing(self), self._exchange.reading():
            if guard.has_socket:
                # The library's own read timeout is the idle timeout here.
                self._helper.dismiss()
                chunks = response.chunks
            else:
                chunks = iter(partial(self._next_chunk_in_idle_time, response), None)
            for piece in _inflated(response, chunks):
                yield piece
                if guard.is_disconnected:
                    break
            # Where a body ends with its connection, our own shutdown looks like that end.
            if guard.is_disconnected:
                raise DisconnectedError

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            if self._timer is not None:
                self._timer.cancel()
            self._helper.finish(self._cleanup.close)

    def _next_chunk_in_idle_time(self, response: SyncResponse) -> bytes | None:
        self._exchange.restart_idle_timer()
        return self._next_chunk(response)

    def _next_chunk(self, response: SyncResponse) -> bytes | None:
        return self._wait_for(lambda: next(response.chunks, None))

    def _wait_for(self, job: Callable[[], T]) -> T:
        if self._guard.is_disconnected:
            raise DisconnectedError
        try:
            return self._helper.call(job, self._exchange.time_left)
        except BaseException:
            self._guard.disconnect()
            raise


def _inflated(response: SyncResponse, chunks: Iterable[bytes]) -> Iterable[bytes]:
    inflater = response.inflater()
    return chunks if inflater is None else chain.from_iterable(map(inflater.pieces, chunks))


class DisconnectedError(Exception):
    """The run was ended early. This is no `OSError`, since a library would retry after one."""


class SocketGuard:
    """Lets another thread disconnect a run.

    An adapter tells the guard which socket belongs to this run alone, and when it is about to send.
    """

    def __init__(self, exchange: Exchange, helper: _HelperThread) -> None:
        self.is_disconnected = False
        self._exchange = exchange
        self._helper = helper
        # The lock is reentrant, since a signal handler may disconnect.
        self._lock = threading.RLock()
        self._socket: socket.socket | None = None

    @property
    def has_socket(self) -> bool:
        return self._socket is not None

    def hold(self, candidate: object) -> None:
        with self._lock:
            self._socket = candidate if isinstance(candidate, socket.socket) else None
            if self.is_disconnected:
                self._shut_down()

    def hold_copy(self) -> socket.socket | None:
        """Holds a copy while a TLS handshake takes the socket over. The caller closes the copy."""
        copy = self._socket.dup() if type(self._socket) is socket.socket else None
        self.hold(copy or self._socket)
        return copy

    def release(self) -> None:
        """Forgets the socket. Call this before it is closed, shared or returned to a pool."""
        self.hold(None)

    def about_to_send(self) -> None:
        """Raises after a disconnect, so that a run reported as unsent is never sent later."""
        with self._lock:
            if self.is_disconnected:
                raise DisconnectedError
            self._exchange.mark_sent()
        self._helper.recheck_time()

    def disconnect(self) -> None:
        """Ends every wait of the run, now and later."""
        with self._lock:
            self.is_disconnected = True
            self._shut_down()
        self._helper.give_up()

    def _shut_down(self) -> None:
        if self._socket is not None:
            with suppress(OSError):
                # SSLSocket's own method would drop TLS state that the reader is using.
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


class _HelperThread:
    """Makes blocking calls on a thread of its own, so that their caller can stop waiting."""

    def __init__(self) -> None:
        self._context = copy_context()
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._replies: SimpleQueue[_Reply] = SimpleQueue()
        self._has_thread = False
        self._is_busy = False

    def call(self, job: Callable[[], T], time_left: Callable[[], float | None]) -> T:
        """Returns the job's result. After a `TimeoutError`, only `finish` may be called."""
        if not self._has_thread:
            self._jobs = SimpleQueue()
            threading.Thread(
                target=self._serve, args=(self._jobs,), name="agui_codec HTTP", daemon=True
            ).start()
            self._has_thread = True
        self._is_busy = True
        self._jobs.put(job)
        kind, value = self._next_reply(time_left)
        if kind == "give up":
            raise TimeoutError
        self._is_busy = False
        if kind == "raised":
            raise value
        result: T = value
        return result

    def give_up(self) -> None:
        """Ends the wait of the current call, or else of the next. Any thread may call this."""
        self._replies.put(("give up", None))

    def recheck_time(self) -> None:
        """Makes the current call ask `time_left` again, since its deadline has moved."""
        self._replies.put(("recheck time", None))

    def dismiss(self) -> None:
        """Ends the thread once its jobs are done."""
        self._has_thread = False
        self._jobs.put(None)

    def finish(self, cleanup: Callable[[], object]) -> None:
        """Cleans up now or, if an abandoned job is still running, as soon as that job returns."""
        was_busy = self._is_busy
        if was_busy:
            self._jobs.put(cleanup)
        self.dismiss()
        if not was_busy:
            self._context.run(cleanup)

    def _next_reply(self, time_left: Callable[[], float | None]) -> _Reply:
        while True:
            try:
                reply = self._replies.get(timeout=time_left())
            except Empty:
                if time_left() == 0:
                    return "give up", None
            else:
                if reply[0] != "recheck time":
                    return reply

    def _serve(self, jobs: SimpleQueue[Callable[[], object] | None]) -> None:
        for job in iter(jobs.get, None):
            try:
                self._replies.put(("returned", self._context.run(job)))
            except BaseException as error:
                self._replies.put(("raised", error))
