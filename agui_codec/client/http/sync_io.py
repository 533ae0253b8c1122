"""Runs a request on a blocking HTTP client, so that a deadline or another thread can end it.

Nothing interrupts a name lookup or a wait for a pool, so a helper thread waits for the response,
and the caller's thread only waits for that thread. The caller's thread then reads the body itself,
and ending the run early shuts the socket down, which wakes it. A mock has no socket, so the helper
thread reads its body too.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from contextvars import copy_context
from functools import partial
from itertools import chain
from queue import Empty, SimpleQueue
from typing import Any

from agui_codec.client.http.endpoint import Redactor
from agui_codec.client.http.exchange import Exchange, SyncResponse
from agui_codec.client.transport import AsSent
from agui_codec.pipeline.adapters import DecoderOptions, decode_events

# An adapter sends the request, and puts what has to be closed on the stack.
Post = Callable[[Exchange, "Disconnector", ExitStack], SyncResponse]


class HttpRun:
    """A context manager that starts a run on entry, and gives its events as they were sent."""

    def __init__(self, request: BlockingRequest, options: DecoderOptions) -> None:
        self._request, self._options = request, options

    def __enter__(self) -> Iterator[AsSent]:
        response = self._request.send()
        self._events = decode_events(self._request.chunks(), response.content_type, **self._options)
        return self._events

    def __exit__(self, _: object, error: object, __: object) -> None:
        self._request._exchange.hide_credentials(error)
        with closing(self._request):
            self._events.close()

    def abort(self) -> None:
        """Ends the run. Any thread may call this, at any time and more than once.

        Entering then raises `TransportError`, and iterating raises `TruncatedRunError`.
        """
        self._request.abort()

    def _redactor(self) -> Redactor:
        """Returns what a session needs to keep the run's credentials out of its own messages."""
        return self._request._exchange.redactor()


class BlockingRequest:
    """One run's request. Call `send`, iterate `chunks`, and then `close` it."""

    def __init__(self, post: Post, exchange: Exchange) -> None:
        # This is set once the headers have arrived, even if they are refused.
        self.response: SyncResponse | None = None
        self._post, self._exchange = post, exchange
        self._disconnector = Disconnector()
        self._cleanup = ExitStack()
        self._timer: threading.Timer | None = None
        self._context = copy_context()
        self._jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        # A reply is a job's result and its error. None only wakes the caller to check its deadline.
        self._replies: SimpleQueue[tuple[Any, BaseException | None] | None] = SimpleQueue()
        self._is_helper_busy = self._is_closed = False

    def send(self) -> SyncResponse:
        """Returns the response once it has begun. If this raises, the request is closed."""
        try:
            return self._send()
        except BaseException:
            self.close()
            raise

    def chunks(self) -> Generator[bytes, None, None]:
        """Yields the body as it arrives, decompressed."""
        exchange, response = self._exchange, self.response
        assert response is not None
        try:
            read = self._read_on_helper
            if self._disconnector.can_disconnect:
                # The library's own read timeout is the idle timeout here.
                read = response.read
                self._jobs.put(None)
            for piece in _inflated(response, read):
                exchange.check_not_stopped()
                if exchange.may_be_text:
                    exchange.look_for_sse(piece)
                yield piece
                exchange.check_not_stopped()
            # Where a body ends with its connection, our own shutdown looks like that end.
            exchange.check_not_stopped()
            exchange.end_body()
        except Exception as error:
            exchange.fail_reading(error)
        finally:
            self.close()

    def abort(self) -> None:
        """Ends every wait of the request, now and later. Any thread may call this."""
        self._exchange.is_aborted = True
        self._stop()

    def close(self) -> None:
        """Frees the connection now or, if the helper thread is in a call, when that returns."""
        if self._is_closed:
            return
        self._is_closed = True
        if self._timer is not None:
            self._timer.cancel()
            # The timer refers back to the request, and that cycle would keep a closed pool alive.
            self._timer = None
        if self._is_helper_busy:
            self._stop()
            self._jobs.put(self._clean_up)
        self._jobs.put(None)
        if not self._is_helper_busy:
            self._context.run(self._clean_up)

    def _send(self) -> SyncResponse:
        exchange = self._exchange
        exchange.begin(on_new_deadline=partial(self._replies.put, None))
        self._context = copy_context()
        queues = self._context, self._jobs, self._replies
        threading.Thread(target=_serve, args=queues, name="agui_codec HTTP", daemon=True).start()
        try:
            post = partial(self._post, exchange, self._disconnector, self._cleanup)
            response: SyncResponse = self._call(post)
        except Exception as error:
            exchange.fail_starting(error)
        self.response = response
        if not exchange.accepts(response):
            with suppress(Exception):
                pieces = _inflated(response, partial(self._call, response.read))
                # Reading an interim response would return its connection to the pool, where the
                # next request would receive this run's answer.
                if not response.is_interim:
                    all(map(exchange.add_to_excerpt, pieces))
            raise exchange.refusal(response)
        if (seconds := exchange.time_left()) is not None:
            self._timer = threading.Timer(seconds, self._stop)
            self._timer.daemon = True
            self._timer.start()
        return response

    def _read_on_helper(self) -> bytes:
        assert self.response is not None
        self._exchange.restart_idle_timer()
        chunk: bytes = self._call(self.response.read)
        return chunk

    def _call(self, job: Callable[[], object]) -> Any:
        """Has the helper thread do a job, and waits for it for as long as the exchange allows."""
        exchange, reply = self._exchange, None
        exchange.check_not_stopped()
        self._is_helper_busy = True
        self._jobs.put(job)
        while reply is None:
            exchange.check_not_stopped()
            try:
                reply = self._replies.get(timeout=exchange.time_left())
            except Empty:
                exchange.stop_if_late()
        self._is_helper_busy = False
        result, error = reply
        if error is not None:
            raise error
        return result

    def _stop(self) -> None:
        self._exchange.is_stopped = True
        self._replies.put(None)
        self._disconnector.disconnect()

    def _clean_up(self) -> None:
        self._disconnector.hold(None)
        self._cleanup.close()


