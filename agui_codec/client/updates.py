"""What changed in a thread as a run was read, in a form that is ready to render."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias

from agui_codec.conversation.arguments import parse_so_far
from agui_codec.conversation.editing import Change
from agui_codec.conversation.thread import ThreadState
from agui_codec.events import (
    ActivityMessage,
    Event,
    Interrupt,
    Message,
    ToolCall,
    ToolMessage,
)
from agui_codec.pipeline.ordering import Ending

if TYPE_CHECKING:
    from agui_codec.pipeline.adapters import ClosingIterator

# How a run ended. `Ending` is "success", "interrupted", "cancelled" or "failed".
RunStatus: TypeAlias = Literal[Ending, "truncated", "rejected", "unsent"]


class _TextSoFar:
    """A text as it stood at one update. Updates share the pieces, so making one copies no text."""

    def __init__(self, pieces: list[str], length: int) -> None:
        self._pieces, self._count, self.length = pieces, len(pieces), length

    def __str__(self) -> str:
        return "".join(self._pieces[: self._count])

    def __add__(self, delta: str) -> _TextSoFar:
        self._pieces.append(delta)
        return _TextSoFar(self._pieces, self.length + len(delta))


@dataclass(eq=False, slots=True)
class TextUpdate:
    """Text was added to a message, or to the agent's reasoning."""

    kind: Literal["text", "reasoning"]
    message_id: str
    delta: str
    message: Message
    _text: _TextSoFar

    @property
    def text(self) -> str:
        """The whole text of the message, up to and including `delta`."""
        return str(self._text)


@dataclass(eq=False, slots=True)
class ToolCallUpdate:
    """A tool call began, got more of its arguments, or became complete."""

    kind: Literal["tool_call"]
    tool_call_id: str
    name: str
    delta: str
    is_complete: bool
    message: Message
    _text: _TextSoFar

    @property
    def text(self) -> str:
        """The text of the arguments, up to and including `delta`."""
        return str(self._text)

    @property
    def arguments(self) -> Any:
        """The arguments so far, closed and parsed on each read, or None if they are not JSON."""
        return parse_so_far(self.text)


@dataclass(eq=False, slots=True)
class ToolResultUpdate:
    """The agent gave the result of a tool call. `name` is None if the thread lacks the call."""

    kind: Literal["tool_result"]
    tool_call_id: str
    name: str | None
    content: Any
    message: ToolMessage


@dataclass(eq=False, slots=True)
class MessagesUpdate:
    """Messages were replaced, moved or removed, as by a snapshot, so all must be drawn again."""

    kind: Literal["messages"]
    _thread: ThreadState

    @property
    def messages(self) -> list[Message]:
        """The session's messages as they are now."""
        return self._thread.messages()


@dataclass(eq=False, slots=True)
class StateUpdate:
    """The state changed. `state` is the session's own, which later patches change in place."""

    kind: Literal["state"]
    state: Any


@dataclass(eq=False, slots=True)
class ActivityUpdate:
    """An activity appeared or changed. Later patches change `message` in place."""

    kind: Literal["activity"]
    message_id: str
    message: ActivityMessage


@dataclass(eq=False, slots=True)
class InterruptUpdate:
    """The run ended with this question for the application. Each interrupt has one update."""

    kind: Literal["interrupt"]
    interrupt: Interrupt


@dataclass(eq=False, slots=True)
class DoneUpdate:
    """The run has ended, with this `status` and `error`. It is always the last update."""

    kind: Literal["done"]
    status: RunStatus
    error: Exception | None


# One item of `run.updates()`. Its `kind` tells which class it has.
Update: TypeAlias = (
    TextUpdate
    | ToolCallUpdate
    | ToolResultUpdate
    | MessagesUpdate
    | StateUpdate
    | ActivityUpdate
    | InterruptUpdate
    | DoneUpdate
)


class _EndingRun(Protocol):
    @property
    def status(self) -> RunStatus | None: ...

    @property
    def error(self) -> Exception | None: ...


