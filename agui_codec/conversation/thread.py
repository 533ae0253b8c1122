"""What a thread's runs have left for the application: open interrupts and pending calls.

Only what an application can save shapes a request: the interrupts, and the id of their run.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from agui_codec._base.objects import copied
from agui_codec._base.reporting import quote
from agui_codec.conversation.calls import last_turn
from agui_codec.conversation.history import calls_of, detached_call, is_own_result, set_mark
from agui_codec.conversation.reducer import Reducer
from agui_codec.errors import ProtocolError
from agui_codec.events import Interrupt, Message, RunFinishedOutcome, ToolCall
from agui_codec.schema import event_kinds as kinds

# Like `history.CUT_OFF`, these three are part of the stored format.
# This key of a call's metadata says that another run made it than the one that is interrupted.
NOT_RESUMED = "agui_codec.notResumed"
# This one says that a later run has finished, so the application is not to carry the call out.
NOT_PENDING = "agui_codec.notPending"
# This key of an approval's metadata says that its call had a result before the agent asked.
AFTER_RESULT = "agui_codec.afterResult"

_SUCCESS: RunFinishedOutcome = {"type": "success"}


class ThreadState:
    """A thread's reducer, and what its runs have left for the application to answer."""

    interrupts: list[Interrupt]
    # The id of the last run that ended with interrupts, if it is known.
    interrupted_run_id: str | None
    # The ids of the interrupts that ask about a result, which therefore does not settle them.
    _about_results: set[str]
    # By call id, whether the application may owe the result. Some may be answered by now.
    _pending: dict[str, bool]
    # The ids of the calls that the interrupted run made. While a later run is under way, only those
    # that still lack a result, since that run may use the others' ids for calls of its own.
    _interrupted: set[str]
    # Whether the agent itself named the pending calls.
    _are_declared: bool
    _is_stopped: bool

    def __init__(
        self,
        reducer: Reducer,
        interrupts: Iterable[Interrupt],
        interrupted_run_id: str | None = None,
    ) -> None:
        self.reducer = reducer
        self.interrupted_run_id = interrupted_run_id
        self._frontend_tools: Collection[str] = ()
        self._is_running = False
        self._restore(interrupts)

    def __reduce__(self) -> tuple[object, ...]:
        calls = self._pending, self._interrupted, self._are_declared, self._is_stopped
        state = self.interrupts, self._about_results, self._frontend_tools, calls
        return ThreadState, (self.reducer, (), self.interrupted_run_id), (*state, self._is_running)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.interrupts, self._about_results, self._frontend_tools, calls, is_running = state
        self._pending, self._interrupted, self._are_declared, self._is_stopped = calls
        # A run that is under way goes on in the original alone.
        self._is_running = is_running
        if is_running:
            self.cut_run()

    def messages(self) -> list[Message]:
        """Returns the messages, with the marks that a restored thread needs to read them right."""
        if self._is_running:
            self.reducer.calls.mark_open_calls()
            self._update_marks()
        return self.reducer.messages()

    def pending_calls(self) -> list[ToolCall]:
        """Returns the last run's complete calls that have no result."""
        return self._answerable_calls(self._pending_ids())

    def is_answerable(self, call_id: str) -> bool:
        """Tells whether a complete call with this id waits for a result."""
        for call in self.reducer.history.waiting_calls(call_id):
            if self.reducer.calls.is_complete(call):
                return True
        return False

    def check_answered(self, frontend_tools: Collection[str], new: list[Message]) -> None:
        """Raises `ProtocolError` if the application owes a result that `new` does not give.

        Some agents never report their own tools' results, so only frontend tools hold a run up.
        """
        if not self._pending or (self._is_stopped and _has_user_message(new)):
            return
        awaiting_approval = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        answers = Counter([message["toolCallId"] for message in new if message["role"] == "tool"])
        for call in self.pending_calls():
            call_id, name = call["id"], call["function"]["name"]
            is_ours = self._are_declared or name in frontend_tools or name in self._frontend_tools
            if answers.get(call_id):
                answers[call_id] -= 1
            elif is_ours and self._pending[call_id] and call_id not in awaiting_approval:
                raise ProtocolError(f"the tool call {quote(call_id)} needs an answer() first")

    def begin_response(self, added: list[Message], frontend_tools: Collection[str]) -> None:
        """Adds a request's new messages to the thread, once the agent has begun to answer it."""
        for message in added:
            self.reducer.add(copied(message))
        if self._pending and _has_user_message(added):
            self._pending = {}
        # This comes from what can be saved, so that a restored thread begins the run alike.
        resumed = calls_to_resume(self.messages(), self.interrupts) if self.interrupts else []
        if resumed or self._interrupted:
            self._interrupted = self._unanswered_ids(resumed)
        # A null state was sent as absent, which the agent takes for an empty object.
        if self.reducer.state is None:
            self.reducer.state = {}
        self.reducer.patcher.refill_budget()
        self._frontend_tools = frontend_tools

    def observe(self, event: Any, kind: int) -> None:
        """Takes an event that has been folded, with the kind that the reducer returned."""
        if kind == kinds.RUN_STARTED:
            self._is_running = True
        elif kind == kinds.RUN_FINISHED:
            self._finish(event.get("outcome", _SUCCESS), event["runId"])
        elif kind == kinds.RUN_ERROR:
            self._stop()
        elif kind == kinds.TOOL_CALL_RESULT and self.interrupts:
            call_id = event["toolCallId"]
            self._keep([each for each in self.interrupts if each.get("toolCallId") != call_id])
            self._forget_answered([call_id])
        elif kind == kinds.MESSAGES_SNAPSHOT and self.interrupts:
            self._keep([each for each in self.interrupts if not self._is_acted_on(each)])
            self._forget_answered(list(self._interrupted))

    def cut_run(self) -> None:
        """Ends a run that will get no `RUN_FINISHED` or `RUN_ERROR`."""
        try:
            self.reducer.end_run(True)
        finally:
            self._stop()

    def rewind(self, message_id: str) -> None:
        """Forgets a message and all after it, with the interrupts of all that it forgets."""
        history = self.reducer.history
        asked = [history.newest_call(each.get("toolCallId", "")) for each in self.interrupts]
        if not self.reducer.rewind(message_id):
            raise ProtocolError(f"the thread has no message with the id {quote(message_id)}")
        left = {id(call) for message in self.reducer.messages() for call in calls_of(message)}
        self._keep(
            [
                interrupt
                for interrupt, call in zip(self.interrupts, asked, strict=True)
                if call is not None and id(call.tool_call) in left
            ]
        )
        self._restore(self.interrupts)

    def drop_interrupts(self) -> None:
        """Forgets the open interrupts, after which their run counts as stopped."""
        if self.interrupts:
            self._keep([])
            self._is_stopped = True

    def _restore(self, interrupts: Iterable[Interrupt]) -> None:
        """Derives all from the messages. Nothing tells how their last run ended."""
        self.interrupts = list(interrupts)
        self._about_results, self._pending, self._interrupted = set(), {}, set()
        self._are_declared = False
        if self.interrupts:
            for each in self.interrupts:
                may_follow = each["reason"] != "tool_call" or AFTER_RESULT in each.get(
                    "metadata", ()
                )
                if may_follow and self._has_result(each):
                    self._about_results.add(each["id"])
            self.interrupts = [each for each in self.interrupts if not self._is_acted_on(each)]
        self._is_stopped = not self.interrupts
        if self.reducer.history.calls:
            messages = self.reducer.messages()
            # An agent that went on from a call may just not report results.
            owed = last_word_calls(messages)
            for message in last_turn(messages):
                for call in calls_of(message):
                    marks = call.get("metadata", ())
                    self._pending[call["id"]] = call["id"] in owed and NOT_RESUMED not in marks
            # Calls are pending by their id, so a mark holds for the namesakes too.
            for call in self.pending_calls():
                if NOT_PENDING in call.get("metadata", ()):
                    self._pending.pop(call["id"], None)

    def _pending_ids(self) -> dict[str, bool]:
        if self._is_running:
            return self._pending | self.reducer.calls.ids_so_far()
        return self._pending

    def _finish(self, outcome: RunFinishedOutcome, run_id: str) -> None:
        of_run = self.reducer.calls.of_run
        if outcome["type"] == "interrupt":
            self.interrupts, self._interrupted = copied(outcome["interrupts"]), set(of_run)
            self.interrupted_run_id = run_id
            self._note_questions_about_results()
        elif self.interrupts:
            self._keep([])
        if outcome["type"] == "cancelled":
            self._stop()
            return
        declared = outcome.get("pendingToolCallIds") if outcome["type"] == "success" else None
        self._pending = {}
        for call_id in declared or of_run:  # Compiled, this beats `dict.fromkeys`.
            self._pending[call_id] = True
        self._are_declared, self._is_stopped, self._is_running = bool(declared), False, False
        self._update_marks()

    def _stop(self) -> None:
        if self._is_running and self.reducer.calls.of_run:
            self._pending, self._are_declared = self._pending_ids(), False
        self._is_stopped, self._is_running = True, False
        self._update_marks()

    def _keep(self, interrupts: list[Interrupt]) -> None:
        self.interrupts = interrupts
        if not interrupts:
            for message in last_turn(self.reducer.messages()):
                for call in calls_of(message):
                    set_mark(call, NOT_RESUMED, False)

    def _note_questions_about_results(self) -> None:
        self._about_results = set()
        for interrupt in self.interrupts:
            if self._has_result(interrupt):
                self._about_results.add(interrupt["id"])
                if interrupt["reason"] == "tool_call":
                    interrupt.setdefault("metadata", {})[AFTER_RESULT] = True

    def _update_marks(self) -> None:
        """Marks the few unanswered calls that their place in the thread would be misread for."""
        if not self.reducer.history.calls or not (self.interrupts or self._frontend_tools):
            return
        messages, pending = self.reducer.messages(), self._pending_ids()
        # An agent may ask about a call again without streaming it or its companions again.
        named = {interrupt.get("toolCallId") for interrupt in self.interrupts}
        turn = last_turn(messages)
        asked = [call for each in turn if _holds_any(each, named) for call in calls_of(each)]
        awaited = {*named, *self._interrupted, *self._unanswered_ids(asked)}
        waiting = set(map(id, self._answerable_calls(self.reducer.history.calls)))
        for message in turn:
            for call in calls_of(message):
                is_ours = call["function"]["name"] in self._frontend_tools
                is_passed = is_ours and call["id"] not in pending and call["id"] not in named
                set_mark(call, NOT_PENDING, is_passed and id(call) in waiting)
                set_mark(call, NOT_RESUMED, False)
        for call in calls_to_resume(messages, self.interrupts):
            if call["id"] not in awaited and id(call) in waiting:
                set_mark(call, NOT_RESUMED, True)

    def _answerable_calls(self, call_ids: Iterable[str]) -> list[ToolCall]:
        """Returns the complete calls with these ids that wait, in the order of their results."""
        found = []
        for call_id in call_ids:
            for call in self.reducer.history.waiting_calls(call_id):
                if self.reducer.calls.is_complete(call):
                    found.append(call.tool_call)
        return found

    def _unanswered_ids(self, calls: list[ToolCall]) -> set[str]:
        """Returns the ids of those very calls that wait for a result, whatever namesakes do."""
        meant, found = set(map(id, calls)), set()
        for call_id in {call["id"] for call in calls}:
            for waiting in self.reducer.history.waiting_calls(call_id):
                if id(waiting.tool_call) in meant:
                    found.add(call_id)
        return found

    def _forget_answered(self, call_ids: list[str]) -> None:
        for call_id in call_ids:
            call = self.reducer.history.newest_call(call_id)
            if call is not None and call.results:
                self._interrupted.discard(call_id)

    def _is_acted_on(self, interrupt: Interrupt) -> bool:
        return interrupt["id"] not in self._about_results and self._has_result(interrupt)

    def _has_result(self, interrupt: Interrupt) -> bool:
        """Tells whether the agent has given a result for the call that it asks about."""
        if "toolCallId" not in interrupt:
            return False
        call = self.reducer.history.newest_call(interrupt["toolCallId"])
        latest = None if call is None else call.latest_result()
        return latest is not None and not is_own_result(latest.message)


