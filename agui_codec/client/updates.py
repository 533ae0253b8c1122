"""What changed in a thread as a run was read, in a form that is ready to render.

The reducer reports each change to an `UpdateQueue`. Subagents, steps and custom events change
nothing in the thread, so their updates are made from the events, as the iterator reads them.

A UI may read the whole text or the arguments at every delta, or never, or long afterwards and on
another thread. So an update holds no text of its own, only a length within a `_GrowingText` that
all the updates of its message or call share. Each read goes on from the one before it, which keeps
reading at every delta cheap.
"""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any, Literal, Protocol, TypeAlias

from agui_codec.client.partial_json import PartialJson, parse_so_far
from agui_codec.client.run_events import RunIterator
from agui_codec.conversation.editing import Change, Listener
from agui_codec.conversation.thread import ThreadState
from agui_codec.events import (
    ActivityMessage,
    Event,
    Interrupt,
    Message,
    ToolCall,
    ToolMessage,
)
from agui_codec.pipeline.ordering import RunStatus as RunStatus


class _GrowingText:
    """The text of one message or call, which can be read as it stood at any length.

    What has been joined or parsed is kept for the next read. A reader takes that out of its list
    while it works, so a second thread finds none, and starts again from the pieces.
    """

    def __init__(self, start: str) -> None:
        self.pieces, self.length = [start], len(start)
        # Each pair is the joined text of the first pieces, and their number. CPython extends a
        # string in place only if nothing else refers to it, and a UI keeps the text that it shows.
        # So two strings take turns, and the one that is extended is free again.
        self._joined = [("", 0), ("", 0)]
        self._parsers: list[PartialJson] = []

    def __reduce__(self) -> tuple[object, ...]:
        return _GrowingText, ("".join(self.pieces),)

    def until(self, length: int) -> str:
        try:
            text, count = self._joined.pop(0)
        except IndexError:
            text, count = "", 0
        if len(text) < length:
            pieces = self.pieces[count:]
            count += len(pieces)
            text += "".join(pieces)
        self._joined.append((text, count))
        return text[:length]

    def parsed_until(self, length: int) -> Any:
        try:
            parser = self._parsers.pop()
        except IndexError:
            parser = PartialJson()
        if parser.length > length:
            parser = PartialJson()
        parser.feed(self.until(length)[parser.length :])
        value = parser.value()
        self._parsers.append(parser)
        return value


# A `TextUpdate` or a `ToolCallUpdate` is made for every delta. Unlike the other updates they are
# not dataclasses, so that they can be compiled.
class TextUpdate:
    """TextUpdate(message_id, delta, message, text, length)
--

    Text was added to a message, or to the agent's reasoning. Only `run.updates()` makes these.
    """  # fmt: skip

    def __init__(
        self, message_id: str, delta: str, message: Message, text: _GrowingText, length: int
    ) -> None:
        self._message_id, self._delta, self._message = message_id, delta, message
        self._text, self._length = text, length

    def __reduce__(self) -> tuple[object, ...]:
        return TextUpdate, (self._message_id, self._delta, self._message, self._text, self._length)

    def __repr__(self) -> str:
        return _described(self, "kind", "message_id", "delta")

    @property
    def kind(self) -> Literal["text", "reasoning"]:
        """This is "reasoning" for a reasoning message, and "text" for any other."""
        return "reasoning" if self._message["role"] == "reasoning" else "text"

    @property
    def message_id(self) -> str:
        """The id of the message."""
        return self._message_id

    @property
    def delta(self) -> str:
        """The text that was added."""
        return self._delta

    @property
    def message(self) -> Message:
        """The session's own message, which goes on changing. It has the role, and any
        `subagentRunId`.
        """
        return self._message

    @property
    def text(self) -> str:
        """The whole text of the message, up to and including `delta`.

        It stays the same whenever you read it, costs nothing until you do, and is cheap enough to
        read at every update.
        """
        return self._text.until(self._length)


