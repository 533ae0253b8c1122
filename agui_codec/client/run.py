"""One run of a session: how it is read and closed, and what it leaves behind.

`Run` and `AsyncRun` open the transport and close it again. The work for each event, and the rules
for how a run ends, are in `run_events`, which is compiled so that these can stay ordinary classes.

A run holds its iterator only weakly. Leaving a `for` loop therefore drops the iterator, which
closes the connection and abandons the run, without a `with` block.

Over HTTP, an `AsyncRun` awaits the library's own read, and hands each chunk to its
`FoldingChecker`. Only one Python frame then lies between the library and the caller's loop, which
matters among a thousand streams. `_SentEvents` gives any other transport the same shape.
"""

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
# A fold function takes a new piece of the response, or None, and returns any next event.
_Fold = Callable[[Any], Event | None]


class BaseRun(Generic[TransportT, IteratorT]):
    """What `Run` and `AsyncRun` share: the status, the results, and who is reading the run."""

    def __init__(self, transport: TransportT, record: RunRecord) -> None:
        self.input = record.input
        self.result: Any = None
        self.usage: list[TokenUsage] = []
        self._transport = transport
        self._record = record
        # This is the context manager that the transport's `run` returned, while it is in use.
        self._connection: object = None
        # The reference is weak, so that leaving a loop drops the iterator and its connection.
        self._events: Callable[[], IteratorT | None] | None = None
        self._updates: UpdateQueue | None = None

    @property
    def status(self) -> RunStatus | None:
        """How the run ended, or None while it has not.

        - "success", "interrupted" or "cancelled": the outcome of `RUN_FINISHED`.
        - "failed": the agent sent `RUN_ERROR`.
        - "truncated": the run was cut off, timed out or abandoned.
        - "rejected": the stream broke the protocol.
        - "unsent": no stream began, as after an HTTP error or an HTML page, so the session did not
          keep the new message. The agent may still have read the request.
        """
        if self._record.status is None and self._has_lost_its_reader():
            self._record.abandon()
        return self._record.status

    @property
    def error(self) -> Exception | None:
        """The error that kept the run from finishing, or None.

        It is a `RunFailedError` for a failed run and a `TruncatedRunError` for a truncated one, and
        reading the run raises neither. Any other error is also raised: the cause of a rejected or
        unsent run, or an exception from a custom transport or a callback.
        """
        return self._record.error if self.status else None

    @property
    def text(self) -> str:
        """The text of the assistant messages that the run has streamed, joined by blank lines.

        Reasoning and the text of subagents are left out.
        """
        return self._record.text()

    @property
    def new_messages(self) -> list[Message]:
        """The messages that the agent has added in this run.

        Those that the request sent are left out, even if a snapshot has given them new ids.
        """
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
        """Remembers a new iterator. It gives nothing if the run has ended or lost its reader."""
        if self._record.status is not None or self._has_lost_its_reader():
            self._record.abandon()
        self._events = weakref.ref(events)
        return events

    def _live_iterator(self) -> IteratorT | None:
        return self._events() if self._events else None


class Run(BaseRun[Transport, RunIterator]):
    """One run of a `Session`. Iterate it for its checked events, iterate `updates()`, or call
    `wait`.

    Nothing is sent until then, and a run can be read only once. Each event has been folded into the
    session by the time you receive it. Leaving the loop early, or leaving a `with run:` block,
    abandons the run and closes its connection. What had arrived stays in the session.

    Attributes:
        input: The request, as a `RunAgentInput`.
        result: The `result` of `RUN_FINISHED`, or None.
        usage: The token usage that the agent reported when the run ended.
    """

    def __iter__(self) -> ClosingIterator[Event]:
        return self._iterator()

    def updates(self) -> ClosingIterator[Update]:
        """Reads the run for what changes in the thread, in place of its events.

        Returns:
            An iterator of `Update`s, whose `kind` tells their class. The last is always one
            `DoneUpdate`, even if the run is closed from elsewhere. It holds the run's error, which
            is not raised. Closing or dropping the iterator abandons the run.
        """
        return UpdateIterator(self, self._iterator(), self._update_queue())

    def wait(self) -> "Run":
        """Reads the run to its end. A run that fails or is cut off raises nothing, so check
        `status`.

        Returns:
            This run.

        Raises:
            TransportError: The run could not be started.
            DecodeError, InvalidEventError, ProtocolError: The response is not a valid stream.
        """
        deque(self, maxlen=0)
        return self

    def close(self) -> None:
        """Abandons the run and closes its connection, unless it has ended.

        Any thread may call this, as for a stop button. The loop that reads the run ends, and the
        run is "truncated", or "unsent" if no response had begun.
        """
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
    """One run of an `AsyncSession`. Await it, or use `async for` on it or on `updates()`.

    Nothing is sent until then, and a run can be read only once. Each event has been folded into the
    session by the time you receive it. Leaving the loop early, leaving an `async with run:` block,
    or cancelling the reading task abandons the run. What had arrived stays in the session.

    Attributes:
        input: The request, as a `RunAgentInput`.
        result: The `result` of `RUN_FINISHED`, or None.
        usage: The token usage that the agent reported when the run ended.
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

        Returns:
            An async iterator of `Update`s, whose `kind` tells their class. The last is one
            `DoneUpdate`, which holds the run's error instead of raising it. Only a cancellation of
            the reading task leaves the loop without it. Dropping the iterator abandons the run.
        """
        return AsyncUpdateIterator(self, self.__aiter__(), self._update_queue())

    def wait(self) -> Coroutine[object, None, "AsyncRun"]:
        """Reads the run to its end, as awaiting the run does. A run that fails or is cut off raises
        nothing, so check `status`.

        Returns:
            A coroutine that gives this run.

        Raises:
            TransportError: The run could not be started.
            DecodeError, InvalidEventError, ProtocolError: The response is not a valid stream.
        """
        waiter = self._read_to_end()
        self._waiter = weakref.ref(waiter)
        return waiter

    def __await__(self) -> Generator[object, None, "AsyncRun"]:
        return self.wait().__await__()

    async def aclose(self) -> None:
        """Abandons the run and closes its connection, unless it has ended.

        Any task of the run's event loop may call this, as for a stop button. The loop that reads
        the run ends, and the run is "truncated", or "unsent" if no response had begun.
        """
        self._record.abandon()
        events = self._live_iterator()
        if events is not None and not getattr(events, "ag_running", False):
            await events.aclose()
        elif events is not None and self._interrupt():
            if self._disconnected is None:
                self._disconnected = new_event()
            await self._disconnected.wait()

    async def __aenter__(self) -> "AsyncRun":
        # The iterator is held so that the block's end closes the connection at once. A dropped one
        # would be closed only on a later turn of the event loop.
        self._held = aiter(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _has_lost_its_reader(self) -> bool:
        """Tells whether the iterator or the `wait` coroutine is gone or finished.

        It looks at their frames, since one that is cancelled or closed before its first step runs
        none of its own code.
        """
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
        # On trio, a transport may leave a nursery open, and a cancel scope around its entry could
        # then not be left. So this wait can be interrupted only on asyncio.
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
