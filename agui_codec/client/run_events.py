"""The compiled part of a session's run: the work that is done for every event."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from time import monotonic, sleep

from agui_codec._base.exclusive import Exclusive
from agui_codec.conversation.reducer import Reducer
from agui_codec.events import Event
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.pipeline.reader import EventChecker
from agui_codec.schema import event_kinds as kinds
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.incremental import already_running

# In seconds. A closer that has waited this long is taken to be inside a callback of the fold.
_LONGEST_FOLD = 0.2


class RunClosed(Exception):
    """Unwinds the reading of a run that has been closed."""


class FoldLock(Exclusive):
    """Lets a run's reader and whoever closes the run change the thread only in turn."""

    def __init__(self) -> None:
        self._start()
        self.is_closed = False

    def run(self, change: Callable[..., None], *arguments: object) -> None:
        """Calls `change` while holding the lock."""
        start = monotonic()
        while not self.enter():
            if self.is_closed and monotonic() - start > _LONGEST_FOLD:
                return  # The reader ends the run once the callback has returned.
            sleep(0)
        try:
            change(*arguments)
        finally:
            self.leave()

    def enter(self) -> bool:
        """Takes the lock if it is free, and tells whether it was."""
        return self._try_to_claim()

    def leave(self) -> None:
        """Releases the lock."""
        self._release()


class FoldingChecker(EventChecker):
    """Checks events and folds each as it is delivered. `observe` gets those that a run acts on."""

    def __init__(
        self,
        pipeline: Pipeline,
        decoder: EventDecoder | None,
        reducer: Reducer,
        fold_lock: FoldLock,
        observe: Callable[[Event], None],
    ) -> None:
        self._join(pipeline, decoder)
        self._reducer = reducer
        self._fold_lock = fold_lock
        self._observe = observe

    def _produce(self) -> Event | None:
        if self._fold_lock.is_closed:
            raise RunClosed
        view = self._pipeline.view
        viewed, delta = view.event, view.delta
        event: Event | None = EventChecker._produce(self)
        if event is None:
            return None
        if not self._fold_lock.enter():
            raise RunClosed
        try:
            if self._fold_lock.is_closed:
                raise RunClosed
            # The pipeline's view has all that a plain delta holds, so its dict is not read again.
            is_plain = event is viewed and not view.has_metadata
            if delta is None or not (
                is_plain and self._reducer.append_delta(view.kind, view.item_id, delta)
            ):
                self._fold(event)
        finally:
            self._fold_lock.leave()
        return event

    def _fold(self, event: Event) -> None:
        if self._reducer.apply(event) in (
            kinds.RUN_STARTED,
            kinds.RUN_FINISHED,
            kinds.RUN_ERROR,
            kinds.TOOL_CALL + kinds.START,
            kinds.TOOL_CALL_RESULT,
            kinds.MESSAGES_SNAPSHOT,
        ):
            self._observe(event)


class RunIterator(Exclusive):
    """Iterates the events of a sync run. Any thread may close it, even while another reads.

    `connection` yields an iterator over the events, once, and is then told how that ended.
    """

    def __init__(
        self, connection: Generator[Iterator[Event], None, None], on_closed: Callable[[], None]
    ) -> None:
        self._start()
        self._connection = connection
        self._events: Iterator[Event] | None = None
        self._on_closed = on_closed
        self._is_closed = False

    def __iter__(self) -> RunIterator:
        return self

    def __next__(self) -> Event:
        if not self._try_to_claim():
            if self._is_closed:
                raise StopIteration
            raise already_running()
        try:
            return self._step()
        finally:
            self._release()
            if self._is_closed:
                self._disconnect()

    def close(self) -> None:
        """Abandons the run, unless it has ended."""
        if not self._is_closed:
            self._is_closed = True
            self._on_closed()
            self._disconnect()

    def _step(self) -> Event:
        if self._events is None:
            self._events = next(self._connection)
        try:
            event = next(self._events, None)
        except BaseException as error:
            self._events = None
            self._connection.throw(error)
            raise StopIteration from None
        if event is None:
            self._events = None
            next(self._connection, None)
            raise StopIteration
        return event

    def _disconnect(self) -> None:
        # Otherwise the step that is under way does this when it returns.
        if self._try_to_claim():
            try:
                self._events = None
                self._connection.close()
            finally:
                self._release()