class ToolCallUpdate:
    """ToolCallUpdate(tool_call_id, name, delta, is_complete, message, text, length)
--

    A tool call began, got more of its arguments, or became complete.

    Only `run.updates()` makes these, and they are for display. Carry out only the calls that are in
    `session.pending_tool_calls` once the run has ended. A call that may repeat an earlier one is
    reported only when its arguments have arrived and shown it to be new.
    """  # fmt: skip

    def __init__(
        self,
        tool_call_id: str,
        name: str,
        delta: str,
        is_complete: bool,
        message: Message,
        text: _GrowingText,
        length: int,
    ) -> None:
        self._tool_call_id, self._name, self._is_complete = tool_call_id, name, is_complete
        self._delta, self._message, self._text, self._length = delta, message, text, length

    def __reduce__(self) -> tuple[object, ...]:
        fields = self._tool_call_id, self._name, self._delta, self._is_complete, self._message
        return ToolCallUpdate, (*fields, self._text, self._length)

    def __repr__(self) -> str:
        return _described(self, "tool_call_id", "name", "delta", "is_complete")

    @property
    def kind(self) -> Literal["tool_call"]:
        """Always "tool_call"."""
        return "tool_call"

    @property
    def tool_call_id(self) -> str:
        """The id of the call."""
        return self._tool_call_id

    @property
    def name(self) -> str:
        """The name of the tool."""
        return self._name

    @property
    def delta(self) -> str:
        """The text that was added to the arguments. It is empty if the call only began or ended."""
        return self._delta

    @property
    def is_complete(self) -> bool:
        """Whether all of the arguments have arrived."""
        return self._is_complete

    @property
    def message(self) -> Message:
        """The session's own message that holds the call, which goes on changing."""
        return self._message

    @property
    def text(self) -> str:
        """The text of the arguments, up to and including `delta`."""
        return self._text.until(self._length)

    @property
    def arguments(self) -> Any:
        """The arguments as they stood at this update, parsed as if their JSON had been closed.

        `{"city":"Os` gives `{"city": "Os"}`, no text gives `{}`, and malformed text gives None. You
        may read this at every update, since parsing goes on from the last read. Each read copies
        only the arrays and objects that are still open, so it takes time in proportion to their
        number of members. Until the call is complete, its updates share those that have ended, so
        copy one before you change it.
        """
        if self._is_complete:
            return parse_so_far(self.text)
        return self._text.parsed_until(self._length)


def _described(update: object, *names: str) -> str:
    fields = ", ".join([f"{name}={getattr(update, name)!r}" for name in names])
    return f"{type(update).__name__}({fields})"


@dataclass(eq=False, slots=True)
class ToolResultUpdate:
    """The agent gave the result of a tool call.

    Attributes:
        kind: Always "tool_result".
        tool_call_id: The id of the call.
        name: The name of the tool, or None if the thread lacks the call.
        content: The result, as text or a list of content parts.
        message: The session's own tool message.
    """

    kind: Literal["tool_result"]
    tool_call_id: str
    name: str | None
    content: Any
    message: ToolMessage


@dataclass(eq=False, slots=True)
class MessagesUpdate:
    """Messages were replaced, moved or removed, as by a snapshot, so all must be drawn again.

    Attributes:
        kind: Always "messages".
    """

    kind: Literal["messages"]
    _thread: Any  # A `ThreadState`, a name that the compiled module does not keep for type hints.

    @property
    def messages(self) -> list[Message]:
        """The session's messages as they are now."""
        messages: list[Message] = self._thread.messages()
        return messages


@dataclass(eq=False, slots=True)
class StateUpdate:
    """The shared state changed.

    Attributes:
        kind: Always "state".
        state: The session's own state, which later patches change in place.
    """

    kind: Literal["state"]
    state: Any


@dataclass(eq=False, slots=True)
class ActivityUpdate:
    """An activity appeared or changed.

    Attributes:
        kind: Always "activity".
        message_id: The id of the activity's message.
        message: The session's own message, which later patches change in place.
    """

    kind: Literal["activity"]
    message_id: str
    message: ActivityMessage


@dataclass(eq=False, slots=True)
class SubagentUpdate:
    """A subagent started or ended.

    The name, the description and the parents come from the subagent's start, and are None if the
    updates began after it.

    Attributes:
        kind: Always "subagent".
        subagent_run_id: The id that the subagent's events and messages carry.
        status: "started", "finished", "failed" or "suspended". A suspended subagent waits for the
            application, and may go on in a later run.
        name: The subagent's name.
        description: Its description, or None.
        parent_subagent_run_id: The id of the subagent that started it, or None.
        parent_tool_call_id: The id of the call that started it, or None.
        result: The result of a finished subagent, or None.
        error: The message of a failed subagent, or None.
        code: The error code of a failed subagent, or None.
    """

    kind: Literal["subagent"]
    subagent_run_id: str
    status: Literal["started", "finished", "suspended", "failed"]
    name: str | None
    description: str | None
    parent_subagent_run_id: str | None
    parent_tool_call_id: str | None
    result: Any
    error: str | None
    code: str | None


@dataclass(eq=False, slots=True)
class StepUpdate:
    """A step started or finished.

    Attributes:
        kind: Always "step".
        name: The step's name.
        status: "started" or "finished".
        subagent_run_id: The id of the subagent whose step it is, or None for the agent's own.
    """

    kind: Literal["step"]
    name: str
    status: Literal["started", "finished"]
    subagent_run_id: str | None


