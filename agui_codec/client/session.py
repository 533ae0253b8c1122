"""Sessions: a thread of runs with one agent."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from agui_codec._base.hints import ObjectLike
from agui_codec._base.objects import new_id
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.client.run import AsyncRun, BaseRun, Run, TransportT
from agui_codec.client.run_events import RunRecord
from agui_codec.client.transport import AsyncTransport, Transport
from agui_codec.conversation.content import tool_content
from agui_codec.conversation.conversation import Conversation
from agui_codec.conversation.history import ANSWER_PREFIX
from agui_codec.conversation.request import (
    checked_interrupt,
    make_request,
    resume_entries,
    tool_names,
)
from agui_codec.conversation.thread import ThreadState
from agui_codec.errors import ProtocolError
from agui_codec.events import Interrupt, Message, ToolCall
from agui_codec.pipeline.pipeline import Middleware

RunT = TypeVar("RunT", bound=BaseRun[Any, Any])


class _BaseSession(Generic[TransportT, RunT]):
    """All of `Session` and `AsyncSession`, which differ only in the class of their runs."""

    _RUN_CLASS: type[RunT]

    def __init__(
        self,
        transport: TransportT,
        thread_id: str | None = None,
        *,
        messages: Iterable[ObjectLike] = (),
        state: object = ...,
        interrupts: Iterable[ObjectLike] = (),
        interrupted_run_id: str | None = None,
        tools: Iterable[ObjectLike] = (),
        context: Iterable[ObjectLike] = (),
        forwarded_props: object = None,
        middleware: Iterable[Middleware] = (),
        on_warning: OnWarning | None = None,
    ) -> None:
        self.thread_id = new_id() if thread_id is None else thread_id
        self.conversation = Conversation(messages, state, on_warning=on_warning)
        # These three go with every run, and may be changed between runs.
        self.tools = list(tools)
        self.context = list(context)
        self.forwarded_props: Any = forwarded_props
        self._transport = transport
        self._thread = ThreadState(
            self.conversation._reducer, map(checked_interrupt, interrupts), interrupted_run_id
        )
        self._middleware = tuple(middleware)
        self._on_warning = on_warning
        self._run: RunT | None = None

    def __getstate__(self) -> dict[str, object]:
        """A run holds a connection, so a copy has none."""
        return vars(self) | {"_run": None}

    @property
    def messages(self) -> list[Message]:
        """A new list of the thread's messages, which are updated in place."""
        return self._thread.messages()

    @property
    def state(self) -> Any:
        """The state that the agent and the application share. You may set it between runs."""
        return self._thread.reducer.state

    @state.setter
    def state(self, state: object) -> None:
        self.conversation.state = state

    @property
    def interrupts(self) -> list[Interrupt]:
        """The open interrupts, which `resume` must answer or cancel."""
        return list(self._thread.interrupts)

    @property
    def interrupted_run_id(self) -> str | None:
        """The id of the run that left the open interrupts, or None. Save it with them."""
        return self._thread.interrupted_run_id if self._thread.interrupts else None

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The calls that the application may carry out now, and must then `answer`.

        They are the complete calls without a result that the last run made or declared, however it
        ended, or that an open interrupt names. A call that awaits approval is not among them. If
        the session has tools or an interrupt is open, nor is an undeclared call to another tool.
        """
        return self._thread.pending_calls(tool_names(self.tools))

    def send(
        self,
        content: str | ObjectLike | Sequence[ObjectLike] | None = None,
        *,
        run_id: str | None = None,
        parent_run_id: str | None = None,
        forwarded_props: object = None,
        tools: Iterable[ObjectLike] | None = None,
        context: Iterable[ObjectLike] | None = None,
    ) -> RunT:
        """Returns a run that sends something new or, after `answer`, no new message.

        `content` is the text or the content parts of a user message, a whole message, or a list of
        messages. They join the thread once the run has started, so a failed start can be sent
        again. The options hold for this run only.
        """
        self._check_idle()
        if self._thread.interrupts:
            resume_entries(self._thread.interrupts, {}, (), {})  # It refuses, and names one.
        return self._new_run(content, (), run_id, parent_run_id, forwarded_props, tools, context)

    def resume(
        self,
        answers: Mapping[str, object] | None = None,
        *,
        cancel: Collection[str] | Mapping[str, object] = (),
        metadata: Mapping[str, Mapping[str, object]] | None = None,
        run_id: str | None = None,
        parent_run_id: str | None = None,
        forwarded_props: object = None,
        tools: Iterable[ObjectLike] | None = None,
        context: Iterable[ObjectLike] | None = None,
    ) -> RunT:
        """Returns a run that settles every open interrupt, by its id in `answers` or in `cancel`.

        `cancel` lists ids, or maps each to a payload. `metadata` maps an id to the metadata of its
        entry. The other options are those of `send`, but `parent_run_id` defaults to
        `interrupted_run_id`.
        """
        self._check_idle()
        if not self._thread.interrupts:
            raise ProtocolError("there is no interrupt to resume", path="/resume")
        cancelled = [cancel] if isinstance(cancel, str) else cancel
        entries = resume_entries(self._thread.interrupts, answers or {}, cancelled, metadata or {})
        parent_id = self.interrupted_run_id if parent_run_id is None else parent_run_id
        return self._new_run(None, entries, run_id, parent_id, forwarded_props, tools, context)

    def connect(
        self, transport: TransportT, *, run_id: str | None = None, forwarded_props: object = None
    ) -> RunT:
        """Returns a run that loads the thread from an agent that replays it over `transport`.

        It is read like any run, and follows a run that is still going. Its status, text and result
        are those of the last run in the replay, and an answer without events is an empty thread.
        Later runs use the session's own transport. The options are those of `send`. Raises
        `ProtocolError` if the session has messages, since the replay would add them again.
        """
        self._check_idle()
        if self._thread.reducer.history.in_order():
            raise ProtocolError("connect() needs a session that has no messages", path="/messages")
        return self._new_run(None, (), run_id, None, forwarded_props, None, None, transport)

    def answer(self, tool_call_id: str, content: object = ..., *, error: str | None = None) -> None:
        """Gives the result of a frontend tool call, which the next `send()` carries to the agent.

        `content` is text or a list of valid content parts. Any other value becomes JSON text.
        `error` says why the call failed. It is the content too unless you give one, since many
        agents show their model nothing else. Raises `ProtocolError` if no complete call with this
        id is waiting for a result, and `TypeError` if there is neither content nor an error.
        """
        if content is ... and error is None:
            raise TypeError("answer() needs the result's content, or an error")
        message = {
            "id": ANSWER_PREFIX + new_id(),
            "role": "tool",
            "toolCallId": tool_call_id,
            "content": tool_content(error if content is ... else content),
        }
        self._thread.prepare_answer(tool_call_id, tool_names(self.tools))
        self.conversation.add(message if error is None else {**message, "error": error})

    def rewind(self, message_id: str) -> None:
        """Forgets a message and all after it, with their interrupts, to edit or regenerate them.

        The state stays as it is. Raises `ProtocolError` if no message has this id.
        """
        self._check_idle()
        self._thread.rewind(message_id)

    def drop_interrupts(self) -> None:
        """Forgets the open interrupts without telling the agent, for one that has lost them."""
        self._check_idle()
        self._thread.drop_interrupts(tool_names(self.tools))

    def _check_idle(self) -> None:
        if self._run is not None and not self._run._is_over():
            raise RuntimeError("the previous run has not ended: wait for it, or close it")

    def _new_run(
        self,
        content: object,
        resume: Sequence[object],
        run_id: str | None,
        parent_run_id: str | None,
        props: object,
        tools: Iterable[ObjectLike] | None,
        context: Iterable[ObjectLike] | None,
        replaying: TransportT | None = None,
    ) -> RunT:
        # Each run gets a handler of its own, since the default one logs only its first warnings.
        on_warning = self._thread.reducer.editor.on_warning = handler_or_log(self._on_warning)
        props = self.forwarded_props if props is None else props
        fields: dict[str, object] = {
            "threadId": self.thread_id,
            "runId": new_id() if run_id is None else run_id,
        }
        if parent_run_id is not None:
            fields["parentRunId"] = parent_run_id
        if (state := self.state) is not None:
            fields["state"] = state
        fields["tools"] = list(self.tools if tools is None else tools)
        fields["context"] = list(self.context if context is None else context)
        fields["forwardedProps"] = {} if props is None else props
        if resume:
            fields["resume"] = resume
        request = make_request(self._thread, content, fields, on_warning)
        record = RunRecord(request, self._thread, self._middleware, on_warning)
        record.may_be_empty = replaying is not None
        self._run = self._RUN_CLASS(self._transport if replaying is None else replaying, record)
        return self._run


class Session(_BaseSession[Transport, Run]):
    """Keeps the messages and state of one thread, and checks every run with the pipeline."""

    _RUN_CLASS = Run


class AsyncSession(_BaseSession[AsyncTransport, AsyncRun]):
    """A `Session` for an async transport. Its runs are awaited, or read with `async for`."""

    _RUN_CLASS = AsyncRun
