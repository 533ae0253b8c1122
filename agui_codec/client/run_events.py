"""The compiled part of a session's run: how each event is folded, and how the run ends.

`FoldingChecker` takes the events as they were sent, passes each through the pipeline, and folds it
into the thread just before the caller receives it. So the thread never runs ahead of the caller's
loop. Most events are *continuations*: deltas that only add text to the item of the event before
them. The decoder recognizes those, and they skip the pipeline and go straight to the reducer's
`append_delta`.

`RunRecord` holds what the run has done to its thread, and decides its status. Another thread, a
signal handler or a callback may close a run while it is being read, so the record is also a lock.
The reader holds it for one event at a time, and never waits for it: it can be taken only by whoever
is closing the run. A closer waits, unless it was called from inside the fold. The reader then ends
the run itself, once the callback has returned.

`RunIterator` drives a blocking run. It leaves opening and closing the transport to a generator in
`run`, which it resumes only at the start and at the end, so that no Python frame runs for an event.
"""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import suppress
from threading import get_ident
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from agui_codec._base.exclusive import Exclusive
from agui_codec._base.reporting import OnWarning, quote
from agui_codec.conversation.editing import Listener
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
from agui_codec.events import Event, Message, RunAgentInput, TokenUsage
from agui_codec.pipeline import reader as readers
from agui_codec.pipeline.adapters import decoder_behind
from agui_codec.pipeline.chunks import ChunkedItem
from agui_codec.pipeline.ordering import Ending, RunStatus, ending_of
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import EventChecker
from agui_codec.schema import event_kinds as kinds
from agui_codec.wire.incremental import already_running

if TYPE_CHECKING:
    from agui_codec.client.http.endpoint import Redactor

# A closer waits this many seconds for the lock. It cannot wait forever, since it may be a signal
# handler that has interrupted the very fold that holds the lock.
_LONGEST_FOLD = 0.2
_NOTHING: Iterator[object] = iter(())


class RunClosed(Exception):
    """Unwinds the reading of a run that has been closed."""


class _RunResults(Protocol):
    result: Any
    usage: list[TokenUsage]


