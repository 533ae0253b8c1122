"""Finds what a valid stream does wrong in its thread, such as reused ids and results of no call.

The protocol allows all of it, so each finding is a warning. `agui-codec check` reports them.

`StreamLinter` compares the ids of runs and threads. For each thread, a `_ThreadLinter` folds the
events with the session's own reducer, passes on its warnings, and adds those that matter only to
other clients. A recording may lack its request, so a finding that an unknown history or state could
explain is left out. So without the request, a state patch is tried only after a STATE_SNAPSHOT in
the same run, or a RUN_STARTED with `input.state`. A thread's first run may also begin with results
and deltas for calls and messages that the recording lacks.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

from agui_codec._base.objects import copied
from agui_codec._base.reporting import StreamWarning, quote
from agui_codec.conversation.arguments import is_blank
from agui_codec.conversation.history import calls_of
from agui_codec.conversation.reducer import Reducer
from agui_codec.conversation.thread import ThreadState
from agui_codec.events import (
    Event,
    Message,
    RunAgentInput,
    RunFinishedEvent,
    RunStartedEvent,
    ToolCall,
    ToolCallResultEvent,
    ToolCallStartEvent,
)
from agui_codec.pipeline.ordering import ending_of
from agui_codec.schema.event_kinds import REASONING_ITEM, TEXT_ITEM
from agui_codec.wire.json_payload import is_unclosed_object, parse_value

# A position in the stream, in whatever form the caller reports it.
Where = TypeVar("Where")


class StreamLinter(Generic[Where]):
    """Follows the checked events of a stream, and warns of what would trouble a client.

    `place` returns the position of the latest event. `request` is the run's input. If it is None,
    nothing is reported that an unknown request could explain.
    """

    def __init__(
        self,
        request: RunAgentInput | None,
        place: Callable[[], Where],
        add_warning: Callable[[StreamWarning, Where], object],
    ) -> None:
        self._request = request
        self._place = place
        self._add_warning = add_warning
        self._thread = _ThreadLinter(place, add_warning)
        if request is not None:
            self._thread.take_request(request)
        self._last_start: tuple[RunStartedEvent, Where] | None = None
        self._run_ids: set[str] = set()

    def feed(self, event: Event, is_from_chunk: bool) -> None:
        """Takes the next event. `is_from_chunk` says that it was expanded from a chunk event."""
        if event["type"] == "RUN_STARTED":
            self._start_run(event)
        elif event["type"] == "RUN_FINISHED":
            self._finish_run(event)
        self._thread.feed(event, is_from_chunk)

    def finish(self) -> None:
        """Gives the last warnings. Call it however the stream ended."""
        self._thread.finish()
        # A stream may replay earlier runs ahead of the one that was asked for.
        if self._request and self._last_start and self._request["runId"] not in self._run_ids:
            started, place = self._last_start
            self._compare(started, "runId", self._request, "the request", place)

    def _start_run(self, event: RunStartedEvent) -> None:
        place = self._place()
        if self._request is not None:
            self._compare(event, "threadId", self._request, "the request", place)
        if self._last_start and self._last_start[0]["threadId"] != event["threadId"]:
            self._thread.finish()
            self._thread, self._run_ids = _ThreadLinter(self._place, self._add_warning), set()
        if event["runId"] in self._run_ids:
            note = f"an earlier run has the id {quote(event['runId'])}"
            self._add_warning(_warning(event["type"], "reused-id", "/runId", note), place)
        if "input" in event:
            for key in ("threadId", "runId"):
                self._compare(event, key, event["input"], "its input", place)
        self._run_ids.add(event["runId"])
        self._last_start = event, place

    def _finish_run(self, event: RunFinishedEvent) -> None:
        if self._last_start:
            for key in ("threadId", "runId"):
                self._compare(event, key, self._last_start[0], "RUN_STARTED", self._place())
        outcome = event.get("outcome")
        if outcome is None or outcome["type"] != "interrupt":
            return
        seen = set()
        for index, interrupt in enumerate(outcome["interrupts"]):
            if interrupt["id"] in seen:
                path = f"/outcome/interrupts/{index}/id"
                note = f"another interrupt has the id {quote(interrupt['id'])}"
                self._add_warning(_warning(event["type"], "reused-id", path, note), self._place())
            seen.add(interrupt["id"])

    def _compare(
        self,
        event: Mapping[str, object],
        key: str,
        other: Mapping[str, object],
        name: str,
        place: Where,
    ) -> None:
        """Warns if the event's value under `key` differs from that of `other`, called `name`."""
        if event[key] != other[key]:
            note = f"it is {quote(str(event[key]))}, but {name} has {quote(str(other[key]))}"
            self._add_warning(_warning(str(event["type"]), "changed-id", f"/{key}", note), place)


