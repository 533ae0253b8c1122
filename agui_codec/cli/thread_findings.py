"""What a client meets in the messages, calls and state of one thread."""

from collections.abc import Callable
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.payload import is_unclosed_object, parse_value
from agui_codec._base.warning import StreamWarning
from agui_codec.cli.snapshot_findings import snapshot_findings
from agui_codec.cli.source import AddWarning, Place
from agui_codec.conversation.calls import is_blank
from agui_codec.conversation.conversation import Conversation
from agui_codec.pipeline.endings import ending_of
from agui_codec.schema.items import REASONING, STREAMED, TEXT, TOOL_CALL

_ID_KEY_OF_START = {item.start: item.id_key for item in STREAMED}


class ThreadFindings:
    """Folds the runs that share a `threadId`."""

    def __init__(self, place: Callable[[], Place], add_warning: AddWarning) -> None:
        self._place = place
        self._add_warning = add_warning
        self._folding_warnings: list[StreamWarning] = []
        self._conversation = Conversation(on_warning=self._folding_warnings.append)
        self._knows_state = False
        # A resumed run opens with the results of calls that its recording does not show.
        self._may_refer_back = True
        self._known_calls: set[str] = set()
        self._started_calls: set[str] = set()
        # By a result's message id, the id of its call.
        self._results: dict[str, str] = {}
        # The calls of this run whose arguments are yet to be judged, and where each last ended.
        self._unjudged: dict[str, tuple[Any, Place | None]] = {}
        self._open_with_text: set[tuple[str, str]] = set()
        # What chunks have started in this run: the type of its start, and its id.
        self._chunked: set[tuple[str, str]] = set()

    def take_request(self, request: Any) -> None:
        for message in request["messages"]:
            self._conversation.add(message)
        self._take_history(request["messages"])
        self._started_calls |= self._known_calls
        self._take_state(request)

    def follow(self, event: Any, is_from_chunk: bool) -> None:
        if event["type"] in (TEXT.delta, REASONING.delta):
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
            if self._counts(warning, event):
                self._add_warning(warning, self._place())
        self._folding_warnings.clear()
        self._note(event)

    def end_run(self, was_stopped: bool) -> None:
        for call_id in list(self._unjudged):
            self._judge_arguments(call_id, was_stopped)
        self._open_with_text.clear()
        self._chunked.clear()
        # The application may change the state before the next run.
        self._knows_state = self._may_refer_back = False

    def _counts(self, warning: StreamWarning, event: Any) -> bool:
        if event["type"] == "STATE_DELTA":
            return self._knows_state
        return warning.kind != "unknown-target" or not self._may_refer_back

    def _resumes_chunks(self, event: Any) -> bool:
        """Another event between two chunks ends their item, and the second starts it again."""
        if event["type"] not in _ID_KEY_OF_START:
            return False
        key = event["type"], event[_ID_KEY_OF_START[event["type"]]]
        is_resumed = key in self._chunked
        self._chunked.add(key)
        return is_resumed

    def _reuse_in(self, event: Any) -> StreamWarning | None:
        event_type, key, note = event["type"], "messageId", ""
        if event_type in (TEXT.start, REASONING.start) and self._text_of(event[key]):
            note = "an earlier message has the id {}, so a client adds this text to that one"
        elif event_type == "TOOL_CALL_START" and event["toolCallId"] in self._started_calls:
            key, note = "toolCallId", "an earlier call has the id {}"
        elif event_type == "TOOL_CALL_RESULT" and self._text_of(event[key]) is not None:
            is_an_update = self._results.get(event[key]) == event["toolCallId"]
            note = "" if is_an_update else "an earlier message has the id {}"
        elif event_type == "ACTIVITY_SNAPSHOT" and self._is_no_activity(event[key]):
            note = "an earlier message has the id {}, and is no activity"
        if not note:
            return None
        return warning_about(event_type, "reused-id", f"/{key}", note.format(quote(event[key])))

    def _is_no_activity(self, message_id: str) -> bool:
        message = self._conversation._reducer.message(message_id)
        return message is not None and message["role"] != "activity"

    def _text_of(self, message_id: str) -> str | None:
        try:
            return self._conversation.text_of(message_id)
        except KeyError:
            return None

    def _note(self, event: Any) -> None:
        event_type = event["type"]
        if event_type in (TEXT.start, REASONING.start):
            self._may_refer_back = False
        elif event_type in (TEXT.end, REASONING.end):
            item = TEXT if event_type == TEXT.end else REASONING
            self._open_with_text.discard((item.delta, event["messageId"]))
        elif event_type in ("TOOL_CALL_START", "TOOL_CALL_END"):
            self._note_call(event["toolCallId"], event_type == "TOOL_CALL_END")
        elif event_type == "TOOL_CALL_RESULT":
            self._note_result(event)
        elif event_type == "MESSAGES_SNAPSHOT":
            self._note_snapshot(event)
        elif event_type == "STATE_SNAPSHOT":
            self._knows_state = True
        elif event_type == "RUN_STARTED" and "input" in event:
            self._take_history(event["input"]["messages"])
            if "state" in event["input"]:
                self._take_state(event["input"])
        elif ending := ending_of(event):
            self.end_run(was_stopped=ending in ("failed", "cancelled"))

    def _note_snapshot(self, event: Any) -> None:
        self._take_history(event["messages"])
        for finding in snapshot_findings(event["messages"]):
            self._add_warning(warning_about(event["type"], *finding), self._place())

    def _take_history(self, messages: list[Any]) -> None:
        self._may_refer_back = False
        self._open_with_text.clear()
        for message in messages:
            self._known_calls.update(call["id"] for call in message.get("toolCalls", ()))
            if message["role"] == "tool":
                self._results[message["id"]] = message["toolCallId"]

    def _take_state(self, run_input: Any) -> None:
        self._conversation.state, self._knows_state = run_input.get("state", {}), True

    def _note_call(self, call_id: str, has_ended: bool) -> None:
        self._may_refer_back = False
        self._known_calls.add(call_id)
        self._started_calls.add(call_id)
        # Its result may have come before its end.
        call = self._conversation.unanswered_call(call_id)
        call = call or self._unjudged.get(call_id, (None, None))[0]
        self._unjudged[call_id] = call, self._place() if has_ended else None

    def _note_result(self, event: Any) -> None:
        call_id = self._results[event["messageId"]] = event["toolCallId"]
        self._chunked.discard((TOOL_CALL.start, call_id))
        if self._unjudged.get(call_id, (None, None))[1] is not None:
            self._judge_arguments(call_id, was_stopped=False)
        if call_id not in self._known_calls and not self._may_refer_back:
            note = f"no call has the id {quote(call_id)}"
            warning = warning_about(event["type"], "result-without-call", "/toolCallId", note)
            self._add_warning(warning, self._place())

    def _judge_arguments(self, call_id: str, was_stopped: bool) -> None:
        """Not at the call's end, since it may be reopened and go on."""
        call, end = self._unjudged.pop(call_id)
        arguments = call["function"]["arguments"] if call else ""
        if end is None or is_blank(arguments) or (was_stopped and is_unclosed_object(arguments)):
            return
        try:
            parse_value(arguments)
        except ValueError as error:
            note = f"the text of the arguments of {quote(call_id)} {error}: {quote(arguments)}"
            self._add_warning(warning_about("TOOL_CALL_END", "invalid-arguments", "", note), end)


def warning_about(event_type: str, kind: str, path: str, note: str) -> StreamWarning:
    return StreamWarning(kind, path, f"{event_type}{f' at {path}' if path else ''}: {note}")
