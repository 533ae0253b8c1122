"""One run of a session: how it is read and closed, and what it leaves behind."""

import weakref
from collections import deque
from collections.abc import (
    AsyncGenerator,
    AsyncIterable,
    AsyncIterator,
    Callable,
    Coroutine,
    Generator,
)
from contextlib import AsyncExitStack
from typing import Any, Generic, NoReturn, TypeVar

from agui_codec._base.hints import LoopEvent
from agui_codec.client.cancellation import (
    Wait,
    is_on_asyncio,
    new_event,
    running_asyncio_loop,
    wait_of_this_task,
)
from agui_codec.client.http.async_io import AsyncHttpRun, AsyncRequest
from agui_codec.client.run_events import FoldingChecker, Reading, RunClosed, RunIterator, RunRecord
from agui_codec.client.transport import AsyncTransport, Transport, redactor_of
from agui_codec.client.updates import (
    AsyncUpdateIterator,
    RunStatus,
    Update,
    UpdateIterator,
    UpdateQueue,
)
from agui_codec.events import Event, Message, TokenUsage
from agui_codec.pipeline.adapters import ClosingIterator

TransportT = TypeVar("TransportT")
IteratorT = TypeVar("IteratorT")
# It takes a new piece of the response, or None, and returns the next event if there is one.
_Fold = Callable[[Any], Event | None]


class BaseRun(Generic[TransportT, IteratorT]):
    """What `Run` and `AsyncRun` share: the status, the results, and who is reading the run."""

    def __init__(self, transport: TransportT, record: RunRecord) -> None:
        self.input = record.input
        self.result: Any = None
        self.usage: list[TokenUsage] = []
        self._transport = transport
        self._record = record
        # What the transport's `run` gave, while it is in use.
        self._connection: object = None
        # The reference is weak, so that leaving a loop drops the iterator and its connection.
        self._events: Callable[[], IteratorT | None] | None = None
        self._updates: UpdateQueue | None = None

    @property
    def status(self) -> RunStatus | None:
        """How the run ended, or None while it has not."""
        if self._record.status is None and self._has_lost_its_reader():
            self._record.abandon()
        return self._record.status

    @property
    def error(self) -> Exception | None:
        """The error that kept the run from finishing, or None."""
        return self._record.error if self.status else None

    @property
    def text(self) -> str:
        """The text of the assistant messages that the run streamed, joined by blank lines."""
        return self._record.text()

    @property
    def new_messages(self) -> list[Message]:
        """The messages that the agent added in this run, without those that the request sent."""
        return [] if self.status == "unsent" else self._record.new_messages()

    def _update_queue(self) -> UpdateQueue:
        """Returns the queue of updates, which the reducer fills from now on."""
        if self._updates is None:
            self._updates = UpdateQueue(self._record.thread)
            self._record.listen(self._updates)
        return self._updates

    def _is_over(self) -> bool:
        """Tells the session whether it may start another run."""
        return self.status is not None

    def _has_lost_its_reader(self) -> bool:
        return self._events is not None and self._events() is None

    def _hand_out(self, events: IteratorT) -> IteratorT:
        """Notes a new iterator, which is empty if the run has ended."""
        if self._record.status is not None or self._has_lost_its_reader():
            self._record.abandon()
        self._events = weakref.ref(events)
        return events

    def _live_iterator(self) -> IteratorT | None:
        return self._events() if self._events else None


class Run(BaseRun[Transport, RunIterator]):
    """One run of a `Session`. Iterate it for its events, or call `wait`.

    Nothing is sent until then, and leaving the loop early abandons the run.
    """

    def __iter__(self) -> ClosingIterator[Event]:
        return self._iterator()

    def updates(self) -> ClosingIterator[Update]:
        """Reads the run for what changes in the thread, in place of its events.

        The last update is always one `done`, which holds the run's error instead of raising it.
        """
        return UpdateIterator(self, self._iterator(), self._update_queue())

    def wait(self) -> "Run":
        """Reads the run to its end, and returns it."""
        deque(self, maxlen=0)
        return self

    def close(self) -> None:
        """Abandons the run, unless it has ended. Any thread may call this."""
        if events := self._live_iterator():
            events.close()
        self._record.abandon()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _iterator(self) -> RunIterator:
        return self._live_iterator() or self._hand_out(RunIterator(self._read(), self._stop))

    def _stop(self) -> None:
        self._record.abandon()
        # A thread that waits for a silent agent has to be woken.
        if abort := getattr(self._connection, "abort", None):
            abort()

    def _read(self) -> Reading:
        record = self._record
        try:
            if not record.is_closed:
                self._connection = connection = self._transport.run(self.input)
            if not record.is_closed:
                with connection as sent:
                    record.mark_sent(self.input, redactor_of(connection))
                    checker = FoldingChecker(sent, record, self)
                    try:
                        yield checker, iter(sent)
                    finally:
                        checker.release_decoder()
                record.complete()
        except Exception as error:
            if not record.take_error(error, self.input):
                raise
        finally:
            self._connection = None
            record.abandon()