def _serve(context: Any, jobs: SimpleQueue[Any], replies: SimpleQueue[Any]) -> None:
    """Runs on the helper thread, and does each job in the caller's context until it gets None."""
    for job in iter(jobs.get, None):
        try:
            replies.put((context.run(job), None))
        except BaseException as error:
            replies.put((None, error))


def _inflated(response: SyncResponse, read: Callable[[], bytes]) -> Iterator[bytes]:
    chunks, inflater = iter(read, b""), response.inflater()
    return chunks if inflater is None else chain.from_iterable(map(inflater.pieces, chunks))


class Disconnector:
    """Lets any thread cut a run's connection, once an adapter has said how."""

    def __init__(self) -> None:
        # The lock is reentrant, since a signal handler may disconnect.
        self._lock = threading.RLock()
        self._cut: Callable[[], object] | None = None
        self._copy: socket.socket | None = None
        self._is_disconnected = False

    @property
    def can_disconnect(self) -> bool:
        return self._cut is not None

    def hold(self, cut: Callable[[], object] | None) -> None:
        """Takes the function that cuts the connection, or None before it goes back to a pool."""
        with self._lock:
            if self._copy is not None:
                self._copy.close()
            self._cut, self._copy = cut, None
            if self._is_disconnected:
                self.disconnect()

    def hold_socket(self, sock: object, awaits_tls: bool = False) -> None:
        """Takes the run's socket, or a duplicate if a TLS handshake is about to take it over."""
        copy = sock.dup() if awaits_tls and type(sock) is socket.socket else None
        with self._lock:
            self.hold(partial(shut_down, copy or sock) if isinstance(sock, socket.socket) else None)
            self._copy = copy

    def disconnect(self) -> None:
        with self._lock:
            self._is_disconnected = True
            if self._cut is not None:
                self._cut()


def shut_down(sock: object) -> None:
    """Wakes a thread that reads the socket, and tells the peer. Closing it would do neither."""
    if isinstance(sock, socket.socket):
        with suppress(OSError):
            # SSLSocket's own method would drop TLS state that the reader is using.
            socket.socket.shutdown(sock, socket.SHUT_RDWR)
