"""What a thread's runs have left for the application: open interrupts and pending calls.

A call is pending if the application may carry it out now. That needs the last run to have *offered*
it, by making it or by declaring it in `pendingToolCallIds`, or an open interrupt to name it. Any
other call is *withheld*, so one that was refused in an earlier run is never pending by accident.

A live thread knows which calls its last run offered. A restored one has only messages, so it takes
the last turn's complete calls without a result for those. Where that would be wrong, a *mark* in
the call's metadata says so. The marks are written when `ThreadState.messages` is read, which is
before the application can save them, so a `RUN_FINISHED` costs only as much as its own run.
"""

from collections import Counter
from collections.abc import Collection, Container, Iterable
from typing import Any

from agui_codec._base.objects import copied
from agui_codec._base.reporting import quote
from agui_codec.conversation.history import CUT_OFF, NO_RESULT_PREFIX, Call, History
from agui_codec.conversation.reducer import Reducer
from agui_codec.errors import ProtocolError
from agui_codec.events import Interrupt, Message, ToolCall, ToolMessage
from agui_codec.schema import event_kinds as kinds

# These keys of a call's metadata are part of the stored format. The first says that the last run
# did not offer the call, and the second that it declared it, although the tool is not the
# session's.
NOT_PENDING, DECLARED = "agui_codec.notPending", "agui_codec.declared"
# This one says that the agent has gone on from the call's approval without reporting a result, as
# CopilotKit does. It refuses a request that lacks the result, even one that continues the turn.
NOT_RESUMED = "agui_codec.notResumed"

_NOT_CARRIED_OUT = "This tool call was not carried out."
_NOT_REPORTED = "No result was reported for this tool call."