class _ThreadLinter(Generic[Where]):
    """Folds the runs that share a `threadId` as a session would, and checks what that leaves."""

    def __init__(
        self, place: Callable[[], Where], add_warning: Callable[[StreamWarning, Where], object]
    ) -> None:
        self._place = place
        self._add_warning = add_warning
        self._folding_warnings: list[StreamWarning] = []
        self._thread = ThreadState(Reducer([], {}, self._folding_warnings.append), ())
        self._knows_state = False
        # A resumed run opens with the results of calls that its recording does not show.
        self._may_refer_back = True
        # These are the calls that the request resumed, and the place where the last run finished.
        self._resumed: list[str] = []
        self._finished_at: Where | None = None
        # This holds the run's calls whose arguments are yet to be judged, and where each ended.
        self._unjudged: dict[str, tuple[ToolCall | None, Where | None]] = {}
        # This holds a warning about each open call's start. One from the reducer replaces it.
        self._suspicions: dict[str, tuple[StreamWarning, Where]] = {}
        self._open_with_text: set[tuple[str, str]] = set()
        # These are the items that chunks have started in this run, as the start's type and the id.
        self._chunked: set[tuple[str, str]] = set()

    def take_request(self, request: RunAgentInput) -> None:
        messages = copied(request["messages"])
        self._thread = ThreadState(Reducer(messages, {}, self._folding_warnings.append), ())
        if request.get("resume"):
            self._resumed = [call["id"] for call in self._thread.pending_calls()]
        self._may_refer_back = False
        self._take_state(request)

    def feed(self, event: Event, is_from_chunk: bool) -> None:
        if event["type"] == "TEXT_MESSAGE_CONTENT" or event["type"] == "REASONING_MESSAGE_CONTENT":
            # No finding needs more of a text than its start, so long ones cost no memory.
            key = event["type"], event["messageId"]
            if key in self._open_with_text:
                return
            if event["delta"]:
                self._open_with_text.add(key)
        if event["type"] == "TOOL_CALL_START":
            self._suspect_call(event, is_from_chunk)
        found = self._reuse_in(event, is_from_chunk)
        self._thread.observe(event, self._thread.reducer.apply(event))
        folded = [each for each in self._folding_warnings if self._is_certain(each, event)]
        self._folding_warnings.clear()
        # The reducer's own account of a reused id says more.
        if folded and "toolCallId" in event:
            self._suspicions.pop(str(event.get("toolCallId")), None)
        for warning in folded or found:
            self._add_warning(warning, self._place())
        self._track(event)

    def finish(self) -> None:
        """Warns of what the request after the last run would have to repair."""
        self._end_run(was_stopped=True)
        if self._finished_at is None:
            return
        thread, found = self._thread, {}
        # The application may have answered the calls of earlier runs in requests that are unknown.
        of_run = {*self._resumed, *thread.reducer.calls.of_run}
        pending = {call["id"] for call in thread.pending_calls()}
        for call in thread.reducer.history.calls:
            call_id = call.tool_call["id"]
            is_left = not (call.results or thread.interrupts or call_id in pending)
            if call_id in of_run and is_left and call.looks_complete():
                note = "has no result, and is neither pending nor interrupted"
                found["unanswered-call", call_id] = note
            elif call_id in of_run and len(call.results) > 1:
                found["repeated-result", call_id] = (
                    "has several results, and a model takes only one"
                )
        for (kind, call_id), note in found.items():
            warning = _warning("RUN_FINISHED", kind, "", f"the call {quote(call_id)} {note}")
            self._add_warning(warning, self._finished_at)

    def _end_run(self, was_stopped: bool) -> None:
        for call_id in list(self._unjudged):
            self._judge_arguments(call_id, was_stopped)
        for suspicion in self._suspicions.values():
            self._add_warning(*suspicion)
        self._suspicions.clear()
        self._open_with_text.clear()
        self._chunked.clear()
        # The application may change the state before the next run.
        self._knows_state = self._may_refer_back = False

    def _is_certain(self, warning: StreamWarning, event: Event) -> bool:
        """Tells whether the warning holds, whatever an unknown request or a skipped delta had."""
        if event["type"] == "STATE_DELTA":
            return self._knows_state
        return warning.kind != "unknown-target" or not self._may_refer_back

    def _resumes_chunks(self, start_type: str, item_id: str) -> bool:
        """Records a start that a chunk caused, and tells whether the item had one before.

        Another event between two chunks ends their item, and the second starts it again.
        """
        is_resumed = (start_type, item_id) in self._chunked
        self._chunked.add((start_type, item_id))
        return is_resumed

    def _suspect_call(self, event: ToolCallStartEvent, is_from_chunk: bool) -> None:
        """Prepares a warning for a start that reuses a call's id, or resumes its chunks."""
        call_id = event["toolCallId"]
        call = self._thread.reducer.calls.streamed(call_id)
        is_resumed = is_from_chunk and self._resumes_chunks(event["type"], call_id)
        if call is None:
            return
        if call.results or not is_resumed:
            kind, note = "reused-id", f"an earlier call has the id {quote(call_id)}"
        elif not is_blank(call.arguments()):
            kind = "interleaved-chunks"
            note = (
                f"another event came between the chunks of the call {quote(call_id)}, "
                "so the reference client loses the arguments before it"
            )
        else:
            return
        self._suspicions[call_id] = (
            _warning(event["type"], kind, "/toolCallId", note),
            self._place(),
        )

    def _reuse_in(self, event: Event, is_from_chunk: bool) -> list[StreamWarning]:
        """Warns of text that is about to be folded under the id of a message that has some."""
        if event["type"] != "TEXT_MESSAGE_START" and event["type"] != "REASONING_MESSAGE_START":
            return []
        known = self._thread.reducer.message(event["messageId"])
        is_resumed = is_from_chunk and self._resumes_chunks(event["type"], event["messageId"])
        if is_resumed or not (known and known.get("content")):
            return []
        note = f"an earlier message has the id {quote(known['id'])}, so a client may join the two"
        return [_warning(event["type"], "reused-id", "/messageId", note)]

    def _track(self, event: Event) -> None:
        if event["type"] in (TEXT_ITEM.start, REASONING_ITEM.start):
            self._may_refer_back = False
        elif event["type"] == "TEXT_MESSAGE_END" or event["type"] == "REASONING_MESSAGE_END":
            item = TEXT_ITEM if event["type"] == TEXT_ITEM.end else REASONING_ITEM
            self._open_with_text.discard((item.delta, event["messageId"]))
        elif event["type"] == "TOOL_CALL_START" or event["type"] == "TOOL_CALL_END":
            self._note_call(event["toolCallId"], event["type"] == "TOOL_CALL_END")
        elif event["type"] == "TOOL_CALL_RESULT":
            self._note_result(event)
        elif event["type"] == "MESSAGES_SNAPSHOT":
            self._note_snapshot(event["messages"])
        elif event["type"] == "STATE_SNAPSHOT":
            self._knows_state = True
        elif event["type"] == "RUN_STARTED":
            self._note_start(event)
        elif ending := ending_of(event):
            was_stopped = ending in ("failed", "cancelled")
            self._finished_at = None if was_stopped else self._place()
            self._end_run(was_stopped)

    def _note_start(self, event: RunStartedEvent) -> None:
        self._finished_at = None
        if "input" in event:
            self._may_refer_back = False
            if "state" in event["input"]:
                self._take_state(event["input"])

    def _note_snapshot(self, messages: list[Message]) -> None:
        self._may_refer_back = False
        self._open_with_text.clear()
        for finding in _snapshot_findings(messages):
            self._add_warning(_warning("MESSAGES_SNAPSHOT", *finding), self._place())

    def _take_state(self, run_input: RunAgentInput) -> None:
        self._thread.reducer.state, self._knows_state = copied(run_input.get("state", {})), True

    def _note_call(self, call_id: str, has_ended: bool) -> None:
        self._may_refer_back = False
        if has_ended and call_id in self._suspicions:
            self._add_warning(*self._suspicions.pop(call_id))
        call = self._thread.reducer.calls.streamed(call_id)
        earlier = self._unjudged.get(call_id, (None, None))[0]
        if not has_ended and call is not None and call.tool_call is not earlier and earlier:
            self._judge_arguments(call_id, was_stopped=False)
        # A snapshot may have dropped the call before its end.
        tool_call = earlier if call is None else call.tool_call
        self._unjudged[call_id] = tool_call, self._place() if has_ended else None

    def _note_result(self, event: ToolCallResultEvent) -> None:
        call_id, reducer = event["toolCallId"], self._thread.reducer
        if call_id in self._resumed:
            # The others may only have carried the question, as Agent Framework's do.
            self._resumed = [call_id]
        if self._unjudged.get(call_id, (None, None))[1] is not None:
            self._judge_arguments(call_id, was_stopped=False)
        is_known = call_id in reducer.calls.of_run or reducer.history.newest_call(call_id)
        if not is_known and not self._may_refer_back:
            note = f"no call has the id {quote(call_id)}"
            warning = _warning(event["type"], "result-without-call", "/toolCallId", note)
            self._add_warning(warning, self._place())

    def _judge_arguments(self, call_id: str, was_stopped: bool) -> None:
        """Warns of arguments that are not JSON. A call's end is too early, as it may reopen."""
        call, end = self._unjudged.pop(call_id)
        arguments = call["function"]["arguments"] if call else ""
        if end is None or is_blank(arguments) or (was_stopped and is_unclosed_object(arguments)):
            return
        try:
            parse_value(arguments)
        except ValueError as error:
            note = f"the text of the arguments of {quote(call_id)} {error}: {quote(arguments)}"
            self._add_warning(_warning("TOOL_CALL_END", "invalid-arguments", "", note), end)


def _warning(event_type: str, kind: str, path: str, note: str) -> StreamWarning:
    return StreamWarning(kind, path, f"{event_type}{f' at {path}' if path else ''}: {note}")


def _snapshot_findings(messages: list[Message]) -> Iterator[tuple[str, str, str]]:
    """Yields the kind, the path and the note of each fault within a snapshot's messages."""
    calls = {call["id"] for message in messages for call in calls_of(message)}
    roles: dict[str, str] = {}
    for index, message in enumerate(messages):
        path, message_id, role = f"/messages/{index}", message["id"], message["role"]
        if {role, roles.get(message_id)} == {"reasoning", "assistant"}:
            yield "shared-id", f"{path}/id", f"reasoning and an answer share {quote(message_id)}"
        elif message_id in roles:
            yield "reused-id", f"{path}/id", f"an earlier message has the id {quote(message_id)}"
        if message["role"] == "tool" and message["toolCallId"] not in calls:
            note = f"no call has the id {quote(message['toolCallId'])}"
            yield "result-without-call", f"{path}/toolCallId", note
        roles[message_id] = role
