"""The per-event work of a session's run."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator
from time import monotonic, sleep
from typing import Any

from agui_codec._base.exclusive import Exclusive
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.conversation.folding import Folder
from agui_codec.framing import faults
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.schema import event_kinds as kinds
from agui_codec.streams.checker import EventChecker

_LONGEST_FOLD = 0.2


class RunClosed(Exception):
    """Unwinds the reading of a run that has been closed."""


class Gate(Exclusive):
    """Lets a run's reader and whoever closes it change the conversation only in turn."""

    def __init__(self) -> None:
        self._start()
        self.is_closed = False

    def run(self, change: Callable[..., None], *arguments: Any) -> None:
        start = monotonic()
        while not self.enter():
            if self.is_closed and monotonic() - start > _LONGEST_FOLD:
                return  # Probably in a callback of the folding. The reader ends the run after it.
            sleep(0)
        try:
            change(*arguments)
        finally:
            self.leave()

    def enter(self) -> bool:
        return self._try_to_claim()

    def leave(self) -> None:
        self._release()


class Follower(EventChecker):
    """Folds each checked event as it is delivered, and reports those that a session acts on."""

    def __init__(
        self,
        pipeline: Pipeline,
        decoder: EventDecoder | None,
        folder: Folder,
        gate: Gate,
        report: Callable[[Any], None],
    ) -> None:
        self._join(pipeline, decoder)
        self._folder = folder
        self._gate = gate
        self._report = report

    def _produce(self) -> Any:
        if self._gate.is_closed:
            raise RunClosed
        view = self._pipeline.view
        shown, delta = view.event, view.delta
        event = EventChecker._produce(self)
        if event is None:
            return None
        if not self._gate.enter():
            raise RunClosed
        try:
            if self._gate.is_closed:
                raise RunClosed
            # The pipeline has looked up all that a plain delta holds.
            is_plain = event is shown and delta is not None and not view.has_metadata
            if not (is_plain and self._folder.extend(view.kind, view.item_id, delta)):
                self._fold(event)
        finally:
            self._gate.leave()
        return event

    def _fold(self, event: Any) -> None:
        if self._folder.apply(event) in (
            kinds.RUN_STARTED,
            kinds.RUN_FINISHED,
            kinds.RUN_ERROR,
            kinds.TOOL_CALL + kinds.START,
            kinds.TOOL_CALL_RESULT,
            kinds.MESSAGES_SNAPSHOT,
        ):
            self._report(event)


class Steps(Exclusive):
    """The events of a sync run. Any thread may close it, also while another one is reading.

    `connection` yields an iterator over the events, once, and is then told how that ended.
    """

    def __init__(
        self, connection: Generator[Iterator[Any], None, None], on_closed: Callable[[], None]
    ) -> None:
        self._start()
        self._connection = connection
        self._events: Iterator[Any] | None = None
        self._on_closed = on_closed
        self._is_closed = False

    def __iter__(self) -> Steps:
        return self

    def __next__(self) -> Any:
        if not self._try_to_claim():
            if self._is_closed:
                raise StopIteration
            raise faults.already_running()
        try:
            return self._step()
        finally:
            self._release()
            if self._is_closed:
                self._disconnect()

    def close(self) -> None:
        """Abandon the run, unless it has ended."""
        if not self._is_closed:
            self._is_closed = True
            self._on_closed()
            self._disconnect()

    def _step(self) -> Any:
        if self._events is None:
            self._events = next(self._connection)
        try:
            event = next(self._events, None)
        except BaseException as error:
            self._events = None
            return self._connection.throw(error)
        if event is None:
            self._events = None
            return next(self._connection)
        return event

    def _disconnect(self) -> None:
        # Otherwise the step that is under way does this when it returns.
        if self._try_to_claim():
            try:
                self._events = None
                self._connection.close()
            finally:
                self._release()
