"""What the sync and the async run share: how a run ends, and what it leaves behind."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, Generic, Literal, NamedTuple, TypeAlias, TypeVar

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.client.following import Follower, Gate, RunClosed
from agui_codec.client.thread import ThreadState
from agui_codec.errors import (
    CodecError,
    DecodeError,
    InvalidEventError,
    ProtocolError,
    RunFailedError,
    TruncatedRunError,
)
from agui_codec.events import RunAgentInput, TokenUsage
from agui_codec.pipeline.endings import Ending, ending_of
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.streams.checking import decoder_behind

RunStatus: TypeAlias = Literal[Ending, "truncated", "rejected", "unsent"]
AnyTransport = TypeVar("AnyTransport")


class Request(NamedTuple):
    input: RunAgentInput
    # The messages that join the thread once an answer begins.
    added: Sequence[JsonObject]


class BaseRun(Generic[AnyTransport]):
    """Nothing is sent until it is iterated or waited for. Leaving the loop early abandons it."""

    def __init__(
        self, transport: AnyTransport, request: Request, thread: ThreadState, pipeline: Pipeline
    ) -> None:
        self.input = request.input
        self.result: Any = None
        self.usage: list[TokenUsage] = []
        self._transport = transport
        self._added = request.added
        self._thread = thread
        self._pipeline = pipeline
        self._gate = Gate()
        self._is_sent = False
        # Weak, so that a loop that is left drops the events, and with them the connection.
        self._events: Callable[[], Any] | None = None
        self._status: RunStatus | None = None
        self._error: Exception | None = None
        # Of the latest run in the body, which may replay earlier ones first.
        self._run_id: str | None = None
        self._ending: Ending | None = None
        self._transcript: dict[str, list[str]] = {}

    @property
    def status(self) -> RunStatus | None:
        """How it ended, or None while it has not."""
        if self._status is None and self._has_lost_its_reader():
            self._abandon()
        return self._status

    @property
    def error(self) -> Exception | None:
        """Why it did not finish, if it did not."""
        return self._error if self.status else None

    @property
    def text(self) -> str:
        """The text of the assistant messages that it streamed, with blank lines between them."""
        if self._status is None:
            self._thread.folder.join()
        return "\n\n".join(filter(None, map("".join, self._transcript.values())))

    def _make_way(self) -> bool:
        """Whether the session may start another run."""
        return self.status is not None

    def _has_lost_its_reader(self) -> bool:
        return self._events is not None and self._events() is None

    def _events_from(self, read: Callable[[], Any]) -> Any:
        """The iteration that is under way, or a new one, which is empty if the run has ended."""
        events = self._under_way()
        if events is None:
            self._gate.is_closed |= self.status is not None
            events = read()
            self._events = weakref.ref(events)
        return events

    def _under_way(self) -> Any:
        return self._events() if self._events else None

    def _follower_of(self, sent: object) -> Follower:
        """The answer has begun."""
        self._gate.run(self._mark_sent)
        folder = self._thread.folder
        return Follower(self._pipeline, decoder_behind(sent), folder, self._gate, self._follow)

    def _mark_sent(self) -> None:
        if not self._is_sent and self._status is None:
            self._is_sent = True
            tools = {tool["name"] for tool in self.input.get("tools", ())}
            self._thread.begin_request(self._added, tools)

    def _follow(self, event: Any) -> None:
        self._thread.follow(event)
        if event["type"] == "RUN_STARTED":
            self._run_id, self._transcript, self.usage = event["runId"], {}, []
            self._ending = self._error = self.result = None
            self._thread.folder.transcribe_into(self._transcript)
        elif event["type"] == "RUN_FINISHED":
            self._ending, self.result = ending_of(event), event.get("result")
            self.usage = event.get("usage", [])
        elif event["type"] == "RUN_ERROR":
            message = f"the agent failed: {quote(event['message'])}"
            self._ending, self._error = "failed", RunFailedError(message, code=event.get("code"))
            self.usage = event.get("usage", self.usage)

    def _complete(self) -> None:
        """The body ended after a terminal event."""
        self._gate.run(self._end, self._ending, self._error)

    def _takes_quietly(self, error: Exception) -> bool:
        """Records what ended the reading. False if that is to be raised."""
        if isinstance(error, RunClosed) or self._gate.is_closed:
            return True
        if isinstance(error, TruncatedRunError):
            self._gate.run(self._mark_sent)
            self._gate.run(self._cut_short, error)
            return True
        is_breach = isinstance(error, DecodeError | InvalidEventError | ProtocolError)
        status = "unsent" if not self._is_sent else "rejected" if is_breach else "truncated"
        self._gate.run(self._end, status, error)
        return False

    def _abandon(self) -> None:
        """From any thread. No event is folded after this."""
        self._gate.is_closed = True
        if self._status is None:
            self._gate.run(self._end_early)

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
        if self._is_sent:
            self._thread.folder.transcribe_into(None)
            if not self._ending:
                self._thread.cut_run()
        self._error, self._status = error, status