class ThreadState:
    """A thread's reducer, and what its runs have left for the application to answer."""

    def __init__(
        self,
        reducer: Reducer,
        interrupts: Iterable[Interrupt],
        interrupted_run_id: str | None = None,
    ) -> None:
        self.reducer = reducer
        # This is the id of the last run that ended with interrupts, if it is known.
        self.interrupted_run_id = interrupted_run_id
        # These are the names of the last request's tools. Before any request, marks are left alone.
        self._tools: Collection[str] | None = None
        # This maps the id of each call that the last run offered to whether it was declared.
        self._offered: dict[str, bool] = {}
        # These are the ids of the turn's calls that get the mark `NOT_RESUMED`.
        self._not_resumed: set[str] = set()
        # `NOT_PENDING` is usually written only on calls to the session's tools. Once the turn has
        # an interrupt, a declaration or such a mark, `_marks_any_tool` extends that to all.
        self._marks_any_tool = self._is_running = False
        self._restore(list(interrupts))

    def __reduce__(self) -> tuple[object, ...]:
        calls = self._offered, self._not_resumed, self._tools
        arguments = self.reducer, (), self.interrupted_run_id
        flags = self._marks_any_tool, self._is_stopped, self._is_running
        return ThreadState, arguments, (self.interrupts, calls, flags)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        interrupts, calls, flags = state
        self._set_interrupts(interrupts)
        self._offered, self._not_resumed, self._tools = calls
        self._marks_any_tool, self._is_stopped, self._is_running = flags
        if self._is_running:  # A run that is under way goes on in the original alone.
            self.cut_run()

    @property
    def interrupts(self) -> list[Interrupt]:
        """The open interrupts. One is settled once the agent has given its call a result."""
        if self._settled:
            self._set_interrupts(
                [e for e in self._interrupts if e.get("toolCallId") not in self._settled]
            )
        return self._interrupts

    def messages(self) -> list[Message]:
        """Returns the messages, with the marks that a restored thread needs to read them right."""
        if self._is_running:
            self.reducer.calls.mark_open_calls()
        if self._tools is not None and (self._tools or self._marks_any_tool):
            self._update_marks(self._tools)
        return self.reducer.messages()

    def pending_calls(self, tools: Collection[str] = ()) -> list[ToolCall]:
        """Returns the calls that the application may carry out now, given its tools' names."""
        tools, found = {*tools, *(self._tools or ())}, []
        approvals = _calls_named_by(self.interrupts, "tool_call")
        takes_any = not (tools or self.interrupts)
        for call_id, is_declared in self._candidates().items():
            for call in () if call_id in approvals else self.reducer.history.waiting_calls(call_id):
                is_meant = is_declared or takes_any or call.name() in tools
                if is_meant and self.reducer.calls.is_complete(call):
                    found.append(call.tool_call)
        return found

    def prepare_answer(self, call_id: str, tools: Collection[str]) -> None:
        """Makes sure that the next result with this id reaches the call that the application means.

        Results go to calls in order. So any earlier calls with the id are first given a result
        which says that they had none: those that were cut off, and the agent's own if the
        application's call is to one of `tools`. Raises `ProtocolError` if no complete call is
        waiting.
        """
        history = self.reducer.history
        first, call = history.call_for_result(call_id), self._call_meant(call_id, tools)
        if first is None or call is None:
            raise ProtocolError(f"no tool call {quote(call_id)} is waiting for a result")
        for earlier in history.calls_by_id[call_id][first.place[2] : call.place[2]]:
            earlier.set_mark(CUT_OFF, not earlier.looks_complete())
            history.add_result(no_result(history, earlier, tools), earlier)
        for key in (NOT_PENDING, DECLARED, NOT_RESUMED):
            call.set_mark(key, False)

    def check_answered(self, tools: Collection[str], new: list[Message]) -> None:
        """Raises `ProtocolError` if the application owes a result that `new` does not give.

        Some agents never report their own tools' results, so only frontend tools hold a run up.
        """
        if not self._offered or (self._is_stopped and has_user_message(new)):
            return
        # The answer to an interrupt may stand for the result of its call.
        named = _calls_named_by(self.interrupts)
        answers = Counter([message["toolCallId"] for message in new if message["role"] == "tool"])
        for call in self.pending_calls(tools):
            call_id, name = call["id"], call["function"]["name"]
            is_ours = self._offered.get(call_id) or name in tools or name in (self._tools or ())
            if answers.get(call_id):
                answers.subtract([call_id])
            elif is_ours and call_id not in named:
                raise ProtocolError(f"the tool call {quote(call_id)} needs an answer() first")

    def begin_response(self, added: list[Message], tools: Collection[str]) -> None:
        """Adds a request's new messages to the thread, once the agent has begun to answer it."""
        for message in added:
            self.reducer.add(copied(message))
        if self._not_resumed and has_user_message(added):
            self._not_resumed = set()
        # This comes from what can be saved, so that a restored thread goes on alike.
        self._marks_any_tool = self._has_withheld_calls()
        if self._interrupts:
            self._set_interrupts(self.interrupts)
        # A null state was sent as absent, which the agent takes for an empty object.
        if self.reducer.state is None:
            self.reducer.state = {}
        self.reducer.patcher.refill_budget()
        self._tools, self._offered = tools, {}

    def observe(self, event: Any, kind: int) -> None:
        """Updates the interrupts and the offered calls, after the reducer has folded an event."""
        if kind == kinds.RUN_STARTED:
            self._is_running, self._offered = True, {}
        elif kind == kinds.RUN_FINISHED:
            self._finish(event.get("outcome", {}), event["runId"])
        elif kind == kinds.RUN_ERROR:
            self._stop()
        elif kind == kinds.TOOL_CALL_RESULT and self._interrupts:
            self._settled.add(event["toolCallId"])
        elif kind == kinds.MESSAGES_SNAPSHOT and self._awaited:
            for call_id, calls in self.reducer.history.calls_by_id.items():
                if call_id in self._awaited and calls[-1].results:
                    self._settled.add(call_id)

    def cut_run(self) -> None:
        """Ends a run that will get no `RUN_FINISHED` or `RUN_ERROR`."""
        try:
            self.reducer.end_run(True)
        finally:
            self._stop()

    def rewind(self, message_id: str, tools: Collection[str]) -> None:
        """Forgets a message and all after it, and every interrupt whose call does not remain.

        That makes no call pending, since one that loses its result may have been refused or carried
        out.
        """
        history, interrupts = self.reducer.history, self.interrupts
        asked = [history.newest_call(each.get("toolCallId", "")) for each in interrupts]
        pending, offered = self.pending_calls(tools), self._offered
        self.messages()  # `_restore` reads the marks.
        if not self.reducer.rewind(message_id):
            raise ProtocolError(f"the thread has no message with the id {quote(message_id)}")
        left = {id(call.tool_call) for call in history.calls}
        pairs = zip(interrupts, asked, strict=True)
        self._restore([each for each, call in pairs if call and id(call.tool_call) in left])
        kept = [call["id"] for call in pending if id(call) in left]
        self._offered = {call_id: offered.get(call_id, False) for call_id in kept}
        self._tools, self._marks_any_tool = self._tools or (), True

    def drop_interrupts(self, tools: Collection[str]) -> None:
        """Forgets the open interrupts, which makes no call pending. Their run counts as stopped."""
        if self.interrupts:
            self._offered = {call["id"]: False for call in self.pending_calls(tools)}
            self._tools, self._is_stopped = self._tools or (), True
            self._set_interrupts([])

    def _restore(self, interrupts: list[Interrupt]) -> None:
        """Derives the offered calls from the messages and their marks, as for a saved thread.

        Nothing tells how the last run ended, so it counts as stopped unless there are interrupts.
        """
        self._marks_any_tool = self._has_withheld_calls()
        self._set_interrupts(interrupts)
        self._is_stopped, history = not interrupts, self.reducer.history
        self._offered, self._not_resumed = {}, set()
        for call in history.last_calls():
            if call.has_mark(NOT_RESUMED):
                self._not_resumed.add(call.tool_call["id"])
            elif not (call.results or _is_marked_withheld(call)) and call.looks_complete():
                self._offered[call.tool_call["id"]] = call.has_mark(DECLARED)

    def _set_interrupts(self, interrupts: list[Interrupt]) -> None:
        self._interrupts = interrupts
        # Of the calls that the interrupts name, these hold the ids of those that have had a result
        # since, and of those that had none when the interrupts came.
        self._settled: set[str] = set()
        self._awaited: set[str] = set()
        if interrupts:
            self._marks_any_tool = True
            for call_id in _calls_named_by(interrupts):
                call = self.reducer.history.newest_call(call_id)
                if call is not None and not call.results:
                    self._awaited.add(call_id)

    def _finish(self, outcome: Any, run_id: str) -> None:
        """Takes the outcome of `RUN_FINISHED`, with its interrupts or its declared calls."""
        if self._interrupts and self.reducer.calls.of_run:
            # An agent that makes another call has finished with those that it asked about.
            callers = set(map(self._caller_of, self.reducer.calls.of_run))
            decided = _calls_named_by(self.interrupts, "tool_call") - set(self.reducer.calls.of_run)
            self._not_resumed.update([each for each in decided if self._caller_of(each) in callers])
        if "interrupts" in outcome:
            self.interrupted_run_id = run_id
            self._set_interrupts(copied(outcome["interrupts"]))
        elif self._interrupts:
            self._set_interrupts([])
        self._stop()
        self._is_stopped = outcome.get("type") == "cancelled"
        if declared := outcome.get("pendingToolCallIds"):
            # Without tools, only the agent's list tells which calls are the application's.
            others = [i for i in self._offered if self._tools]
            self._offered = dict.fromkeys([*declared, *others], False) | dict.fromkeys(
                declared, True
            )
            self._marks_any_tool = True

    def _call_meant(self, call_id: str, tools: Collection[str]) -> Call | None:
        """Returns the complete call without a result that an answer under this id is for.

        A call to one of `tools` is preferred, since the agent may have used the id for its own too.
        """
        history, complete = self.reducer.history, []
        first, calls = history.call_for_result(call_id), history.calls_by_id.get(call_id, [])
        is_any = not tools or self._offered.get(call_id)
        for rank in range(0 if first is None else first.place[2], len(calls)):
            call: Call = calls[rank]
            if not call.results and self.reducer.calls.is_complete(call):
                if is_any or call.name() in tools:
                    return call
                complete.append(call)
        return complete[0] if complete else None

    def _caller_of(self, call_id: str) -> str | None:
        """Returns the id of the subagent that made the call, or None for the parent agent."""
        call = self.reducer.history.newest_call(call_id)
        return None if call is None else call.parent.message.get("subagentRunId")

    def _stop(self) -> None:
        """Ends the current run as stopped, and offers the calls that it made."""
        if self._is_running:
            for call_id in self.reducer.calls.of_run:
                self._offered[call_id] = False
        self._is_stopped, self._is_running = True, False

    def _candidates(self) -> dict[str, bool]:
        """Returns `_offered`, with the calls of a run that is under way and of open interrupts."""
        made = self.reducer.calls.of_run if self._is_running else ()
        named = [each["toolCallId"] for each in self.interrupts if "toolCallId" in each]
        return dict.fromkeys([*self._offered, *made, *named], False) | self._offered

    def _has_withheld_calls(self) -> bool:
        history = self.reducer.history
        return bool(history.calls) and any(map(_is_marked_withheld, history.last_calls()))

    def _update_marks(self, tools: Collection[str]) -> None:
        """Sets or clears the marks of the last turn's calls, which `_restore` will read."""
        candidates = self._candidates()
        for call in self.reducer.history.last_calls():
            is_declared, is_ours = candidates.get(call.tool_call["id"]), call.name() in tools
            is_waiting = not call.results and call.looks_complete()
            is_withheld = is_declared is None and (is_ours or self._marks_any_tool)
            call.set_mark(NOT_PENDING, is_waiting and is_withheld)
            call.set_mark(DECLARED, is_waiting and bool(is_declared and tools) and not is_ours)
            is_left = is_declared is None and call.tool_call["id"] in self._not_resumed
            call.set_mark(NOT_RESUMED, is_waiting and is_left)


def no_result(history: History, call: Call, tools: Container[str]) -> ToolMessage:
    """Returns a result that says only what is known about a call that has none."""
    call_id = call.tool_call["id"]
    own_id = history.unused_id(f"{NO_RESULT_PREFIX}{call.parent.message['id']}-{call_id}")
    result: ToolMessage = {"id": own_id, "role": "tool", "toolCallId": call_id, "content": ""}
    if "subagentRunId" in call.parent.message:
        result["subagentRunId"] = call.parent.message["subagentRunId"]
    if call.name() in tools or call.has_mark(DECLARED):
        return result | {"content": _NOT_CARRIED_OUT, "error": _NOT_CARRIED_OUT}
    return result | {"content": _NOT_REPORTED}


def has_user_message(messages: list[Message]) -> bool:
    """Tells whether the messages begin a turn."""
    return "user" in [message["role"] for message in messages]


def _is_marked_withheld(call: Call) -> bool:
    return call.has_mark(NOT_PENDING) or call.has_mark(NOT_RESUMED)


def _calls_named_by(interrupts: list[Interrupt], reason: str = "") -> set[str]:
    asking = [each for each in interrupts if not reason or each["reason"] == reason]
    return {each["toolCallId"] for each in asking if "toolCallId" in each}
