"""`Session` and `AsyncSession`, which hold a thread of runs with one agent.

A session is a thin layer. `conversation.thread` keeps what the runs have left behind,
`conversation.request` builds each run's input from that, and `run` reads the response.
"""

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
        """Leaves the current run out of a copy, since a run holds a connection."""
        return vars(self) | {"_run": None}

    @property
    def messages(self) -> list[Message]:
        """A new list of the thread's messages, in order and with their text up to date.

        The messages are the session's own, and later events change them in place. They are plain
        JSON. Save them whole, since keys in a call's `metadata` that start with `agui_codec.`, and
        result ids that start with `agui-answer-`, tell a restored session which calls are pending.
        While a run is being read, use this property only in the thread that reads it.
        """
        return self._thread.messages()

    @property
    def state(self) -> Any:
        """The state that the agent and the application share, which patches change in place.

        You may assign to it between runs. The value is copied, and one that cannot be written as
        JSON raises `ProtocolError`.
        """
        return self._thread.reducer.state

    @state.setter
    def state(self, state: object) -> None:
        self.conversation.state = state

    @property
    def interrupts(self) -> list[Interrupt]:
        """A new list of the agent's open questions, all of which `resume` must answer or cancel."""
        return list(self._thread.interrupts)

    @property
    def interrupted_run_id(self) -> str | None:
        """The id of the run that left the open interrupts, or None if there are none.

        Save it with the interrupts. A session that is restored without it resumes with no
        `parentRunId`, which some servers refuse.
        """
        return self._thread.interrupted_run_id if self._thread.interrupts else None

    @property
    def pending_tool_calls(self) -> list[ToolCall]:
        """The tool calls that the application may carry out now, and must then `answer`.

        They are the complete calls without a result that the last run made or declared in
        `pendingToolCallIds`, however it ended, and those that an open interrupt names. Two kinds of
        call are left out:

        - A call that awaits approval, which is an interrupt whose `reason` is "tool_call". After
          the resume it is pending only if the agent streams or declares it again.
        - An undeclared call to a tool that is not in `tools`, if the session has tools, an
          interrupt is open, or the agent declared other calls.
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
        """Returns a run that sends a new message or, after `answer`, only the results.

        Nothing is sent until the run is read. The new messages join the thread once the response
        has begun, so after a failed start you can send them again.

        The request carries the whole thread in a form that a model accepts, with a warning for each
        kind of repair. Every complete call has its latest result right behind it, or one which says
        that there was none. Only the turn that a request answers or resumes keeps its calls without
        results. Activities, calls that were cut off and results without a call are left out.

        Args:
            content: The text or the content parts of a user message, a whole message, or a list of
                messages. A dict without an `id` gets one. None sends no new message.
            run_id: The run's id. The default is a new UUID.
            parent_run_id: The request's `parentRunId`. By default it has none.
            forwarded_props: Replaces the session's `forwarded_props` for this run.
            tools: Replaces the session's `tools` for this run.
            context: Replaces the session's `context` for this run.

        Returns:
            A `Run`, or an `AsyncRun` from an `AsyncSession`.

        Raises:
            ProtocolError: The input is malformed, the thread already has a message with a given id,
                an interrupt is open, or a pending call needs an `answer` first. A call needs one if
                it is declared or is to one of `tools`, but after a stopped run or a restore you may
                send a new user message instead.
            RuntimeError: The previous run has not ended.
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
        """Returns a run that answers or cancels every open interrupt.

        Args:
            answers: Maps an interrupt's id to its answer, which may be any JSON value.
            cancel: The ids of the interrupts to cancel, or a mapping from each id to a payload.
            metadata: Maps an interrupt's id to metadata that is sent with its answer.
            run_id: The run's id. The default is a new UUID.
            parent_run_id: The request's `parentRunId`. The default is `interrupted_run_id`.
            forwarded_props: Replaces the session's `forwarded_props` for this run.
            tools: Replaces the session's `tools` for this run.
            context: Replaces the session's `context` for this run.

        Returns:
            A run like that of `send`, which sends nothing until it is read.

        Raises:
            ProtocolError: No interrupt is open, an id names none that is, or one is left out or
                both answered and cancelled. It is also raised for an answer to an expired
                interrupt, which can only be cancelled, and in the cases that `send` lists for the
                input and for pending calls.
            RuntimeError: The previous run has not ended.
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
        """Returns a run that loads the thread from an agent that stores and replays it.

        The run is read like any other, and follows a run of the agent's that is still going. Its
        `status`, `text` and `result` are those of the last run in the replay, and its
        `new_messages` are the whole thread. A response without events is an empty thread, and a
        success. After a lost connection, connect a new session.

        Args:
            transport: The transport for the agent's replay endpoint. Later runs use the session's
                own transport.
            run_id: The request's run id. The default is a new UUID.
            forwarded_props: Replaces the session's `forwarded_props` for this run.

        Returns:
            A run like that of `send`, which sends nothing until it is read.

        Raises:
            ProtocolError: The session has messages, which the replay would add again.
            RuntimeError: The previous run has not ended.
        """
        self._check_idle()
        if self._thread.reducer.history.in_order():
            raise ProtocolError("connect() needs a session that has no messages", path="/messages")
        return self._new_run(None, (), run_id, None, forwarded_props, None, None, transport)

    def answer(self, tool_call_id: str, content: object = ..., *, error: str | None = None) -> None:
        """Adds the result of a frontend tool call, which the next `send()` carries to the agent.

        Args:
            tool_call_id: The id of the call, usually one from `pending_tool_calls`.
            content: Text, or a list of valid content parts. Any other value becomes JSON text.
            error: Why the call failed. It is also the content unless you give one, since many
                agents show their model nothing else.

        Raises:
            ProtocolError: No complete call with this id is waiting for a result.
            EncodeError: The content cannot be written as JSON.
            TypeError: Neither content nor an error was given.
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
        """Forgets a message and all after it, so that you can edit or regenerate them.

        To edit a question, rewind to it and send the new one. To regenerate an answer, rewind to
        its first message and call `send()`.

        An interrupt stays only if the call that it names does. A call that loses its result does
        not become pending, since it may have been refused or carried out, but you can `answer` it.
        The state is not rewound, and an agent that keeps its own history is not told.

        Args:
            message_id: The id of the first message to forget.

        Raises:
            ProtocolError: No message has this id.
            RuntimeError: The previous run has not ended.
        """
        self._check_idle()
        self._thread.rewind(message_id, tool_names(self.tools))

    def drop_interrupts(self) -> None:
        """Forgets the open interrupts without telling the agent, so that `send` works again.

        This is for an agent that has lost its interrupts, as after a restart, and refuses every
        resume. Try to cancel them first, since an agent that still holds them may refuse every new
        message. No call becomes pending.

        Raises:
            RuntimeError: The previous run has not ended.
        """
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
    """Holds a conversation with an agent: sends the thread with each run, checks the events that
    come back, and folds them into `messages` and `state`.

    A session has one run at a time. It copies the messages, state and interrupts that it is given,
    and takes the official SDK's models in place of any dict.

    To keep a thread, save `thread_id`, `messages`, `state`, `interrupts` and `interrupted_run_id`
    as JSON at any moment, and pass them back here. Later releases open what you saved. A session
    can also be deep-copied or pickled if its transport and callbacks can, and the copy treats a run
    that is under way as stopped.

    Args:
        transport: What carries the runs, such as an `HttpTransport`.
        thread_id: The thread's id. The default is a new UUID.
        messages: The messages of a saved thread, or those to start with.
        state: The shared state, which may be any JSON value. The default is `{}`.
        interrupts: The open interrupts of a saved thread.
        interrupted_run_id: The id of the run that left those interrupts.
        tools: The frontend tools, which the application carries out.
        context: The request's `context` entries.
        forwarded_props: The request's `forwardedProps`. None sends `{}`.
        middleware: Functions that may change, drop or add events before they are checked.
        on_warning: Receives a `StreamWarning` for all that is dropped or repaired. By default, the
            first 20 of each run go to the `agui_codec` logger.

    Attributes:
        thread_id: The id that every request carries.
        conversation: The `Conversation` that holds the messages and the state.
        tools, context, forwarded_props: These go with every run, and may be changed between runs.

    Raises:
        ProtocolError: A message or the state is malformed.
        ConfigError: An interrupt is malformed.
    """

    _RUN_CLASS = Run


class AsyncSession(_BaseSession[AsyncTransport, AsyncRun]):
    """A `Session` for an async transport, on asyncio or trio.

    Its methods are not coroutines. `send`, `resume` and `connect` return an `AsyncRun`, which you
    await or read with `async for`.

    A task may be cancelled before it begins to read its run. So that this does not block the
    session, the next run drops one that nobody has begun to read, provided that asyncio's loop has
    had a turn since it was made. The dropped run is "unsent", and reading it raises `RuntimeError`.

    Args:
        transport: What carries the runs, such as an `AsyncHttpTransport`.
        thread_id: The thread's id. The default is a new UUID.
        messages, state, interrupts, interrupted_run_id: A saved thread, as for `Session`.
        tools, context, forwarded_props: What goes with every run, as for `Session`.
        middleware: Plain functions that may change, drop or add events before they are checked.
        on_warning: Receives each `StreamWarning`. By default the first few of each run are logged.

    Raises:
        ProtocolError: A message or the state is malformed.
        ConfigError: An interrupt is malformed.
    """

    _RUN_CLASS = AsyncRun
