"""A run on a blocking client, which a deadline or another thread can end at any point."""

import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import TypeVar

from agui_codec.client.http.exchange import BlockingAnswer, Exchange
from agui_codec.client.http.line import CutError, Line
from agui_codec.client.http.worker import Worker
from agui_codec.client.transport import AsSent
from agui_codec.streams.adapters import DecoderOptions, decode_events

T = TypeVar("T")
Post = Callable[[Exchange, Line], AbstractContextManager[BlockingAnswer]]


class HttpRun:
    """What `HttpTransport.run` gives: a context manager over the events as they were sent."""

    def __init__(
        self, post: Post, new_exchange: Callable[[], Exchange], options: DecoderOptions
    ) -> None:
        self._switch = _AbortSwitch()
        self._events = _events(post, new_exchange, options, self._switch)

    def __enter__(self) -> Iterator[AsSent]:
        return self._events.__enter__()

    def __exit__(self, *_: object) -> None:
        self._events.__exit__(None, None, None)

    def abort(self) -> None:
        """End the run from any thread, at any time, any number of times.

        Entering then raises `TransportError`, and iterating `TruncatedRunError`.
        """
        self._switch.press()


class _AbortSwitch:
    """Apart from `HttpRun`, so that no cycle keeps a dropped run's connection open."""

    def __init__(self) -> None:
        self._is_pressed = False
        self._call: _Call | None = None

    def press(self) -> None:
        self._is_pressed = True
        if self._call is not None:
            self._call.abort()

    def connect(self, call: "_Call") -> None:
        self._call = call
        if self._is_pressed:
            call.abort()


@contextmanager
def _events(
    post: Post, new_exchange: Callable[[], Exchange], options: DecoderOptions, switch: _AbortSwitch
) -> Iterator[Iterator[AsSent]]:
    with closing(_Call(new_exchange())) as call:
        switch.connect(call)
        answer = call.start(post)
        content_type = answer.headers["content-type"]
        with closing(decode_events(call.body(answer), content_type, **options)) as events:
            yield events


class _Call:
    """The worker waits for the answer. Its body is read directly if a cut can end that read."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._worker = Worker()
        self._line = Line(exchange, self._worker)
        self._response = ExitStack()
        self._timer: threading.Timer | None = None
        self._is_closed = False

    def abort(self) -> None:
        self._exchange.is_aborted = True
        self._line.cut()

    def start(self, post: Post) -> BlockingAnswer:
        exchange = self._exchange
        with exchange.starting():
            answer = self._wait_for(
                partial(self._response.enter_context, post(exchange, self._line))
            )
        if not exchange.accepts(answer):
            with suppress(Exception):
                chunks = iter(partial(self._next_chunk, answer), None)
                all(map(exchange.add_to_excerpt, _inflated(answer, chunks)))
            raise exchange.refusal(answer)
        if (seconds := exchange.deadline.remaining()) is not None:
            self._timer = threading.Timer(seconds, self._line.cut)
            self._timer.daemon = True
            self._timer.start()
        return answer

    def body(self, answer: BlockingAnswer) -> Generator[bytes, None, None]:
        line = self._line
        with closing(self), self._exchange.reading():
            if line.has_socket:
                # The library's own read timeout is the idle timeout here.
                self._worker.dismiss()
                chunks = answer.chunks
            else:
                chunks = iter(partial(self._next_chunk_in_idle_time, answer), None)
            for piece in _inflated(answer, chunks):
                yield piece
                if line.is_cut:
                    break
            # Where a body ends with its connection, a cut looks like that end.
            if line.is_cut:
                raise CutError

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            if self._timer is not None:
                self._timer.cancel()
            self._worker.finish(self._response.close)

    def _next_chunk_in_idle_time(self, answer: BlockingAnswer) -> bytes | None:
        self._exchange.await_agent()
        return self._next_chunk(answer)

    def _next_chunk(self, answer: BlockingAnswer) -> bytes | None:
        return self._wait_for(lambda: next(answer.chunks, None))

    def _wait_for(self, job: Callable[[], T]) -> T:
        if self._line.is_cut:
            raise CutError
        try:
            return self._worker.call(job, self._exchange.time_left)
        except BaseException:
            self._line.cut()
            raise


def _inflated(answer: BlockingAnswer, chunks: Iterable[bytes]) -> Iterable[bytes]:
    inflater = answer.inflater()
    return chunks if inflater is None else chain.from_iterable(map(inflater.pieces, chunks))
