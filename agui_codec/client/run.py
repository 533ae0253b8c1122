"""One run of a session: its events, and how it ended."""

import weakref
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any, Generic, Literal, TypeVar

from agui_codec._base.display import quote
from agui_codec.client.thread import ThreadState
from agui_codec.client.transport import AsyncTransport, Transport
from agui_codec.errors import (
    DecodeError,
    InvalidEventError,
    ProtocolError,
    RunFailedError,
    TruncatedRunError,
)
from agui_codec.events import Event, RunAgentInput
from agui_codec.pipeline.endings import Ending, ending_of
from agui_codec.pipeline.pipeline import Pipeline

Status = Ending | Literal["truncated", "rejected", "unsent"]
AnyTransport = TypeVar("AnyTransport")
Events = TypeVar("Events")


class BaseRun(Generic[AnyTransport]):
    """Nothing is sent until it is iterated or waited for. Leaving the loop early abandons it."""

    def __init__(
        self,
        transport: AnyTransport,
        run_input: RunAgentInput,
        thread: ThreadState,
        pipeline: Pipeline,
        on_sent: Callable[[], None],
    ) -> None:
        self.input = run_input
        self.result: Any = None
        self._transport = transport
        self._thread = thread
        self._pipeline = pipeline
        self._on_sent = on_sent
        self._is_sent = False
        # Weak, so that a loop that is left drops the events, and with them the connection.
        self._events: Callable[[], Any] | None = None
        self._status: Status | None = None
        self._error: Exception | None = None
        # Of the latest run in the body, which may replay earlier ones first.
        self._run_id: str | None = None
        self._ending: Ending | None = None
        self._texts: dict[str, list[str]] = {}

    @property
    def status(self) -> Status | None:
        """How it ended, or None while it has not."""
        if self._events is not None and self._events() is None:
            self._abandon()
        return self._status

    @property
    def error(self) -> Exception | None:
        """Why it did not finish, if it did not."""
        return self._error if self.status else None

    @property
    def text(self) -> str:
        """The text of the assistant messages that it streamed, with blank lines between them."""
        return "\n\n".join(filter(None, map("".join, self._texts.values())))

    def _events_from(self, read: Callable[[bool], Events]) -> Events:
        """The iteration that is under way, or a new one, which is empty if the run has ended."""
        events: Events | None = self._under_way()
        if events is None:
            events = read(self.status is not None)
            self._events = weakref.ref(events)
        return events

    def _under_way(self) -> Any:
        return self._events() if self._events else None

    def _mark_sent(self) -> None:
        if not self._is_sent:
            self._is_sent = True
            self._on_sent()

    def _fold(self, item: object) -> Iterator[Event]:
        for event in self._pipeline.feed(item):
            self._thread.apply(event)
            self._follow(event)
            yield event

    def _follow(self, event: Any) -> None:
        if event["type"] == "TEXT_MESSAGE_CONTENT":
            self._texts.get(event["messageId"], []).append(event["delta"])
        elif event["type"] == "TEXT_MESSAGE_START":
            if event.get("role", "assistant") == "assistant" and "subagentRunId" not in event:
                self._texts.setdefault(event["messageId"], [])
        elif event["type"] == "RUN_STARTED":
            self._run_id, self._texts = event["runId"], {}
            self._ending = self._error = self.result = None
        elif event["type"] == "RUN_FINISHED":
            self._ending, self.result = ending_of(event), event.get("result")
        elif event["type"] == "RUN_ERROR":
            message = f"the agent failed: {quote(event['message'])}"
            self._ending, self._error = "failed", RunFailedError(message, code=event.get("code"))

    @contextmanager
    def _recording_status(self) -> Iterator[None]:
        try:
            yield
            self._pipeline.finish()
            self._status = self._ending
        except TruncatedRunError as error:
            self._mark_sent()
            self._cut_short(error)
        except Exception as error:
            is_breach = isinstance(error, DecodeError | InvalidEventError | ProtocolError)
            self._status = (
                "unsent" if not self._is_sent else "rejected" if is_breach else "truncated"
            )
            self._error = error
            raise
        finally:
            self._abandon()

    def _cut_short(self, error: TruncatedRunError) -> None:
        # Once the run that was asked for has ended, nothing is lost with the connection.
        if self._ending and self._run_id in (self.input["runId"], None):
            self._status = self._ending
        else:
            self._status, self._error = "truncated", error

    def _abandon(self) -> None:
        if self._status is not None:
            return
        if not self._is_sent:
            self._status = "unsent"
        elif self._ending:
            self._status = self._ending
        else:
            self._cut_short(TruncatedRunError("the run was abandoned before it ended"))


class Run(BaseRun[Transport]):
    def __iter__(self) -> Generator[Event, None, None]:
        return self._events_from(self._read)

    def wait(self) -> "Run":
        """Read the run to its end."""
        for _ in self:
            pass
        return self

    def close(self) -> None:
        """Abandon the run, unless it has ended."""
        if events := self._under_way():
            events.close()
        self._abandon()

    def __enter__(self) -> "Run":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read(self, has_ended: bool) -> Generator[Event, None, None]:
        if not has_ended:
            with self._recording_status(), self._transport.run(self.input) as items:
                self._mark_sent()
                for item in items:
                    yield from self._fold(item)


class AsyncRun(BaseRun[AsyncTransport]):
    def __aiter__(self) -> AsyncGenerator[Event, None]:
        return self._events_from(self._read)

    async def wait(self) -> "AsyncRun":
        """Read the run to its end. Awaiting the run does the same."""
        async for _ in self:
            pass
        return self

    def __await__(self) -> Generator[Any, None, "AsyncRun"]:
        return self.wait().__await__()

    async def aclose(self) -> None:
        """Abandon the run, unless it has ended."""
        if events := self._under_way():
            await events.aclose()
        self._abandon()

    async def __aenter__(self) -> "AsyncRun":
        # Held, so that leaving the block closes the connection, rather than the event loop later.
        self._held = aiter(self)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def _read(self, has_ended: bool) -> AsyncGenerator[Event, None]:
        if not has_ended:
            with self._recording_status():
                async with self._transport.run(self.input) as items:
                    self._mark_sent()
                    async for item in items:
                        for event in self._fold(item):
                            yield event
