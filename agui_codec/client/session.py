"""A thread of runs with one agent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar
from uuid import uuid4

from agui_codec._base.display import quote
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.client.interrupts import resume_entries
from agui_codec.client.run import AnyTransport, AsyncRun, BaseRun, Run
from agui_codec.client.thread import ThreadState
from agui_codec.client.transport import AsyncTransport, Transport
from agui_codec.conversation.conversation import Conversation
from agui_codec.errors import ProtocolError
from agui_codec.events import (
    ContentPart,
    Context,
    Interrupt,
    Message,
    ResumeEntry,
    Tool,
    ToolCall,
    ToolMessage,
)
from agui_codec.pipeline.pipeline import Middleware, Pipeline
from agui_codec.pipeline.run_input import outgoing_input

AnyRun = TypeVar("AnyRun", bound=BaseRun[Any])


class _BaseSession(Generic[AnyTransport, AnyRun]):
    _RUN_CLASS: type[AnyRun]

    def __init__(
        self,
        transport: AnyTransport,
        thread_id: str | None = None,
        *,
        messages: Iterable[Message] = (),
        state: Any = ...,
        interrupts: Iterable[Interrupt] = (),
        tools: Iterable[Tool] = (),
        context: Iterable[Context] = (),
        forwarded_props: Any = None,
        middleware: Iterable[Middleware] = (),
        on_warning: OnWarning | None = None,
    ) -> None:
        self.thread_id = str(uuid4()) if thread_id is None else thread_id
        self.conversation = Conversation(messages, state, on_warning=on_warning)
        # These three go with every run, and may be changed between runs.
        self.tools = list(tools)
        self.context = list(context)
        self.forwarded_props = forwarded_props
        self._transport = transport
        self._thread = ThreadState(self.conversation, interrupts)
        self._middleware = tuple(middleware)
        self._on_warning = on_warning
        self._run: AnyRun | None = None

    @property
    def messages(self) -> list[Message]:
        return self.conversation.messages

    @property
    def state(self) -> Any:
        return self.conversation.state

    @state.setter
    def state(self, state: Any) -> None:
        self.conversation.state = state

    @property
    def interrupts(self) -> list[Interrupt]:
        """What the agent is waiting to hear, through `resume`."""
        return list(self._thread.interrupts)

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The last run's calls that have no result yet."""
        return self._thread.pending_calls()

    def send(self, content: str | Sequence[ContentPart] | None = None) -> AnyRun:
        """A run with a new user message or, after `answer`, without one.

        The message joins the conversation once the run has started, so a failed start can be
        sent again.
        """
        entries = resume_entries(self._thread.interrupts, {}, ())
        message = {"id": str(uuid4()), "role": "user", "content": content}
        return self._new_run([] if content is None else [message], entries)

    def resume(
        self, answers: Mapping[str, Any] | None = None, *, cancel: Collection[str] = ()
    ) -> AnyRun:
        """A run that settles every interrupt: by id, with a payload in `answers`, or cancelled."""
        if not self._thread.interrupts:
            raise ProtocolError("there is no interrupt to resume", path="/resume")
        cancelled = [cancel] if isinstance(cancel, str) else cancel
        return self._new_run([], resume_entries(self._thread.interrupts, answers or {}, cancelled))

    def answer(
        self, tool_call_id: str, content: str | list[ContentPart], *, error: str | None = None
    ) -> None:
        """Give the result of a frontend tool call. `send()` then continues."""
        if self.conversation.unanswered_call(tool_call_id) is None:
            raise ProtocolError(f"no tool call {quote(tool_call_id)} is waiting for a result")
        message: ToolMessage = {
            "id": str(uuid4()),
            "role": "tool",
            "toolCallId": tool_call_id,
            "content": content,
        }
        self.conversation.add(message if error is None else {**message, "error": error})

    def _new_run(self, new_messages: list[Any], resume: list[ResumeEntry]) -> AnyRun:
        if self._run is not None and self._run.status is None:
            raise RuntimeError("the previous run has not ended: wait for it, or close it")
        on_warning = self.conversation.on_warning = handler_or_log(self._on_warning)
        run_input = outgoing_input(self._input(new_messages, resume), on_warning)
        self._thread.check_answered({tool["name"] for tool in run_input["tools"]})

        def on_sent() -> None:
            for message in run_input["messages"][-1:] if new_messages else ():
                self.conversation.add(message)

        pipeline = Pipeline(middleware=self._middleware, on_warning=on_warning)
        self._run = self._RUN_CLASS(self._transport, run_input, self._thread, pipeline, on_sent)
        return self._run

    def _input(self, new_messages: list[Any], resume: list[ResumeEntry]) -> dict[str, Any]:
        return {
            "threadId": self.thread_id,
            "runId": str(uuid4()),
            "state": self.state,
            # Left out before the check, as a patch may have made an activity's content any JSON.
            "messages": [m for m in (*self.messages, *new_messages) if m["role"] != "activity"],
            "tools": self.tools,
            "context": self.context,
            "forwardedProps": {} if self.forwarded_props is None else self.forwarded_props,
            "resume": resume or None,
        }


class Session(_BaseSession[Transport, Run]):
    """Keeps the messages and state of one thread, and checks every run with the pipeline."""

    _RUN_CLASS = Run


class AsyncSession(_BaseSession[AsyncTransport, AsyncRun]):
    """`Session` for an async transport."""

    _RUN_CLASS = AsyncRun