class UpdateQueue:
    """Listens to a thread's reducer, and holds the updates that nobody has taken yet."""

    def __init__(self, thread: ThreadState) -> None:
        self.waiting: deque[Update] = deque()
        self.is_done = False
        self._thread = thread
        # By the `id()` of a message or a call, which is held so that no other gets that number.
        self._texts: dict[int, tuple[object, _TextSoFar]] = {}

    def add(self, change: Change, message: Any, call: ToolCall | None, delta: str) -> None:
        """Takes a change from the reducer."""
        update: Update
        if change == "text":
            kind: Literal["text", "reasoning"]
            kind = "reasoning" if message["role"] == "reasoning" else "text"
            text = self._text_of(message, message["content"], delta)
            update = TextUpdate(kind, message["id"], delta, message, text)
        elif change == "tool_result":
            name = None if call is None else call["function"]["name"]
            update = ToolResultUpdate(
                change, message["toolCallId"], name, message["content"], message
            )
        elif call is not None:
            name, is_complete = call["function"]["name"], change == "tool_call_end"
            text = self._text_of(call, call["function"]["arguments"], delta)
            update = ToolCallUpdate(
                "tool_call", call["id"], name, delta, is_complete, message, text
            )
        elif change == "state":
            update = StateUpdate(change, self._thread.reducer.state)
        elif change == "activity":
            update = ActivityUpdate(change, message["id"], message)
        else:
            self._texts.clear()
            update = MessagesUpdate("messages", self._thread)
        self.waiting.append(update)

    def finish(self, run: _EndingRun, raised: Exception | None) -> None:
        """Adds the last updates of a run that has ended, or whose reading raised an error."""
        if not self.is_done:
            self.is_done, status = True, run.status or "truncated"
            if status == "interrupted":
                self.waiting += [InterruptUpdate("interrupt", e) for e in self._thread.interrupts]
            self.waiting.append(DoneUpdate("done", status, raised or run.error))

    def _text_of(self, item: object, whole: str, delta: str) -> _TextSoFar:
        known = self._texts.get(id(item))
        if known is None or known[1].length + len(delta) != len(whole):
            text = _TextSoFar([whole], len(whole))
        else:
            text = known[1] + delta
        self._texts[id(item)] = item, text
        return text


class UpdateIterator(Iterator[Update]):
    """Reads a sync run for its updates. Dropping it abandons the run."""

    def __init__(self, run: _EndingRun, events: ClosingIterator[Event], queue: UpdateQueue) -> None:
        self._run, self._events, self._queue = run, events, queue

    def __next__(self) -> Update:
        queue = self._queue
        while not queue.waiting:
            if queue.is_done:
                raise StopIteration
            try:
                next(self._events)
            except StopIteration:
                queue.finish(self._run, None)
            except Exception as error:
                if self._run.status is None:
                    raise  # Somebody else is reading the run.
                queue.finish(self._run, error)
        return queue.waiting.popleft()

    def close(self) -> None:
        """Abandons the run, unless it has ended."""
        self._events.close()


class AsyncUpdateIterator:
    """Reads an async run for its updates.

    It is no generator, so that dropping it abandons the run at once, and not on a later turn of the
    event loop.
    """

    def __init__(
        self, run: _EndingRun, events: AsyncGenerator[Event, None], queue: UpdateQueue
    ) -> None:
        self._run, self._events, self._queue = run, events, queue

    def __aiter__(self) -> AsyncUpdateIterator:
        return self

    async def __anext__(self) -> Update:
        queue = self._queue
        while not queue.waiting:
            if queue.is_done:
                raise StopAsyncIteration
            try:
                await anext(self._events)
            except StopAsyncIteration:
                queue.finish(self._run, None)
            except Exception as error:
                if self._run.status is None:
                    raise  # Somebody else is reading the run.
                queue.finish(self._run, error)
        return queue.waiting.popleft()

    async def aclose(self) -> None:
        """Abandons the run, unless it has ended."""
        await self._events.aclose()