def calls_to_resume(messages: list[Message], interrupts: Sequence[Interrupt]) -> list[ToolCall]:
    """Returns the calls that a resume may send without results: those of the interrupted run.

    They are the calls of each message that holds a call which an interrupt names, and the others
    of the last turn, back to the text before those. A call that is marked as another run's is not.
    """
    if not interrupts:
        return []
    named = {interrupt["toolCallId"] for interrupt in interrupts if "toolCallId" in interrupt}
    found, unseen, is_of_run = [], set(named), True
    for message in reversed(messages):
        if not (is_of_run or _holds_any(message, named)):
            continue
        complete = {id(call): call["id"] for call in calls_of(message) if _looks_complete(call)}
        is_holder = not unseen.isdisjoint(complete.values())
        unseen.difference_update(complete.values())
        for call in calls_of(message):
            is_companion = (is_of_run or is_holder) and NOT_RESUMED not in call.get("metadata", ())
            if call["id"] in named or (is_companion and id(call) in complete):
                found.append(call)
        if message["role"] == "user" or (named and not unseen and _has_text(message)):
            is_of_run = False
    return found


def last_word_calls(messages: list[Message]) -> dict[str, None]:
    """Returns, in order, the ids of the last turn's complete calls that no text follows."""
    found: list[str] = []
    for message in reversed(messages):
        found += [call["id"] for call in reversed(calls_of(message)) if _looks_complete(call)]
        if message["role"] == "user" or _has_text(message):
            break
    return dict.fromkeys(reversed(found))


def _looks_complete(tool_call: ToolCall) -> bool:
    call = detached_call(tool_call)
    return call.looks_complete()


def _has_text(message: Message) -> bool:
    return message["role"] == "assistant" and bool(message.get("content"))


def _has_user_message(messages: list[Message]) -> bool:
    return "user" in [message["role"] for message in messages]


def _holds_any(message: Message, call_ids: Collection[str | None]) -> bool:
    return any(call["id"] in call_ids for call in calls_of(message))