@dataclass(eq=False, slots=True)
class CustomUpdate:
    """The agent sent a `CUSTOM` event.

    Attributes:
        kind: Always "custom".
        name: The event's name.
        value: The event's value.
        subagent_run_id: The id of the subagent that sent it, or None for the agent itself.
    """

    kind: Literal["custom"]
    name: str
    value: Any
    subagent_run_id: str | None


@dataclass(eq=False, slots=True)
class InterruptUpdate:
    """The run ended with a question for the application. Each open interrupt has one update, just
    before the `DoneUpdate`.

    Attributes:
        kind: Always "interrupt".
        interrupt: The question, which `session.resume` answers by its `id`.
    """

    kind: Literal["interrupt"]
    interrupt: Interrupt


@dataclass(eq=False, slots=True)
class DoneUpdate:
    """The run has ended. This is always the last update.

    Attributes:
        kind: Always "done".
        status: How the run ended, as in `run.status`.
        error: The error that kept the run from finishing, or None. It is not raised.
    """

    kind: Literal["done"]
    status: RunStatus
    error: Exception | None


# This is one item of `run.updates()`. Its `kind` tells which class it has.
Update: TypeAlias = (
    TextUpdate
    | ToolCallUpdate
    | ToolResultUpdate
    | MessagesUpdate
    | StateUpdate
    | ActivityUpdate
    | SubagentUpdate
    | StepUpdate
    | CustomUpdate
    | InterruptUpdate
    | DoneUpdate
)


class _EndingRun(Protocol):
    @property
    def status(self) -> RunStatus | None: ...

    @property
    def error(self) -> Exception | None: ...