class RunRecord(Exclusive):
    """What one run has done to its thread, and the rules for how it ends.

    It is also the lock that lets only one of the run's reader and closer change the thread at a
    time.
    """

    def __init__(
        self,
        request: Request,
        thread: ThreadState,
        middleware: Iterable[Middleware],
        on_warning: OnWarning,
    ) -> None:
        self._start()
        self.thread = thread
        self.pipeline = readers.new_pipeline(middleware, on_warning)
        self.input = request.input
        self.is_closed = self.is_sent = False
        # This says whether a response without events is a success, as a new thread's replay is.
        self.may_be_empty = False
        self.status: RunStatus | None = None
        self.error: Exception | None = None
        self._added = request.added
        self._listener: Listener | None = None
        self._checkpoint = 0
        # This identifies the OS thread that holds the lock, while that may call `on_warning`.
        self._holder: int | None = None
        # Once the run has ended, these are the messages from before it, and those that it added.
        self._left: tuple[list[Message], list[Message]] | None = None
        # These describe the latest run in the response, which may replay earlier ones first.
        self._run_id: str | None = None
        self._ending: Ending | None = None
        self._transcript: dict[str, list[str]] = {}

    def text(self) -> str:
        """Returns the text of the assistant messages that the run streamed."""
        if self.status is None:
            self.thread.reducer.flush()
        texts = []
        for pieces in self._transcript.values():
            # Keeping the joined text spares the next read, since a UI may read at every event.
            count = len(pieces)
            text = "".join(pieces[:count])
            pieces[:count] = [text]
            if text:
                texts.append(text)
        return "\n\n".join(texts)

    def new_messages(self) -> list[Message]:
        """Returns the messages that the agent has added."""
        if not self.is_sent:
            return []
        older, newer = self._left or self.thread.reducer.split_at(self._checkpoint)
        return not_sent(newer, older, self.input["messages"], self._transcript)

    def listen(self, listener: Listener) -> None:
        """Has the reducer tell `listener` of each change that the run makes from now on."""
        self._listener = listener
        if self._take_turn():
            try:
                if self.is_sent and self.status is None:
                    self.thread.reducer.flush()
                    self.thread.reducer.editor.listener = listener
            finally:
                self._end_turn()

    def mark_sent(self, sent_input: RunAgentInput, redactor: Redactor | None) -> None:
        """Notes that the response has begun, which adds the request's new messages to the thread.

        `redactor` keeps the request's credentials out of the run's errors and warnings.
        """
        if self._take_turn():
            try:
                if not self.is_sent and self.status is None:
                    self._begin(sent_input, redactor)
            finally:
                self._end_turn()

    def observe(self, event: Any, kind: int, results: _RunResults) -> None:
        """Records a `RUN_STARTED`, `RUN_FINISHED` or `RUN_ERROR`. The caller holds the lock."""
        if kind == kinds.RUN_STARTED:
            self._run_id, self._transcript, results.usage = event["runId"], {}, []
            self._ending = self.error = results.result = None
            self.thread.reducer.transcribe_into(self._transcript)
        elif kind == kinds.RUN_FINISHED:
            self._ending, results.result = ending_of(event), event.get("result")
            results.usage = event.get("usage", [])
        else:
            message = f"the agent failed: {quote(event['message'])}"
            self._ending, self.error = "failed", RunFailedError(message, code=event.get("code"))
            self.pipeline.output.without_secrets(self.error)
            results.usage = event.get("usage", results.usage)

    def complete(self) -> None:
        """Ends a run whose response ended after `RUN_FINISHED` or `RUN_ERROR`."""
        self.end(self._ending, self.error)

    def take_error(self, error: Exception, sent_input: RunAgentInput) -> bool:
        """Records the error that ended the reading. Returns False if it must also be raised."""
        if isinstance(error, RunClosed) or self.is_closed:
            return True
        if isinstance(error, TruncatedRunError):
            self.pipeline._explain_truncation(error)
        if isinstance(error, CodecError):
            self.pipeline.output.without_secrets(error)  # A transport's error may quote the agent.
        if isinstance(error, TruncatedRunError):
            self.mark_sent(sent_input, None)
            self.end("truncated", error)
            return True
        is_breach = isinstance(error, (DecodeError, InvalidEventError, ProtocolError))
        self.end("unsent" if not self.is_sent else "rejected" if is_breach else "truncated", error)
        return False

    def abandon(self) -> None:
        """Ends the run from any thread. No event is folded after this."""
        self.is_closed = True
        if self.status is None and self._take_turn():
            try:
                if self.is_sent:
                    self._end(
                        "truncated", TruncatedRunError("the run was abandoned before it ended")
                    )
                else:
                    self._end("unsent", None)
            finally:
                self._end_turn()

    def end(self, status: RunStatus | None, error: Exception | None) -> None:
        """Ends the run with this status and error, unless it has ended."""
        if self._take_turn():
            try:
                self._end(status, error)
            finally:
                self._end_turn()

    def _take_turn(self) -> bool:
        """Waits for the lock. Returns False if the run was closed from inside the fold."""
        # `get_ident` allocates, so it is called first: an error between taking the lock and the
        # caller's `try` would leave the lock taken.
        deadline, thread_id = None, get_ident()
        while not self._try_to_claim():
            deadline = deadline or monotonic() + _LONGEST_FOLD
            if self.is_closed and (self._holder == thread_id or monotonic() > deadline):
                return False  # The reader ends the run once the callback has returned.
            sleep(0)
        self._holder = thread_id
        return True

    def _end_turn(self) -> None:
        self._holder = None
        self._release()

    def _begin(self, sent_input: RunAgentInput, redactor: Redactor | None) -> None:
        self.is_sent, self.input = True, sent_input
        if redactor is not None:
            self.pipeline.output._redactors = [*(self.pipeline.output._redactors or ()), redactor]
            self.thread.reducer.editor.redact = redactor._hide_in_message
        tools = {tool["name"] for tool in sent_input.get("tools", ())}
        self.thread.begin_response(self._added, tools)
        self._checkpoint = self.thread.reducer.checkpoint()
        if self._listener is not None:
            self.thread.reducer.flush()
            self.thread.reducer.editor.listener = self._listener

    def _end(self, status: RunStatus | None, error: Exception | None) -> None:
        if self.status is not None:
            return
        # A connection that breaks after the requested run has ended has lost nothing.
        is_cut = error is not None and isinstance(error, TruncatedRunError)
        if is_cut and self._ending and self._run_id in (self.input["runId"], None):
            status, error = self._ending, self.error
        if self.error not in (None, error) and isinstance(error, CodecError):
            error.args = (f"{error}; before that, {self.error}",)
        try:
            if self.is_sent:
                self.thread.reducer.transcribe_into(None)
                if not self._ending:
                    self.thread.cut_run()  # It may warn, and the handler may raise.
        finally:
            if self.is_sent:
                self.thread.reducer.editor.listener = self.thread.reducer.editor.redact = None
                self._left = self.thread.reducer.split_at(self._checkpoint)
            self.error, self.status = error, status


