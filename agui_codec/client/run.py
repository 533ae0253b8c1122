"""One run of a session: how it is read, how it ends, and what it leaves behind."""

import weakref
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Generator
from contextlib import AsyncExitStack
from typing import Any, Generic, TypeVar

from agui_codec._base.hints import LoopEvent
from agui_codec._base.reporting import quote
from agui_codec.client.cancellation import Wait, running_asyncio_loop, wait_of_this_task
from agui_codec.client.run_events import FoldingChecker, FoldLock, Reading, RunClosed, RunIterator
from agui_codec.client.transport import AsyncTransport, Transport
from agui_codec.client.updates import (
    AsyncUpdateIterator,
    RunStatus,
    Update,
    UpdateIterator,
    UpdateQueue,
)
from agui_codec.conversation.request import Request, not_sent
from agui_codec.conversation.thread import ThreadState
from agui_codec.errors import (
    CodecError,
    DecodeError,
    InvalidEventError,
    ProtocolError,
    RunFailedError,
    TruncatedRunError,
)
from agui_codec.events import Event, Message, TokenUsage
from agui_codec.pipeline.adapters import ClosingIterator, decoder_behind
from agui_codec.pipeline.ordering import Ending, ending_of
from agui_codec.pipeline.pipeline import Pipeline

TransportT = TypeVar("TransportT")
IteratorT = TypeVar("IteratorT")

_END = object()


class BaseRun(Generic[TransportT, IteratorT]):
    """What `Run` and `AsyncRun` share: the status, the results, and the rules for ending."""

    def __init__(
        self, transport: TransportT, request: Request, thread: ThreadState, pipeline: Pipeline
    ) -> None:
        self.input = request.input
        self.result: Any = None
        self.usage: list[TokenUsage] = []
        self._transport = transport
        self._added = request.added
        self._thread = thread
        self._pipeline = pipeline
        self._fold_lock = FoldLock()
        self._is_sent = False
        # The reference is weak, so that leaving a loop drops the iterator and its connection.
        self._events: Callable[[], IteratorT | None] | None = None
        self._status: RunStatus | None = None
        self._error: Exception | None = None
        # These describe the latest run in the response, which may replay earlier ones first.
        self._run_id: str | None = None
        self._ending: Ending | None = None
        self._transcript: dict[str, list[str]] = {}
        self._checkpoint = 0
        self._older_and_newer: tuple[list[Message], list[Message]] = [], []
        self._updates: UpdateQueue | None = None

    @property
    def status(self) -> RunStatus | None:
        """How the run ended, or None while it has not."""
        if self._status is None and self._has_lost_its_reader():
            self._abandon()
        return self._status

    @property
    def error(self) -> Exception | None:
        """The error that kept the run from finishing, or None."""
        return self._error if self.status else None

    @property
    def text(self) -> str:
        """The text of the assistant messages that the run streamed, joined by blank lines."""
        if self._status is None:
            self._thread.reducer.flush()
        return "\n\n".join(filter(None, map("".join, self._transcript.values())))

    @property
    def new_messages(self) -> list[Message]:
        """The messages that the agent added in this run, without those that the request sent."""
        if self.status is None and self._is_sent:
            older, newer = self._thread.reducer.split_at(self._checkpoint)
        else:
            older, newer = self._older_and_newer
        return not_sent(newer, older, self.input["messages"], self._transcript)

    def _update_queue(self) -> UpdateQueue:
        """Returns the queue of updates, which the reducer fills from now on."""
        if self._updates is None:
            self._updates = UpdateQueue(self._thread)
            self._fold_lock.run(self._listen)
        return self._updates

    def _listen(self) -> None:
        if self._updates is not None and self._is_sent and self._status is None:
            self._thread.reducer.flush()
            self._thread.reducer.editor.listener = self._updates.add

    def _is_over(self) -> bool:
        """Tells the session whether it may start another run."""
        return self.status is not None

    def _has_lost_its_reader(self) -> bool:
        return self._events is not None and self._events() is None

    def _iterator(self, read: Callable[[], IteratorT]) -> IteratorT:
        """Returns the iterator in use, or a new one, which is empty if the run has ended."""
        events = self._live_iterator()
        if events is None:
            self._fold_lock.is_closed |= self.status is not None
            events = read()
            self._events = weakref.ref(events)
        return events

    def _live_iterator(self) -> IteratorT | None:
        return self._events() if self._events else None

    def _checker_for(self, sent: object) -> FoldingChecker:
        """Notes that the response has begun, and returns what checks and folds its events."""
        self._fold_lock.run(self._mark_sent)
        return FoldingChecker(
            self._pipeline, decoder_behind(sent), self._thread, self._fold_lock, self._observe
        )

    def _mark_sent(self) -> None:
        if not self._is_sent and self._status is None:
            self._is_sent = True
            tools = {tool["name"] for tool in self.input.get("tools", ())}
            self._thread.begin_response(self._added, tools)
            self._checkpoint = self._thread.reducer.checkpoint()
            self._listen()

    def _observe(self, event: Event) -> None:
        if event["type"] == "RUN_STARTED":
            self._run_id, self._transcript, self.usage = event["runId"], {}, []
            self._ending = self._error = self.result = None
            self._thread.reducer.transcribe_into(self._transcript)
        elif event["type"] == "RUN_FINISHED":
            self._ending, self.result = ending_of(event), event.get("result")
            self.usage = event.get("usage", [])
        elif event["type"] == "RUN_ERROR":
            message = f"the agent failed: {quote(event['message'])}"
            self._ending, self._error = "failed", RunFailedError(message, code=event.get("code"))
            self.usage = event.get("usage", self.usage)

    def _complete(self) -> None:
        """Ends a run whose response ended after `RUN_FINISHED` or `RUN_ERROR`."""
        self._fold_lock.run(self._end, self._ending, self._error)

    def _record_error(self, error: Exception) -> bool:
        """Records the error that ended the reading. Returns False if it must also be raised."""
        if isinstance(error, RunClosed) or self._fold_lock.is_closed:
            return True
        if isinstance(error, TruncatedRunError):
            self._fold_lock.run(self._mark_sent)
            self._fold_lock.run(self._cut_short, error)
            return True
        is_breach = isinstance(error, DecodeError | InvalidEventError | ProtocolError)
        status = "unsent" if not self._is_sent else "rejected" if is_breach else "truncated"
        self._fold_lock.run(self._end, status, error)
        return False

    def _abandon(self) -> None:
        """Ends the run from any thread. No event is folded after this."""
        self._fold_lock.is_closed = True
        if self._status is None:
            self._fold_lock.run(self._end_early)

    def _end_early(self) -> None:
        if self._is_sent:
            self._cut_short(TruncatedRunError("the run was abandoned before it ended"))
        else:
            self._end("unsent", None)

    def _cut_short(self, error: TruncatedRunError) -> None:
        # Once the run that was asked for has ended, nothing is lost with the connection.
        if self._ending and self._run_id in (self.input["runId"], None):
            self._end(self._ending, self._error)
        else:
            self._end("truncated", error)

    def _end(self, status: RunStatus, error: Exception | None) -> None:
        if self._status is not None:
            return
        if isinstance(error, CodecError) and self._error not in (None, error):
            error.args = (f"{error}; before that, {self._error}",)
        try:
            if self._is_sent:
                self._thread.reducer.transcribe_into(None)
                if not self._ending:
                    self._thread.cut_run()  # It may warn, and the handler may raise.
        finally:
            if self._is_sent:
                self._thread.reducer.editor.listener = None
                self._older_and_newer = self._thread.reducer.split_at(self._checkpoint)
            self._error, self._status = error, status


