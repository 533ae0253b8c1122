"""Folds tool calls and their results, also where a call is cut off, repeated or its id reused."""

from collections.abc import Iterable
from typing import TypeAlias

from agui_codec._base.reporting import quote
from agui_codec.conversation import editing
from agui_codec.conversation.editing import DeltaBuffer, Editor
from agui_codec.conversation.history import Call, History
from agui_codec.events import (
    AssistantMessage,
    FunctionCall,
    ToolCall,
    ToolCallArgsEvent,
    ToolCallEndEvent,
    ToolCallResultEvent,
    ToolCallStartEvent,
    ToolMessage,
)
from agui_codec.wire.json_payload import JSON_WHITESPACE, parse_value

# A key of a call's metadata. It says that the arguments were cut off, even if they look complete.
CUT_OFF = "agui_codec.cutOff"

# Longer arguments without brackets or quotes are not parsed to see whether they are complete.
_LONGEST_BARE_VALUE = 64


class _OpenCall:
    """What is known of a call between its start event and its end event."""

    parent_id: str | None
    # Whether the next delta starts the arguments over, rather than continues them.
    starts_over: bool
    # Whether the old arguments stand if the call ends without a delta.
    keeps_arguments: bool
    # The arguments of a complete call that is streamed again, to go back to if it is cut off.
    complete_arguments: str | None

    def __reduce__(self) -> tuple[object, ...]:
        state = self.parent_id, self.starts_over, self.keeps_arguments, self.complete_arguments
        return _OpenCall, (), state

    def __setstate__(self, state: tuple[str | None, bool, bool, str | None]) -> None:
        self.parent_id, self.starts_over, self.keeps_arguments, self.complete_arguments = state


CallsState: TypeAlias = tuple[
    dict[str, _OpenCall], dict[str, None], tuple[set[str], set[str], dict[str, list[str]]]
]