class UpdateQueue(Listener):
    """Listens to a thread's reducer, and holds the updates that nobody has taken yet."""

    def __init__(self, thread: ThreadState) -> None:
        self.is_done = False
        # Most events give one update, which then never touches the deque.
        self._first: Update | None = None
        self._later: deque[Update] | None = None
        self._thread = thread
        # The key is the `id()` of a message or a call, which is held so that no other gets that id.
        self._texts: dict[int, tuple[object, _GrowingText]] = {}
        # Nearly every delta continues the message or the call of the one before it.
        self._last_item: object = None
        self._last_text: _GrowingText | None = None
        # This holds the SUBAGENT_STARTED event of each active subagent.
        self._subagents: dict[str, Any] = {}

    def on_text(self, message: Any, call: ToolCall | None, added: str, whole: str) -> None:
        if call is None:
            text = self._text_of(message, whole, added)
            update = TextUpdate.__new__(TextUpdate)  # Compiled, this is far cheaper than a call.
            update._message_id, update._delta, update._message = message["id"], added, message
            update._text, update._length = text, text.length
            self._put(update)
        else:
            self._put_call(message, call, added, False)

    def on_change(self, change: Change, message: Any, call: ToolCall | None) -> None:
        if change == "tool_result":
            name = None if call is None else call["function"]["name"]
            call_id, content = message["toolCallId"], message["content"]
            self._put(ToolResultUpdate(change, call_id, name, content, message))
        elif call is not None:
            self._put_call(message, call, "", change == "tool_call_end")
        elif change == "state":
            self._put(StateUpdate(change, self._thread.reducer.state))
        elif change == "activity":
            self._put(ActivityUpdate(change, message["id"], message))
        else:
            self._texts.clear()
            self._last_item = self._last_text = None
            self._put(MessagesUpdate("messages", self._thread))

    def take(self) -> Update | None:
        """Returns the oldest update, or None if none is waiting."""
        # A thread that closes the run may add an update meanwhile. Looking in this order is safe,
        # since `_first` is never filled while the deque holds any.
        later = self._later if self._later is not None and len(self._later) > 0 else None
        update = self._first
        if update is not None:
            self._first = None
        elif later is not None:
            update = later.popleft()
        return update

    def follow(self, run: _EndingRun, event: Event | None) -> None:
        """Takes the event that has just been read and folded, or None at the end of the run."""
        if event is None:
            self.finish(run, None)
        elif self._first is None:
            self._observe(event)

    def _put(self, update: Update) -> None:
        if self._first is None and (self._later is None or len(self._later) == 0):
            self._first = update
        elif self._later is None:
            self._later = deque([update])
        else:
            self._later.append(update)

    def _put_call(self, message: Message, call: ToolCall, added: str, is_complete: bool) -> None:
        function = call["function"]
        text = self._text_of(call, function["arguments"], added)
        update = ToolCallUpdate.__new__(ToolCallUpdate)
        update._tool_call_id, update._name, update._message = call["id"], function["name"], message
        update._delta, update._is_complete = added, is_complete
        update._text, update._length = text, text.length
        self._put(update)

    def _observe(self, event: Any) -> None:
        """Makes the update, if there is one, for an event that has left the thread as it was."""
        event_type = event["type"]
        if event_type == "CUSTOM":
            name, owner = event["name"], event.get("subagentRunId")
            self._put(CustomUpdate("custom", name, event.get("value"), owner))
        elif event_type in ("STEP_STARTED", "STEP_FINISHED"):
            status: Any = "started" if event_type == "STEP_STARTED" else "finished"
            name, owner = event["stepName"], event.get("subagentRunId")
            self._put(StepUpdate("step", name, status, owner))
        elif event_type in ("SUBAGENT_STARTED", "SUBAGENT_FINISHED", "SUBAGENT_ERROR"):
            self._put(self._subagent_update(event))

    def finish(self, run: _EndingRun, raised: Exception | None) -> None:
        """Adds the last updates of a run that has ended, or whose reading raised an error."""
        if not self.is_done:
            self.is_done, status = True, run.status or "truncated"
            if status == "interrupted":
                for interrupt in self._thread.interrupts:
                    self._put(InterruptUpdate("interrupt", interrupt))
            self._put(DoneUpdate("done", status, raised or run.error))

    def _text_of(self, item: object, whole: str, delta: str) -> _GrowingText:
        """Returns the text of a message or a call that `delta` has just extended to `whole`.

        If the lengths show that it has changed in some other way, a new text begins.
        """
        text = self._last_text
        if item is not self._last_item:
            text = self._texts[id(item)][1] if id(item) in self._texts else None
        if text is None or text.length + len(delta) != len(whole):
            text = _GrowingText(whole)
            self._texts[id(item)] = item, text
        else:
            text.pieces.append(delta)
            text.length = len(whole)
        self._last_item, self._last_text = item, text
        return text

    def _subagent_update(self, event: Any) -> SubagentUpdate:
        subagent_id = event["subagentRunId"]
        status: Literal["started", "finished", "suspended", "failed"]
        if event["type"] == "SUBAGENT_STARTED":
            status, start = "started", event
            self._subagents[subagent_id] = event
        else:
            is_suspended = event.get("outcome", {}).get("type") == "suspended"
            status = "suspended" if is_suspended else "finished"
            status = "failed" if event["type"] == "SUBAGENT_ERROR" else status
            start = self._subagents.pop(subagent_id, {})
        return SubagentUpdate(
            "subagent",
            subagent_id,
            status,
            name=start.get("name"),
            description=start.get("description"),
            parent_subagent_run_id=start.get("parentSubagentRunId"),
            parent_tool_call_id=start.get("parentToolCallId"),
            result=event.get("result"),
            error=event.get("message"),
            code=event.get("code"),
        )


class UpdateIterator:
    """Reads a sync run for its updates. Dropping it abandons the run."""

    def __init__(self, run: _EndingRun, events: RunIterator, queue: UpdateQueue) -> None:
        self._run, self._events, self._queue = run, events, queue

    def __iter__(self) -> UpdateIterator:
        return self

    def __next__(self) -> Update:
        queue = self._queue
        while (update := queue.take()) is None:
            if queue.is_done:
                raise StopIteration
            try:
                event = self._events.next_event()
            except Exception as error:
                if self._run.status is None:
                    raise  # Somebody else is reading the run.
                queue.finish(self._run, error)
            else:
                queue.follow(self._run, event)
        return update

    def close(self) -> None:
        """Abandons the run, unless it has ended."""
        self._events.close()


class AsyncUpdateIterator:
    """Reads an async run for its updates.

    It is not a generator, so that dropping it abandons the run at once, and not on a later turn of
    the event loop.
    """

    def __init__(
        self, run: _EndingRun, events: AsyncGenerator[Event, None], queue: UpdateQueue
    ) -> None:
        self._run, self._events, self._queue = run, events, queue

    def __aiter__(self) -> AsyncUpdateIterator:
        return self

    async def __anext__(self) -> Update:
        queue = self._queue
        while (update := queue.take()) is None:
            if queue.is_done:
                raise StopAsyncIteration
            try:
                event = await anext(self._events, None)
            except Exception as error:
                if self._run.status is None:
                    raise  # Somebody else is reading the run.
                queue.finish(self._run, error)
            else:
                queue.follow(self._run, event)
        return update

    async def aclose(self) -> None:
        """Abandons the run, unless it has ended."""
        await self._events.aclose()
