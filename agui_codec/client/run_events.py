"""The compiled part of a session's run: the work that is done for every event."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from time import monotonic, sleep
from typing import TypeAlias

from agui_codec._base.exclusive import Exclusive
from agui_codec.conversation.thread import ThreadState
from agui_codec.events import Event
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.pipeline.reader import EventChecker
from agui_codec.schema import event_kinds as kinds
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.incremental import already_running

# In seconds. A closer that has waited this long is taken to be inside a callback of the fold.
_LONGEST_FOLD = 0.2
_NOTHING: Iterator[object] = iter(())


class RunClosed(Exception):
    """Unwinds the reading of a run that has been closed."""


class FoldLock(Exclusive):
    """Lets a run's reader and whoever closes the run change the thread only in turn."""

    def __init__(self) -> None:
        self._start()
        self.is_closed = False

    def run(self, change: Callable[..., None], *arguments: object) -> None:
        """Calls `change` while holding the lock."""
        deadline = None
        while not self.enter():
            deadline = deadline or monotonic() + _LONGEST_FOLD
            if self.is_closed and monotonic() > deadline:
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
    """Checks events and folds each as it is delivered. `observe` gets a run's first and last."""

    def __init__(
        self,
        pipeline: Pipeline,
        decoder: EventDecoder | None,
        thread: ThreadState,
        fold_lock: FoldLock,
        observe: Callable[[Event], None],
    ) -> None:
        self._join(pipeline, decoder)
        self._thread = thread
        self._fold_lock = fold_lock
        self._observe = observe

    def next_from(self, sent: Iterator[object]) -> Event | None:
        """Reads from `sent` until there is an event to deliver. Returns None at the end."""
        event = self._produce() if self._pipeline.has_more else None
        while event is None and not self._is_finished:
            if self._fold_lock.is_closed:
                raise RunClosed
            item = next(sent, self)
            if item is self:
                self._is_finished = True
            else:
                self._accept(item)
            event = self._produce()
        return event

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
            # The pipeline's view has all that a delta needs, so its dict is not read again.
            if delta is None or not (
                event is viewed and self._thread.reducer.append_delta(view, event, delta)
            ):
                self._fold(event)
        finally:
            self._fold_lock.leave()
        return event

    def _fold(self, event: Event) -> None:
        kind = self._thread.reducer.apply(event)
        self._thread.observe(event, kind)
        if kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._observe(event)


# It yields a checker and the events as they were sent, once, and is then told how reading ended.
Reading: TypeAlias = Generator[tuple[FoldingChecker, Iterator[object]], None, None]


class RunIterator(Exclusive):
    """Iterates the events of a sync run. Any thread may close it, even while another reads."""

    _checker: FoldingChecker | None

    def __init__(self, connection: Reading, on_closed: Callable[[], None]) -> None:
        self._start()
        self._connection = connection
        self._let_go()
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
        if self._checker is None:
            self._checker, self._sent = next(self._connection)
        try:
            event = self._checker.next_from(self._sent)
        except BaseException as error:
            self._let_go()
            self._connection.throw(error)
            raise StopIteration from None
        if event is None:
            self._let_go()
            next(self._connection, None)
            raise StopIteration
        return event

    def _let_go(self) -> None:
        self._checker, self._sent = None, _NOTHING

    def _disconnect(self) -> None:
        # Otherwise the step that is under way does this when it returns.
        if self._try_to_claim():
            try:
                self._let_go()
                self._connection.close()
            finally:
                self._release()