class CallReducer:
    """The part of the reducer that handles tool call events."""

    def __init__(self, history: History, editor: Editor) -> None:
        self._history = history
        self._editor = editor
        # All of these go by call id.
        self.buffers: dict[str, DeltaBuffer] = {}
        self._open: dict[str, _OpenCall] = {}
        # The calls that were streamed by a run that was not stopped, so their arguments may go on.
        self._continuable: dict[str, None] = {}
        self._started_in_run: set[str] = set()
        self._answered_in_run: set[str] = set()
        self._started_by_subagent: dict[str, list[str]] = {}

    def save_state(self) -> CallsState:
        """Returns what the messages do not show, for a copy of the reducer to restore."""
        in_run = self._started_in_run, self._answered_in_run, self._started_by_subagent
        return self._open, self._continuable, in_run

    def restore_state(self, state: CallsState) -> None:
        """Takes what `save_state` returned."""
        self._open, self._continuable, in_run = state
        self._started_in_run, self._answered_in_run, self._started_by_subagent = in_run

    def start(self, event: ToolCallStartEvent) -> None:
        """Adds a call, or reopens the call with this id if that has no result."""
        call_id = event["toolCallId"]
        editing.close_buffer(self.buffers, call_id)
        opened = _OpenCall()
        opened.parent_id = event.get("parentMessageId")
        opened.starts_over = opened.keeps_arguments = False
        opened.complete_arguments = None
        call = self._history.newest_call(call_id)
        if call is None or call.results:
            function: FunctionCall = {"name": event["toolCallName"], "arguments": ""}
            tool_call: ToolCall = {"id": call_id, "type": "function", "function": function}
            self._place_call(tool_call, event)
        else:
            tool_call = call.tool_call
            self._reopen(call, opened, event)
        self._open[call_id] = opened
        self._continuable[call_id] = None
        self._started_in_run.add(call_id)
        if "subagentRunId" in event:
            self._started_by_subagent.setdefault(event["subagentRunId"], []).append(call_id)
        self._editor.merge_metadata(tool_call, event)

    def open_buffer(self, event: ToolCallArgsEvent | ToolCallEndEvent) -> DeltaBuffer | None:
        """Returns a buffer for the event's delta and metadata, or None if they need none."""
        call = self._history.newest_call(event["toolCallId"])
        if call is None:
            self._editor.warn_skipped(event, "toolCallId", "tool call")
            return None
        opened = self._open.get(event["toolCallId"])
        if opened is not None and opened.starts_over:
            if event["type"] == "TOOL_CALL_END" or is_blank(event["delta"]):
                self._editor.merge_metadata(call.tool_call, event)
                return None
            self._start_over(call, opened, event)
        buffer = DeltaBuffer(call.tool_call, call.tool_call["function"], "arguments", None)
        self.buffers[event["toolCallId"]] = buffer
        return buffer

    def end(self, event: ToolCallEndEvent) -> None:
        """Completes a call, unless the event marks it as cut off."""
        call_id = event["toolCallId"]
        editing.close_buffer(self.buffers, call_id)
        opened = self._open.pop(call_id, None)
        call = self._history.newest_call(call_id)
        if call is None:
            return
        if CUT_OFF in event.get("metadata", ()):
            self._continuable.pop(call_id, None)
            if opened is not None and opened.complete_arguments is not None:
                _unmark(call.tool_call)
                _cut_off(call, opened)
                return
        else:
            _unmark(call.tool_call)
            self._history.take_early_results(call_id)
        if opened is not None and opened.starts_over and not opened.keeps_arguments:
            self._start_over(call, opened, event)
        if opened is not None and opened.parent_id and call_id not in self._answered_in_run:
            # A new call would have come in a new message.
            self._drop_if_replayed(self._history.call_in_message(opened.parent_id, call_id), event)

    def add_result(self, event: ToolCallResultEvent) -> None:
        """Adds a result, or updates the one that came with the same ids."""
        message_id, call_id = event["messageId"], event["toolCallId"]
        self._answered_in_run.add(call_id)
        message = self._result_to_update(event)
        if message is None:
            is_taken = self._history.result(message_id, call_id) is not None
            own_id = self._history.entries.unused_id(message_id) if is_taken else message_id
            message = self._place_result(own_id, event)
        self._editor.replace_content(message, event)
        self._editor.merge_metadata(message, event)

    def stop_subagent(self, subagent_id: str) -> None:
        """Notes that a failed subagent closed its calls, however far their arguments had got."""
        self._stop(self._started_by_subagent.pop(subagent_id, ()))

    def forget_dropped_calls(self) -> None:
        """Forgets the calls that snapshots dropped long ago."""
        self._history.forget_dropped_calls(self._continuable)

    def end_run(self, was_stopped: bool) -> None:
        """Cuts off the calls that are still open. The caller has flushed the buffers."""
        for call_id, opened in self._open.items():
            call = self._history.newest_call(call_id)
            if call is not None and not call.results:
                _cut_off(call, opened)
        if was_stopped:
            self._stop(self._started_in_run)
        self._open.clear()
        self._started_in_run.clear()
        self._answered_in_run.clear()
        self._started_by_subagent.clear()

    def is_complete(self, call: Call) -> bool:
        """Tells whether all of a call's arguments arrived. The caller has flushed its buffer."""
        call_id = call.tool_call["id"]
        if call.results:
            # A result vouches for it, unless that only reports the cut and no model could read it.
            return not (_is_marked(call) and _is_unclosed(call))
        if call is self._history.newest_call(call_id):
            if call_id in self._open:
                return False
            if call_id in self._continuable:
                return True  # If its arguments are malformed, that is what the model wrote.
        return _looks_complete(call)

    def _stop(self, call_ids: Iterable[str]) -> None:
        for call_id in call_ids:
            self._continuable.pop(call_id, None)

    def _place_call(self, tool_call: ToolCall, event: ToolCallStartEvent) -> None:
        """Adds a call to the assistant message that the event names, or else to a new one."""
        call_id, parent_id = tool_call["id"], event.get("parentMessageId")
        parent = None if parent_id is None else self._history.entries.find(parent_id)
        if (
            parent is not None
            and parent.message["role"] == "assistant"
            and self._history.call_in_message(event["parentMessageId"], call_id) is None
        ):
            self._history.add_call(parent, tool_call)
            return
        message_id = parent_id if parent_id and parent is None else call_id
        if self._history.call_count(call_id):
            message_id = self._history.entries.unused_id(message_id)
        message: AssistantMessage = {"id": message_id, "role": "assistant"}
        message["toolCalls"] = [tool_call]
        if "subagentRunId" in event and self._history.message(message_id) is None:
            message["subagentRunId"] = event["subagentRunId"]
        self._history.append(message)

    def _result_to_update(self, event: ToolCallResultEvent) -> ToolMessage | None:
        """Returns the result with the event's ids, unless the event answers a newer call."""
        known = self._history.result(event["messageId"], event["toolCallId"])
        if known is None or known.message["role"] != "tool":
            return None
        answered = self._history.call_answered_by(known)
        is_same = known.message["content"] == event["content"]
        if is_same:
            self._drop_if_replayed(answered, event)
        if answered is not None and self._history.waiting_call(event["toolCallId"]) is not None:
            return None
        if not is_same:
            self._history.renew_result(known)
        return known.message

    def _place_result(self, message_id: str, event: ToolCallResultEvent) -> ToolMessage:
        """Returns a new result, or the application's own, which the agent's is to replace."""
        call_id = event["toolCallId"]
        call = self._history.newest_call(call_id)
        if call is not None and call.own_result is not None:
            if call.own_result["content"] != event["content"]:
                call.own_result.pop("error", None)
            return call.own_result
        message: ToolMessage
        message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": ""}
        self._history.add_result(message, event["messageId"])
        return message

    def _reopen(self, call: Call, opened: _OpenCall, event: ToolCallStartEvent) -> None:
        call_id, function = call.tool_call["id"], call.tool_call["function"]
        arguments = function["arguments"]
        if _looks_complete(call):
            opened.complete_arguments = arguments
        may_go_on = call_id in self._continuable and not _scanner_of(call).is_whole(arguments)
        opened.starts_over = bool(arguments) and not may_go_on
        is_renamed = function["name"] != event["toolCallName"]
        opened.keeps_arguments = not (is_renamed or _is_unclosed(call))
        is_in_its_parent = opened.parent_id == call.parent.message["id"]
        if self._history.is_in_earlier_turn(call.parent) and not is_in_its_parent:
            # Its result has to follow the last user message, or the agent would not continue.
            self._history.remove_waiting_call(call)
            self._place_call(call.tool_call, event)
        if is_renamed:
            function["name"] = event["toolCallName"]
            note = f"the known call {quote(call_id)} was renamed"
            self._editor.warn(event, "renamed-call", ("toolCallName",), note)

    def _start_over(
        self, call: Call, opened: _OpenCall, event: ToolCallArgsEvent | ToolCallEndEvent
    ) -> None:
        opened.starts_over = False
        call.tool_call["function"]["arguments"], call.scanner = "", None
        note = f"the call {quote(event['toolCallId'])} is streamed again, and starts over"
        self._editor.warn(event, "repeated-call", ("toolCallId",), note)

    def _drop_if_replayed(
        self, answered: Call | None, event: ToolCallEndEvent | ToolCallResultEvent
    ) -> None:
        """Drops the newest call with the event's id, if it only repeats the call `answered`."""
        call_id = event["toolCallId"]
        call = self._history.newest_call(call_id)
        if answered is None or call is None or call.results or not answered.results:
            return
        if call_id not in self._open and _repeats(call.tool_call, answered.tool_call):
            self._history.remove_waiting_call(call)
            note = f"the answered call {quote(call_id)} was streamed again"
            self._editor.warn(event, "repeated-call", ("toolCallId",), note)