class Run(BaseRun[Transport, RunIterator]):
    """One run of a `Session`. Iterate it for its events, or call `wait`.

    Nothing is sent until then, and leaving the loop early abandons the run.
    """

    # What the transport's `run` gave, while it is in use.
    _connection: object = None

    def __iter__(self) -> ClosingIterator[Event]:
        return self._iterator(lambda: RunIterator(self._read(), self._stop))

    def updates(self) -> ClosingIterator[Update]:
        """Reads the run for what changes in the thread, in place of its events.

        The last update is always one `done`, which holds the run's error instead of raising it.
        """
        return UpdateIterator(self, self.__iter__(), self._update_queue())

    def wait(self) -> "Run":
        """Reads the run to its end, and returns it."""
        deque(self, maxlen=0)
        return self

    def close(self) -> None:
        """Abandons the run, unless it has ended. Any thread may call this."""
        if events := self._live_iterator():
            events.close()
        self._abandon()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _stop(self) -> None:
        self._abandon()
        # A thread that waits for a silent agent has to be woken.
        if abort := getattr(self._connection, "abort", None):
            abort()

    def _read(self) -> Reading:
        try:
            if not self._fold_lock.is_closed:
                self._connection = connection = self._transport.run(self.input)
            if not self._fold_lock.is_closed:
                with connection as sent:
                    yield self._checker_for(sent), iter(sent)
                self._complete()
        except Exception as error:
            if not self._record_error(error):
                raise
        finally:
            self._connection = None
            self._abandon()


class AsyncRun(BaseRun[AsyncTransport, AsyncGenerator[Event, None]]):
    """One run of an `AsyncSession`. Iterate it for its events, or await it.

    Nothing is sent until then, and leaving the loop early abandons the run.
    """

    def __init__(
        self, transport: AsyncTransport, request: Request, thread: ThreadState, pipeline: Pipeline
    ) -> None:
        super().__init__(transport, request, thread, pipeline)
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
        return self._iterator(self._read)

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
        self._abandon()
        events = self._live_iterator()
        if events is not None and not getattr(events, "ag_running", False):
            await events.aclose()
        elif events is not None:
            if self._disconnected is None:
                self._disconnected = self._wait.interrupt()
            if self._disconnected is not None:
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
            self._end("unsent", self._drop_error)
        return super()._is_over()

    async def _read_to_end(self) -> "AsyncRun":
        async for _ in self:
            pass
        return self

    async def _read(self) -> AsyncGenerator[Event, None]:
        if self._drop_error is not None:
            raise self._drop_error
        if self._fold_lock.is_closed:
            return
        self._wait = wait_of_this_task()
        try:
            async with AsyncExitStack() as stack:
                sent = await self._wait.enter(self._transport.run(self.input), stack)
                checker, items, wait = self._checker_for(sent), aiter(sent), self._wait
                item: object = None
                while item is not _END:
                    with wait:
                        item = await anext(items, _END)
                    checker.finish() if item is _END else checker.push(item)
                    while (event := checker.take()) is not None:
                        yield event
            self._complete()
        except Exception as error:
            if not self._record_error(error):
                raise
        finally:
            self._abandon()
            if self._disconnected is not None:
                self._disconnected.set()