class AsyncRun(BaseRun[AsyncTransport, AsyncGenerator[Event, None]]):
    """One run of an `AsyncSession`. Iterate it for its events, or await it.

    Nothing is sent until then, and leaving the loop early abandons the run.
    """

    def __init__(self, transport: AsyncTransport, record: RunRecord) -> None:
        super().__init__(transport, record)
        self._wait = Wait()
        self._waiter: Callable[[], object] | None = None
        self._held: object = None
        # This is set once an interrupted reading has closed its connection.
        self._disconnected: LoopEvent | None = None
        self._drop_error: RuntimeError | None = None
        self._loop_has_run = False
        if loop := running_asyncio_loop():
            loop.call_soon(setattr, self, "_loop_has_run", True)

    def __aiter__(self) -> AsyncGenerator[Event, None]:
        return self._live_iterator() or self._hand_out(self._read())

    def updates(self) -> AsyncIterator[Update]:
        """Reads the run for what changes in the thread, in place of its events.

        The last update is always one `done`, which holds the run's error instead of raising it.
        """
        return AsyncUpdateIterator(self, self.__aiter__(), self._update_queue())

    def wait(self) -> Coroutine[object, None, "AsyncRun"]:
        """Reads the run to its end, and returns it. Awaiting the run does the same."""
        waiter = self._read_to_end()
        self._waiter = weakref.ref(waiter)
        return waiter

    def __await__(self) -> Generator[object, None, "AsyncRun"]:
        return self.wait().__await__()

    async def aclose(self) -> None:
        """Abandons the run, unless it has ended. Any task may call this."""
        self._record.abandon()
        events = self._live_iterator()
        if events is not None and not getattr(events, "ag_running", False):
            await events.aclose()
        elif events is not None and self._interrupt():
            if self._disconnected is None:
                self._disconnected = new_event()
            await self._disconnected.wait()

    async def __aenter__(self) -> "AsyncRun":
        # Holding the iterator lets the end of the block close the connection, not the loop later.
        self._held = aiter(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _has_lost_its_reader(self) -> bool:
        """A reader that is cancelled or closed before its first step runs none of its own code."""
        if self._events is not None:
            return getattr(self._events(), "ag_frame", None) is None
        return self._waiter is not None and getattr(self._waiter(), "cr_frame", None) is None

    def _is_over(self) -> bool:
        # A task that is cancelled before its first step leaves no sign. So a run is dropped if the
        # event loop has had a turn, and still nobody has begun to read it.
        if self._loop_has_run and self._events is None and self.status is None:
            self._drop_error = RuntimeError("another run was started before this one was read")
            self._record.end("unsent", self._drop_error)
        return super()._is_over()

    async def _read_to_end(self) -> "AsyncRun":
        async for _ in self:
            pass
        return self

    def _interrupt(self) -> bool:
        """Ends the reader's wait for the agent. Returns False if that cannot be done."""
        if isinstance(self._connection, AsyncHttpRun):
            self._connection.abort()
            return True
        is_interrupted = self._wait.interrupt()
        # On trio, only the transport can end the wait for a response, as a wrapped one may.
        if not is_interrupted and (abort := getattr(self._connection, "abort", None)):
            abort()
        return is_interrupted

    async def _connect(self, stack: AsyncExitStack) -> tuple["AsyncRequest | _SentEvents", _Fold]:
        """Enters the transport's run. Returns what to read, and the function that folds that."""
        self._connection = connection = self._transport.run(self.input)
        self._wait = wait_of_this_task()
        # A transport may leave a nursery open on trio, where a scope of ours could then not end.
        with self._wait if is_on_asyncio() else Wait():
            sent = await stack.enter_async_context(connection)
        if self._record.is_closed:
            raise RunClosed
        self._record.mark_sent(self.input, redactor_of(connection))
        checker = FoldingChecker(sent, self._record, self)
        stack.callback(checker.release_decoder)
        if isinstance(connection, AsyncHttpRun):
            # Reading its bytes leaves one frame between the HTTP library and the caller's loop.
            return connection._request, checker.next_decoded
        events = _SentEvents(sent, self._wait, checker)
        return events, events.fold

    async def _read(self) -> AsyncGenerator[Event, None]:
        if self._drop_error is not None:
            raise self._drop_error
        if self._record.is_closed:
            return
        try:
            async with AsyncExitStack() as stack:
                source, fold = await self._connect(stack)
                piece: object = True
                while piece:
                    try:
                        piece = await source.read()
                    except Exception as error:
                        piece = source.recover(error)
                    event = fold(piece)
                    while event is not None:
                        yield event
                        event = fold(None)
            self._record.complete()
        except Exception as error:
            if not self._record.take_error(error, self.input):
                raise
        finally:
            self._connection = None
            self._record.abandon()
            if self._disconnected is not None:
                self._disconnected.set()


class _SentEvents:
    """Reads any transport's events as an `AsyncRequest` reads bytes: in pieces, the last empty."""

    def __init__(self, sent: AsyncIterable[object], wait: Wait, checker: FoldingChecker) -> None:
        self._items, self._wait, self._checker = aiter(sent), wait, checker

    async def read(self) -> tuple[object, ...]:
        with self._wait:
            item = await anext(self._items, self)
        return () if item is self else (item,)

    def recover(self, error: Exception) -> NoReturn:
        raise error

    def fold(self, piece: tuple[object, ...] | None) -> Event | None:
        if piece is not None:
            self._checker.push(*piece) if piece else self._checker.finish()
        event: Event | None = self._checker.take()
        return event