class _BracketScanner:
    """Follows the brackets and quotes of JSON text that grows, and reads each character once."""

    def __init__(self) -> None:
        self._length = self._depth = 0
        self._in_string = self._is_escaped = self._has_opened = False

    def is_unclosed(self, text: str) -> bool:
        """Tells whether the text ends inside a string, an array or an object."""
        self._read(text)
        return self._depth > 0 or self._in_string

    def is_whole(self, text: str) -> bool:
        """Tells whether the text holds a value that has ended."""
        if self.is_unclosed(text):
            return False
        return self._has_opened or (len(text) <= _LONGEST_BARE_VALUE and _parsed(text) is not text)

    def _read(self, text: str) -> None:
        unread = text[self._length :]
        self._length = len(text)
        for character in unread:
            if self._is_escaped:
                self._is_escaped = False
            elif self._in_string:
                self._in_string, self._is_escaped = character != '"', character == "\\"
            elif character == '"':
                self._in_string = self._has_opened = True
            elif character in "{[":
                self._depth += 1
                self._has_opened = True
            elif character in "}]":
                self._depth -= 1


def is_blank(text: str) -> bool:
    """Tells whether the text is empty or only JSON's whitespace."""
    return not text.strip(JSON_WHITESPACE)


def _parsed(text: str) -> object:
    """Returns the JSON value of the text, or the text itself if it is not JSON."""
    try:
        return parse_value(text)
    except ValueError:
        return text


def _repeats(later: ToolCall, earlier: ToolCall) -> bool:
    """A replay may leave its arguments out, and a snapshot may space them differently."""
    new, old = later["function"], earlier["function"]
    return new["name"] == old["name"] and (
        not new["arguments"] or repr(_parsed(new["arguments"])) == repr(_parsed(old["arguments"]))
    )


def _scanner_of(call: Call) -> _BracketScanner:
    if not isinstance(call.scanner, _BracketScanner):
        call.scanner = _BracketScanner()
    return call.scanner


def _looks_complete(call: Call) -> bool:
    """Judges from the message alone, so that a restored thread comes to the same answer."""
    return not (_is_marked(call) or _is_unclosed(call))


def _is_marked(call: Call) -> bool:
    return CUT_OFF in call.tool_call.get("metadata", ())


def _is_unclosed(call: Call) -> bool:
    return _scanner_of(call).is_unclosed(call.tool_call["function"]["arguments"])


def _cut_off(call: Call, opened: _OpenCall) -> None:
    if opened.complete_arguments is not None:
        call.tool_call["function"]["arguments"], call.scanner = opened.complete_arguments, None
    elif _looks_complete(call):
        call.tool_call.setdefault("metadata", {})[CUT_OFF] = True


def _unmark(tool_call: ToolCall) -> None:
    metadata = tool_call.get("metadata")
    if metadata and metadata.pop(CUT_OFF, False) and not metadata:
        del tool_call["metadata"]
