"""Finds what a valid stream does wrong in its thread, such as reused ids and results of no call.

The protocol allows all of it, so each finding is a warning. `agui-codec check` reports them.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Generic, TypeVar

from agui_codec._base.reporting import StreamWarning, quote
from agui_codec.conversation.calls import is_blank
from agui_codec.conversation.conversation import Conversation
from agui_codec.events import (
    Event,
    Message,
    RunAgentInput,
    RunFinishedEvent,
    RunStartedEvent,
    ToolCall,
    ToolCallResultEvent,
)
from agui_codec.pipeline.ordering import ending_of
from agui_codec.schema.event_kinds import REASONING_ITEM, STREAMED, TEXT_ITEM, TOOL_CALL_ITEM
from agui_codec.wire.json_payload import is_unclosed_object, parse_value

# A position in the stream, in whatever form the caller reports it.
Where = TypeVar("Where")

_ID_KEY_OF_START = {item.start: item.id_key for item in STREAMED}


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
        self._thread.end_run(was_stopped=True)
        # A stream may replay earlier runs ahead of the one that was asked for.
        if self._request and self._last_start and self._request["runId"] not in self._run_ids:
            started, place = self._last_start
            self._compare(started, "runId", self._request, "the request", place)

    def _start_run(self, event: RunStartedEvent) -> None:
        place = self._place()
        if self._request is not None:
            self._compare(event, "threadId", self._request, "the request", place)
        if self._last_start and self._last_start[0]["threadId"] != event["threadId"]:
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
        if event[key] != other[key]:
            note = f"it is {quote(str(event[key]))}, but {name} has {quote(str(other[key]))}"
            self._add_warning(_warning(str(event["type"]), "changed-id", f"/{key}", note), place)


class _ThreadLinter(Generic[Where]):
    """Folds the runs that share a `threadId`, and checks their messages, tool calls and state."""

    def __init__(
        self, place: Callable[[], Where], add_warning: Callable[[StreamWarning, Where], object]
    ) -> None:
        self._place = place
        self._add_warning = add_warning
        self._folding_warnings: list[StreamWarning] = []
        self._conversation = Conversation(on_warning=self._folding_warnings.append)
        self._knows_state = False
        # A resumed run opens with the results of calls that its recording does not show.
        self._may_refer_back = True
        self._known_calls: set[str] = set()
        self._started_calls: set[str] = set()
        # This maps the message id of each result to the id of its call.
        self._call_of_result: dict[str, str] = {}
        # The calls of this run whose arguments are yet to be judged, and where each last ended.
        self._unjudged: dict[str, tuple[ToolCall | None, Where | None]] = {}
        self._open_with_text: set[tuple[str, str]] = set()
        # The items that chunks have started in this run, as the type of the start and the id.
        self._chunked: set[tuple[str, str]] = set()

    def take_request(self, request: RunAgentInput) -> None:
        for message in request["messages"]:
            self._conversation.add(message)
        self._take_history(request["messages"])
        self._started_calls |= self._known_calls
        self._take_state(request)

    def feed(self, event: Event, is_from_chunk: bool) -> None:
        if event["type"] == "TEXT_MESSAGE_CONTENT" or event["type"] == "REASONING_MESSAGE_CONTENT":
            # No finding needs more of a text than its start, so long ones cost no memory.
            key = event["type"], event["messageId"]
            if key in self._open_with_text:
                return
            if event["delta"]:
                self._open_with_text.add(key)
        reuse = None if is_from_chunk and self._resumes_chunks(event) else self._reuse_in(event)
        self._conversation.apply(event)
        # The conversation's own account of a reused id says more.
        for warning in self._folding_warnings or ([reuse] if reuse else []):
            if self._is_certain(warning, event):
                self._add_warning(warning, self._place())
        self._folding_warnings.clear()
        self._track(event)

    def end_run(self, was_stopped: bool) -> None:
        for call_id in list(self._unjudged):
            self._judge_arguments(call_id, was_stopped)
        self._open_with_text.clear()
        self._chunked.clear()
        # The application may change the state before the next run.
        self._knows_state = self._may_refer_back = False

    def _is_certain(self, warning: StreamWarning, event: Event) -> bool:
        """Tells whether the warning holds whatever an unknown request contained."""
        if event["type"] == "STATE_DELTA":
            return self._knows_state
        return warning.kind != "unknown-target" or not self._may_refer_back

    def _resumes_chunks(self, event: Event) -> bool:
        """Another event between two chunks ends their item, and the second starts it again."""
        if event["type"] not in _ID_KEY_OF_START:
            return False
        key = event["type"], str(event.get(_ID_KEY_OF_START[event["type"]]))
        is_resumed = key in self._chunked
        self._chunked.add(key)
        return is_resumed

    def _reuse_in(self, event: Event) -> StreamWarning | None:
        key, note = "messageId", ""
        if event["type"] == "TEXT_MESSAGE_START" or event["type"] == "REASONING_MESSAGE_START":
            if self._text_of(event["messageId"]):
                note = "an earlier message has the id {}, so a client adds this text to that one"
        elif event["type"] == "TOOL_CALL_START" and event["toolCallId"] in self._started_calls:
            key, note = "toolCallId", "an earlier call has the id {}"
        elif event["type"] == "TOOL_CALL_RESULT" and self._text_of(event["messageId"]) is not None:
            is_an_update = self._call_of_result.get(event["messageId"]) == event["toolCallId"]
            note = "" if is_an_update else "an earlier message has the id {}"
        elif event["type"] == "ACTIVITY_SNAPSHOT" and self._is_no_activity(event["messageId"]):
            note = "an earlier message has the id {}, and is no activity"
        if not note:
            return None
        return _warning(
            event["type"], "reused-id", f"/{key}", note.format(quote(str(event.get(key))))
        )

    def _is_no_activity(self, message_id: str) -> bool:
        message = self._conversation._reducer.message(message_id)
        return message is not None and message["role"] != "activity"

    def _text_of(self, message_id: str) -> str | None:
        try:
            return self._conversation.text_of(message_id)
        except KeyError:
            return None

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
        elif event["type"] == "RUN_STARTED" and "input" in event:
            self._take_history(event["input"]["messages"])
            if "state" in event["input"]:
                self._take_state(event["input"])
        elif ending := ending_of(event):
            self.end_run(was_stopped=ending in ("failed", "cancelled"))

    def _note_snapshot(self, messages: list[Message]) -> None:
        self._take_history(messages)
        for finding in _snapshot_findings(messages):
            self._add_warning(_warning("MESSAGES_SNAPSHOT", *finding), self._place())

    def _take_history(self, messages: list[Message]) -> None:
        self._may_refer_back = False
        self._open_with_text.clear()
        for message in messages:
            self._known_calls.update(call["id"] for call in _calls_of(message))
            if message["role"] == "tool":
                self._call_of_result[message["id"]] = message["toolCallId"]

    def _take_state(self, run_input: RunAgentInput) -> None:
        self._conversation.state, self._knows_state = run_input.get("state", {}), True

    def _note_call(self, call_id: str, has_ended: bool) -> None:
        self._may_refer_back = False
        self._known_calls.add(call_id)
        self._started_calls.add(call_id)
        # Its result may have come before its end.
        call = self._conversation.unanswered_call(call_id)
        call = call or self._unjudged.get(call_id, (None, None))[0]
        self._unjudged[call_id] = call, self._place() if has_ended else None

    def _note_result(self, event: ToolCallResultEvent) -> None:
        call_id = self._call_of_result[event["messageId"]] = event["toolCallId"]
        self._chunked.discard((TOOL_CALL_ITEM.start, call_id))
        if self._unjudged.get(call_id, (None, None))[1] is not None:
            self._judge_arguments(call_id, was_stopped=False)
        if call_id not in self._known_calls and not self._may_refer_back:
            note = f"no call has the id {quote(call_id)}"
            warning = _warning(event["type"], "result-without-call", "/toolCallId", note)
            self._add_warning(warning, self._place())

    def _judge_arguments(self, call_id: str, was_stopped: bool) -> None:
        """Warns of arguments that are no JSON. The call's end is too early, as it may reopen."""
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
    calls = {call["id"] for message in messages for call in _calls_of(message)}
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


def _calls_of(message: Message) -> list[ToolCall]:
    return message.get("toolCalls", []) if message["role"] == "assistant" else []