class FoldingChecker(EventChecker):
    """Checks the events of a response, and folds each into the thread as it is delivered.

    If `sent` came from `decode_events` or `adecode_events`, continuations skip the pipeline.
    """

    def __init__(self, sent: object, record: RunRecord, results: _RunResults) -> None:
        self._record, self._results = record, results
        self._join(self._record.pipeline, decoder_behind(sent))
        # This is the item that a continuation belongs to, if that is a chunk.
        self._chunked: ChunkedItem | None = None
        # This is a continuation that waits to be delivered.
        self._continuation: Any = None

    def next_from(self, sent: Iterator[object]) -> Event | None:
        """Reads from `sent` until there is an event to deliver. Returns None at the end."""
        event = self._produce() if self._pipeline.has_more else None
        while event is None and not self._is_finished:
            if self._record.is_closed:
                raise RunClosed
            item = next(sent, self)
            if item is self:
                self._is_finished = True
            else:
                self._accept(item)
            event = self._produce()
        return event

    def next_decoded(self, chunk: bytes | None) -> Event | None:
        """Returns the next event from the decoder itself, or None if that needs more bytes.

        `chunk` is the next piece of the body, if there is a new one. An empty one ends the body.
        """
        decoder = self._decoder
        assert decoder is not None
        if chunk:
            decoder.push(chunk)
        elif chunk is not None:
            decoder.finish()
        event: Event | None = self._produce() if self._pipeline.has_more else None
        while event is None and not self._is_finished:
            item = decoder.take()
            if item is not None:
                self._accept(item)
            elif decoder._is_finished:
                self._is_finished = True
            else:
                return None
            event = self._produce()
        return event

    def release_decoder(self) -> None:
        """Stops the decoder from reporting continuations, since its transport may read on."""
        if self._decoder is not None:
            self._decoder._expect_no_continuation()

    def _accept(self, chunk: Any) -> None:
        decoder = self._decoder
        if decoder is not None and decoder._gave_continuation():
            chunked = self._chunked
            self._continuation = chunk if chunked is None else chunked.delta_event(chunk)
            return
        EventChecker._accept(self, chunk)
        if decoder is not None:
            watched_kinds = readers.watched_kinds_of(self._pipeline)
            self._chunked = readers.arm_continuations(self._pipeline, decoder, watched_kinds)

    def _produce(self) -> Event | None:
        record, view = self._record, self._pipeline.view
        if record.is_closed:
            raise RunClosed
        event: Event | None = self._continuation
        viewed, self._continuation = view.event, None
        is_continuation = event is not None
        if event is None:
            if self._is_finished and record.may_be_empty and self._pipeline.output.index < 0:
                record._ending = "success"
                return None
            event = EventChecker._produce(self)
            if event is None:
                return None
        if not record._try_to_claim():
            raise RunClosed
        try:
            if record.is_closed:
                raise RunClosed
            # For a continuation, the view still has the kind and the id of the delta before it.
            is_delta = is_continuation or (event is viewed and view.phase == kinds.DELTA)
            if not (is_delta and record.thread.reducer.append_delta(view, event, is_continuation)):
                record._holder = get_ident()
                self._fold(event, event is viewed)
        finally:
            record._end_turn()
        return event

    def _fold(self, event: Event, is_viewed: bool) -> None:
        thread, kind = self._record.thread, self._pipeline.view.kind
        if is_viewed:
            thread.reducer.apply_as(event, kind)
        else:
            kind = thread.reducer.apply(event)
        thread.observe(event, kind)
        if kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._record.observe(event, kind, self._results)


# This generator opens the transport, and yields once: a checker, and the events as they were sent.
# It is resumed when the events end, and any error from reading them is thrown into it.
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
        event = self.next_event()
        if event is None:
            raise StopIteration
        return event

    def next_event(self) -> Event | None:
        """Returns the next event, or None once the run has ended."""
        event = None
        if self._try_to_claim():
            try:
                event = self._step()
            finally:
                self._release()
                if self._is_closed:
                    self._disconnect()
        elif not self._is_closed:
            raise already_running()
        return event

    def close(self) -> None:
        """Abandons the run, unless it has ended."""
        if not self._is_closed:
            self._is_closed = True
            self._on_closed()
            self._disconnect()

    def _step(self) -> Event | None:
        if self._checker is None:
            self._checker, self._sent = next(self._connection, (None, _NOTHING))
            if self._checker is None:
                return None
        try:
            event = self._checker.next_from(self._sent)
        except BaseException as error:
            self._let_go()
            # The generator stops if it has recorded the error. `RunClosed` comes back if the
            # garbage collector has already closed the generator.
            with suppress(RunClosed, StopIteration):
                self._connection.throw(error)
            return None
        if event is None:
            self._let_go()
            next(self._connection, None)
        return event

    def _let_go(self) -> None:
        self._checker, self._sent = None, _NOTHING

    def _disconnect(self) -> None:
        # If another thread is in `next_event`, that call disconnects when it returns.
        if self._try_to_claim():
            try:
                self._let_go()
                self._connection.close()
            finally:
                self._release()
