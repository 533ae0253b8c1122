"""A thread of runs with one agent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, NamedTuple, TypeVar, cast
from uuid import uuid4

from agui_codec._base.display import quote
from agui_codec._base.hints import ObjectLike
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.client.async_run import AsyncRun
from agui_codec.client.interrupts import checked_interrupt, resume_entries
from agui_codec.client.outgoing import error_result, messages_to_send
from agui_codec.client.run import AnyTransport, BaseRun, Request
from agui_codec.client.sync_run import Run
from agui_codec.client.thread import ThreadState
from agui_codec.client.transport import AsyncTransport, Transport
from agui_codec.conversation.content import tool_content
from agui_codec.conversation.conversation import Conversation
from agui_codec.errors import ProtocolError
from agui_codec.events import (
    Interrupt,
    Message,
    ResumeEntry,
    ToolCall,
)
from agui_codec.pipeline.pipeline import Middleware, Pipeline
from agui_codec.pipeline.run_input import checked_input
from agui_codec.schema.protocol import PROTOCOL_VERSION

AnyRun = TypeVar("AnyRun", bound=BaseRun[Any])


class _Options(NamedTuple):
    """For one run. None stands for the session's own, or for a new id."""

    run_id: str | None
    parent_run_id: str | None
    forwarded_props: Any
    tools: Iterable[ObjectLike] | None
    context: Iterable[ObjectLike] | None


class _BaseSession(Generic[AnyTransport, AnyRun]):
    _RUN_CLASS: type[AnyRun]

    def __init__(
        self,
        transport: AnyTransport,
        thread_id: str | None = None,
        *,
        messages: Iterable[ObjectLike] = (),
        state: Any = ...,
        interrupts: Iterable[ObjectLike] = (),
        tools: Iterable[ObjectLike] = (),
        context: Iterable[ObjectLike] = (),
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
        self._thread = ThreadState(self.conversation._folder, map(checked_interrupt, interrupts))
        self._middleware = tuple(middleware)
        self._on_warning = on_warning
        self._run: AnyRun | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A run holds a connection, so a copy has none."""
        return vars(self) | {"_run": None}

    @property
    def messages(self) -> list[Message]:
        """A new list of the thread's messages, which are updated in place."""
        return self.conversation.messages

    @property
    def state(self) -> Any:
        """The state that the agent and the application share. It may be set between runs."""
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
        """The last run's complete calls that have no result yet, however it ended."""
        return self._thread.pending_calls()

    def send(
        self,
        content: str | Sequence[ObjectLike] | None = None,
        *,
        run_id: str | None = None,
        parent_run_id: str | None = None,
        forwarded_props: Any = None,
        tools: Iterable[ObjectLike] | None = None,
        context: Iterable[ObjectLike] | None = None,
    ) -> AnyRun:
        """A run with a new user message or, after `answer`, without one.

        The message joins the conversation once the run has started, so a failed start can be
        sent again. The options hold for this run only.
        """
        self._check_idle()
        entries = resume_entries(self._thread.interrupts, {}, (), {})
        options = _Options(run_id, parent_run_id, forwarded_props, tools, context)
        return self._new_run(content, entries, options)

    def resume(
        self,
        answers: Mapping[str, Any] | None = None,
        *,
        cancel: Collection[str] = (),
        metadata: Mapping[str, Mapping[str, Any]] | None = None,
        run_id: str | None = None,
        parent_run_id: str | None = None,
        forwarded_props: Any = None,
        tools: Iterable[ObjectLike] | None = None,
        context: Iterable[ObjectLike] | None = None,
    ) -> AnyRun:
        """A run that settles every interrupt: by id, with a payload in `answers`, or cancelled.

        `metadata` has, by id, what goes with an entry. The other options are those of `send`.
        """
        self._check_idle()
        if not self._thread.interrupts:
            raise ProtocolError("there is no interrupt to resume", path="/resume")
        cancelled = [cancel] if isinstance(cancel, str) else cancel
        entries = resume_entries(self._thread.interrupts, answers or {}, cancelled, metadata or {})
        options = _Options(run_id, parent_run_id, forwarded_props, tools, context)
        return self._new_run(None, entries, options)

    def answer(self, tool_call_id: str, content: object, *, error: str | None = None) -> None:
        """Gives the result of a frontend tool call, which the next `send()` carries to the agent.

        `content` is text or a list of valid content parts. Any other value becomes JSON text.
        """
        if self._thread.folder.unanswered_call(tool_call_id, True) is None:
            raise ProtocolError(f"no tool call {quote(tool_call_id)} is waiting for a result")
        message = {
            "id": str(uuid4()),
            "role": "tool",
            "toolCallId": tool_call_id,
            "content": tool_content(content),
        }
        self.conversation.add(message if error is None else {**message, "error": error})

    def _check_idle(self) -> None:
        if self._run is not None and not self._run._make_way():
            raise RuntimeError("the previous run has not ended: wait for it, or close it")

    def _new_run(self, content: object, resume: list[ResumeEntry], options: _Options) -> AnyRun:
        on_warning = self.conversation.on_warning = handler_or_log(self._on_warning)
        left_out = self._thread.folder.half_streamed_calls() + self._thread.stopped_calls(False)
        added = []
        if content is None:
            # The agent may yet stream them again, so they stay open in the conversation.
            left_out += self._thread.stopped_calls(True)
        else:
            added = [*map(error_result, self._thread.stopped_calls(True))]
            added.append({"id": str(uuid4()), "role": "user", "content": content})
        history = self.messages
        # Results with no turn around them are for an agent that keeps the calls itself.
        keeps_strays = not any(message["role"] in ("user", "assistant") for message in history)
        messages = messages_to_send([*history, *added], left_out, keeps_strays, on_warning)
        run_input = checked_input(self._input(messages, resume, options), on_warning)
        self._thread.check_answered({tool["name"] for tool in run_input["tools"]}, bool(added))
        if added:
            added[-1] = cast("dict[str, Any]", run_input["messages"][-1])
        pipeline = Pipeline(middleware=self._middleware, on_warning=on_warning)
        request = Request(run_input, added)
        self._run = self._RUN_CLASS(self._transport, request, self._thread, pipeline)
        return self._run

    def _input(self, messages: list[Any], resume: list[ResumeEntry], options: _Options) -> Any:
        props = self.forwarded_props if options.forwarded_props is None else options.forwarded_props
        return {
            "threadId": self.thread_id,
            "runId": str(uuid4()) if options.run_id is None else options.run_id,
            "parentRunId": options.parent_run_id,
            "state": self.state,
            "messages": messages,
            "tools": list(self.tools if options.tools is None else options.tools),
            "context": list(self.context if options.context is None else options.context),
            "forwardedProps": {} if props is None else props,
            "resume": resume or None,
            "protocolVersion": PROTOCOL_VERSION,
        }


class Session(_BaseSession[Transport, Run]):
    """Keeps the messages and state of one thread, and checks every run with the pipeline."""

    _RUN_CLASS = Run


class AsyncSession(_BaseSession[AsyncTransport, AsyncRun]):
    """`Session` for an async transport."""

    _RUN_CLASS = AsyncRun
