"""Folds tool calls and their results, also where a call is streamed twice or its id is reused."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject
from agui_codec.conversation import deltas as joining
from agui_codec.conversation import intake
from agui_codec.conversation.arguments import CUT_OFF, Scan, are_alike, is_blank
from agui_codec.conversation.deltas import Deltas
from agui_codec.conversation.history import Call, History
from agui_codec.conversation.reporter import Reporter


class _Streaming:
    """A call between its start and its end."""

    parent_id: str | None
    # Whether the next delta starts the arguments over, rather than continues them.
    starts_over: bool
    keeps_arguments: bool
    # What a call that was complete had, to go back to if this telling of it is cut off.
    complete_arguments: str | None

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.parent_id, self.starts_over, self.keeps_arguments, self.complete_arguments
        return _Streaming, (), state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.parent_id, self.starts_over, self.keeps_arguments, self.complete_arguments = state


class Calls:
    def __init__(self, history: History, reporter: Reporter) -> None:
        self._history = history
        self._reporter = reporter
        self.open_calls: dict[str, Deltas] = {}
        self._streaming: dict[str, _Streaming] = {}
        # The ids whose arguments were streamed by a run that was not stopped, and so may go on.
        self._continuable: dict[str, None] = {}
        self._started_in_run: set[str] = set()
        self._answered_in_run: set[str] = set()
        self._started_by_subagent: dict[str, list[str]] = {}

    def memory(self) -> tuple[Any, ...]:
        """What the messages do not show, for a copy of the conversation to `recall`."""
        in_run = self._started_in_run, self._answered_in_run, self._started_by_subagent
        return self._streaming, self._continuable, in_run

    def recall(self, memory: tuple[Any, ...]) -> None:
        self._streaming, self._continuable, in_run = memory
        self._started_in_run, self._answered_in_run, self._started_by_subagent = in_run

    def start(self, event: Any) -> None:
        call_id = event["toolCallId"]
        joining.close(self.open_calls, call_id)
        streaming = _Streaming()
        streaming.parent_id = event.get("parentMessageId")
        streaming.starts_over = streaming.keeps_arguments = False
        streaming.complete_arguments = None
        call = self._history.newest_call(call_id)
        if call is None or call.is_answered:
            members = {"id": call_id, "type": "function"}
            members["function"] = {"name": event["toolCallName"], "arguments": ""}
            self._place(members, event)
        else:
            members = call.members
            self._reopen(call, streaming, event)
        self._streaming[call_id] = streaming
        self._continuable[call_id] = None
        self._started_in_run.add(call_id)
        if "subagentRunId" in event:
            self._started_by_subagent.setdefault(event["subagentRunId"], []).append(call_id)
        intake.merge_metadata(members, event, self._reporter)

    def open(self, event: Any) -> Deltas | None:
        """Where the event's delta and metadata go. None if they go nowhere, or have been taken."""
        call = self._history.newest_call(event["toolCallId"])
        if call is None:
            self._reporter.skip(event, "toolCallId", "tool call")
            return None
        streaming = self._streaming.get(event["toolCallId"])
        if streaming is not None and streaming.starts_over:
            if is_blank(event.get("delta", "")):
                intake.merge_metadata(call.members, event, self._reporter)
                return None
            self._start_over(call, streaming, event)
        deltas = Deltas(call.members, call.members["function"], "arguments", None)
        self.open_calls[event["toolCallId"]] = deltas
        return deltas

    def end(self, call_id: str, event: Any) -> None:
        joining.close(self.open_calls, call_id)
        streaming = self._streaming.pop(call_id, None)
        call = self._history.newest_call(call_id)
        if call is None:
            return
        if CUT_OFF in event.get("metadata", ()):
            self._continuable.pop(call_id, None)
            if streaming is not None and streaming.complete_arguments is not None:
                _unmark(call.members)
                _cut_off(call, streaming)
                return
        else:
            _unmark(call.members)
            self._history.take_early_result(call_id)
        # Without a delta it keeps its arguments, unless they cannot be its own.
        if streaming is not None and streaming.starts_over and not streaming.keeps_arguments:
            self._start_over(call, streaming, event)
        if streaming is not None and streaming.parent_id and call_id not in self._answered_in_run:
            # A new response would have come in a new message.
            self._drop_if_replayed(self._history.call_within(streaming.parent_id, call_id), event)

    def add_result(self, event: Any) -> None:
        message_id, call_id = event["messageId"], event["toolCallId"]
        self._answered_in_run.add(call_id)
        known = self._history.result(message_id, call_id)
        earlier = None if known is None else self._history.call_answered_by(known)
        if known is not None and known.message["content"] == event["content"]:
            self._drop_if_replayed(earlier, event)
        is_awaited = self._history.waiting_call(call_id) is not None
        if known is not None and (earlier is None or not is_awaited):
            message = known.message
            if message["content"] != event["content"]:
                self._history.renew_result(known)
        else:
            own_id = message_id if known is None else self._history.entries.unused_id(message_id)
            message = self._place_result(own_id, event)
        intake.replace_content(message, event, self._reporter)
        intake.merge_metadata(message, event, self._reporter)

    def stop_subagent(self, subagent: str) -> None:
        """It had to close its calls for the run to go on, however far their arguments had got."""
        self._stop(self._started_by_subagent.pop(subagent, ()))

    def forget_dropped(self) -> None:
        self._history.forget_dropped(self._continuable)

    def end_run(self, was_stopped: bool) -> None:
        """The deltas have been joined."""
        for call_id, streaming in self._streaming.items():
            call = self._history.newest_call(call_id)
            if call is not None and not call.is_answered:
                _cut_off(call, streaming)
        if was_stopped:
            self._stop(self._started_in_run)
        self._streaming, self._started_in_run, self._answered_in_run = {}, set(), set()
        self._started_by_subagent = {}

    def is_complete(self, call: Call) -> bool:
        """The deltas have been joined."""
        call_id = call.members["id"]
        if call.is_answered:
            # A result vouches for it, unless that only reports the cut and no model could read it.
            return not (_is_marked(call) and _is_unclosed(call))
        if call is self._history.newest_call(call_id):
            if call_id in self._streaming:
                return False
            if call_id in self._continuable:
                return True  # If its arguments are malformed, that is what the model wrote.
        return _looks_complete(call)

    def _stop(self, call_ids: Iterable[str]) -> None:
        for call_id in call_ids:
            self._continuable.pop(call_id, None)

    def _place(self, members: JsonObject, event: Any) -> None:
        call_id, parent_id = members["id"], event.get("parentMessageId")
        parent = None if parent_id is None else self._history.entries.find(parent_id)
        is_assistant = parent is not None and parent.message["role"] == "assistant"
        if (
            parent is not None
            and is_assistant
            and not self._history.call_within(parent_id, call_id)
        ):
            self._history.add_call(parent, members)
            return
        message_id = parent_id if parent_id and parent is None else call_id
        if self._history.calls_with(call_id):
            message_id = self._history.entries.unused_id(message_id)
        holder = {"id": message_id, "role": "assistant", "toolCalls": [members]}
        if "subagentRunId" in event and self._history.message(message_id) is None:
            holder["subagentRunId"] = event["subagentRunId"]
        self._history.append(holder)

    def _place_result(self, message_id: str, event: Any) -> JsonObject:
        """The agent's result takes the place of one that the application gave for the same call."""
        call = self._history.newest_call(event["toolCallId"])
        if call is None or call.own_result is None:
            message = {"id": message_id, "role": "tool", "toolCallId": event["toolCallId"]}
            self._history.add_result(message, event["messageId"])
            return message
        if call.own_result["content"] != event["content"]:
            call.own_result.pop("error", None)
        return call.own_result

    def _reopen(self, call: Call, streaming: _Streaming, event: Any) -> None:
        call_id, function = call.members["id"], call.members["function"]
        arguments = function["arguments"]
        if _looks_complete(call):
            streaming.complete_arguments = arguments
        may_go_on = call_id in self._continuable and not _scan_of(call).is_whole(arguments)
        streaming.starts_over = bool(arguments) and not may_go_on
        is_renamed = function["name"] != event["toolCallName"]
        streaming.keeps_arguments = not (is_renamed or _scan_of(call).is_unclosed(arguments))
        is_in_its_parent = streaming.parent_id == call.holder.message["id"]
        if self._history.is_before_last_user_message(call.holder) and not is_in_its_parent:
            # Its result has to follow that message, or the agent would not be continued.
            self._history.remove_waiting_call(call)
            self._place(call.members, event)
        if is_renamed:
            function["name"] = event["toolCallName"]
            note = f"the known call {quote(call_id)} was renamed"
            self._reporter.warn(event, "renamed-call", ("toolCallName",), note)

    def _start_over(self, call: Call, streaming: _Streaming, event: Any) -> None:
        streaming.starts_over = False
        call.members["function"]["arguments"], call.scan = "", None
        note = f"the call {quote(event['toolCallId'])} is streamed again, and starts over"
        self._reporter.warn(event, "repeated-call", ("toolCallId",), note)

    def _drop_if_replayed(self, answered: Call | None, event: Any) -> None:
        """Drops the newest call with the event's id, if it only tells of `answered` again."""
        call = self._history.newest_call(event["toolCallId"])
        if answered is None or call is None or call.is_answered or not answered.is_answered:
            return
        function, earlier = call.members["function"], answered.members["function"]
        if not function["arguments"]:
            function = {**function, "arguments": earlier["arguments"]}
        if event["toolCallId"] not in self._streaming and are_alike(function, earlier):
            self._history.remove_waiting_call(call)
            note = f"the answered call {quote(event['toolCallId'])} was streamed again"
            self._reporter.warn(event, "repeated-call", ("toolCallId",), note)


def _scan_of(call: Call) -> Scan:
    if call.scan is None:
        call.scan = Scan()
    scan: Scan = call.scan
    return scan


def _looks_complete(call: Call) -> bool:
    """From the message alone, so that it holds for a thread that was saved too."""
    return not (_is_marked(call) or _is_unclosed(call))


def _is_marked(call: Call) -> bool:
    return CUT_OFF in call.members.get("metadata", ())


def _is_unclosed(call: Call) -> bool:
    return _scan_of(call).is_unclosed(call.members["function"]["arguments"])


def _cut_off(call: Call, streaming: _Streaming) -> None:
    if streaming.complete_arguments is not None:
        call.members["function"]["arguments"], call.scan = streaming.complete_arguments, None
    elif _looks_complete(call):
        call.members.setdefault("metadata", {})[CUT_OFF] = True


def _unmark(members: JsonObject) -> None:
    metadata = members.get("metadata")
    if metadata and metadata.pop(CUT_OFF, False) and not metadata:
        del members["metadata"]
