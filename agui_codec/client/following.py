"""The per-event work of a session's run."""

from __future__ import annotations

from collections.abc import Callable, Generator
from typing import Any

from agui_codec._base.exclusive import Exclusive
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.conversation.folding import Folder
from agui_codec.framing import faults
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.schema import event_kinds as kinds
from agui_codec.streams.checker import EventChecker


class RunClosed(Exception):
    """Unwinds the reading of a run that has been closed."""


class Gate(Exclusive):
    """Lets a run's reader and whoever closes it change the conversation only in turn."""

    def __init__(self) -> None:
        self._start()
        self.is_closed = False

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
        event = None if self._gate.is_closed else EventChecker._produce(self)
        if self._gate.is_closed or (event is not None and not self._gate.enter()):
            raise RunClosed
        if event is not None:
            try:
                self._fold(event)
            finally:
                self._gate.leave()
        return event

    def _fold(self, event: Any) -> None:
        if self._gate.is_closed:
            raise RunClosed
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
    """A generator that any thread may close, also while another one is stepping it."""

    def __init__(self, steps: Generator[Any, None, None], on_closed: Callable[[], None]) -> None:
        self._start()
        self._steps = steps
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
            return next(self._steps)
        finally:
            self._release()
            if self._is_closed:
                self._close_steps()

    def close(self) -> None:
        """Abandon the run, unless it has ended."""
        if not self._is_closed:
            self._is_closed = True
            self._on_closed()
            self._close_steps()

    def _close_steps(self) -> None:
        # Otherwise the step that is under way does this when it returns.
        if self._try_to_claim():
            try:
                self._steps.close()
            finally:
                self._release()
