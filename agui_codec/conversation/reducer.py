"""The reducer: what each checked event does to the messages and the state of a thread.

Text, reasoning, activities and state are folded here, and tool calls in `calls`.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from agui_codec._base.hints import Json
from agui_codec._base.reporting import OnWarning, quote
from agui_codec.conversation import editing
from agui_codec.conversation.calls import CallReducer, CallsState
from agui_codec.conversation.editing import DeltaBuffer, Editor
from agui_codec.conversation.history import History, HistoryState
from agui_codec.conversation.patch import Patcher, PatchError
from agui_codec.errors import ProtocolError
from agui_codec.events import (
    ActivityDeltaEvent,
    ActivityMessage,
    ActivitySnapshotEvent,
    Event,
    Message,
    MessagesSnapshotEvent,
    ReasoningEncryptedValueEvent,
    ReasoningMessageStartEvent,
    RunErrorEvent,
    RunFinishedEvent,
    RunStartedEvent,
    StateDeltaEvent,
    TextMessageStartEvent,
    ToolCall,
)
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import KINDS, EventView

_KINDS = KINDS  # Compiled, this name is a C variable.
# Where reasoning and an answer share an id, the answer keeps it, since calls refer to it.
_REASONING_SUFFIX = "-reasoning"

_MessageStart: TypeAlias = TextMessageStartEvent | ReasoningMessageStartEvent
_RunBoundary: TypeAlias = RunStartedEvent | RunFinishedEvent | RunErrorEvent


class Reducer:
    """Folds checked events into messages and state.

    It owns the messages and the state that it is made with, and copies what events give it.
    """

    def __init__(self, messages: Iterable[Message], state: Json, on_warning: OnWarning) -> None:
        self.state = state
        self.history = History(messages)
        self.editor = Editor(on_warning)
        self.patcher = Patcher()
        self._calls = CallReducer(self.history, self.editor)
        # By the message id in the events.
        self._text_buffers: dict[str, DeltaBuffer] = {}
        self._reasoning_buffers: dict[str, DeltaBuffer] = {}
        self._transcript: dict[str, list[str]] | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """A copy indexes the messages anew, since following their links overflows the stack."""
        state = self.history.save_state(), self._calls.save_state()
        return Reducer, (self.messages(), self.state, self.editor.on_warning), state

    def __setstate__(self, state: tuple[HistoryState, CallsState]) -> None:
        self.history.restore_state(state[0])
        self._calls.restore_state(state[1])

    def apply(self, event: Any) -> int:
        """Folds one event, and returns its kind, or -1 for a type that the protocol lacks.

        The kind, which no type checker can follow, tells which `TypedDict` the event is.
        """
        kind = _KINDS.get(event["type"], -1)
        if 0 <= kind < kinds.SPAN:
            self._fold_streamed(event, kind - kind % kinds.PHASES, kind % kinds.PHASES)
        elif kind == kinds.STATE_DELTA:
            self._patch_state(event)
        elif kind == kinds.STATE_SNAPSHOT:
            levels = editing.INPUT_FIELD_LEVELS
            self.state = self.editor.copy(event["snapshot"], levels, event, "snapshot")
        elif kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._fold_run_boundary(event)
        else:
            self._fold_unstreamed(event, kind)
        return kind

    def append_delta(self, view: EventView, event: Event, delta: str) -> bool:
        """Folds the delta that a view shows. Returns False if it must go through `apply`."""
        buffer = self._buffers_of(view.kind - kinds.DELTA).get(view.item_id)
        if buffer is None:
            return False
        buffer.deltas.append(delta)
        if view.has_metadata:
            self.editor.merge_metadata(buffer.item, event)
        return True

    def add(self, message: Message) -> None:
        """Adds a message of the application's own. A tool result goes behind its call."""
        if message["role"] == "tool":
            call = self.history.call_for_result(message["toolCallId"])
            if call is not None:
                call.own_result = message
            self.history.add_result(message, message["id"])
        else:
            self.history.append(message)

    def end_run(self, was_stopped: bool) -> None:
        """Closes what a run left open, whether or not an event ended it."""
        self._close_buffers()
        self._calls.end_run(was_stopped)

    def transcribe_into(self, transcript: dict[str, list[str]] | None) -> None:
        """Collects by id the assistant text that the parent agent streams from now on."""
        self._close_buffers()
        self._transcript = transcript

    def flush(self) -> None:
        """Brings the text of every message and tool call up to date."""
        editing.flush_buffers(self._text_buffers)
        editing.flush_buffers(self._reasoning_buffers)
        editing.flush_buffers(self._calls.buffers)

    def messages(self) -> list[Message]:
        """Returns a new list of the messages, with their text up to date."""
        self.flush()
        return self.history.entries.messages()

    def message(self, message_id: str) -> Message | None:
        """Returns the first message with this id, with its text up to date."""
        editing.close_buffer(self._text_buffers, message_id)
        editing.close_buffer(self._reasoning_buffers, message_id)
        editing.close_buffer(self._reasoning_buffers, message_id.removesuffix(_REASONING_SUFFIX))
        return self.history.message(message_id)

    def unanswered_call(self, call_id: str, must_be_complete: bool) -> ToolCall | None:
        """Returns the newest call with this id, unless it has a result."""
        editing.close_buffer(self._calls.buffers, call_id)
        call = self.history.newest_call(call_id)
        if call is None or call.results:
            return None
        return None if must_be_complete and not self._calls.is_complete(call) else call.tool_call

    def incomplete_calls(self) -> list[ToolCall]:
        """Returns the calls whose arguments were cut off, or are still being streamed."""
        self.flush()
        calls = self.history.all_calls()
        return [call.tool_call for call in calls if not self._calls.is_complete(call)]

    def _fold_streamed(self, event: Any, item: int, phase: int) -> None:
        """Folds an event of a text message, a reasoning message or a tool call."""
        if phase == kinds.DELTA or phase == kinds.END:
            self._continue_item(event, item, phase == kinds.END)
        elif phase == kinds.CHUNK:
            problem = f"{event['type']} must be expanded first, by read_events or a Pipeline"
            raise ProtocolError(problem, event_type=event["type"])
        elif item == kinds.TOOL_CALL:
            self._calls.start(event)
        else:
            self._start_message(event, item == kinds.REASONING)

    def _continue_item(self, event: Any, item: int, is_end: bool) -> None:
        is_call = item == kinds.TOOL_CALL
        item_id = event["toolCallId" if is_call else "messageId"]
        buffer = self._buffers_of(item).get(item_id)
        if buffer is None and is_call:
            buffer = self._calls.open_buffer(event)
        elif buffer is None:
            buffer = self._open_buffer(item_id, event, item == kinds.REASONING)
        if buffer is not None:
            if not is_end:
                buffer.deltas.append(event["delta"])
            self.editor.merge_metadata(buffer.item, event)
        if is_end and is_call:
            self._calls.end(event)
        elif is_end:
            editing.close_buffer(self._buffers_of(item), item_id)

    def _fold_unstreamed(self, event: Any, kind: int) -> None:
        """Folds an event that changes messages in one step. Other events change nothing."""
        if kind == kinds.TOOL_CALL_RESULT:
            editing.close_buffer(self._text_buffers, event["messageId"])
            self._calls.add_result(event)
        elif kind == kinds.MESSAGES_SNAPSHOT:
            self._replace_messages(event)
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            self._replace_activity(event)
        elif kind == kinds.ACTIVITY_DELTA:
            self._patch_activity(event)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            self._store_encrypted_value(event)
        elif kind == kinds.SUBAGENT_ERROR:
            self._calls.stop_subagent(event["subagentRunId"])

    def _buffers_of(self, item: int) -> dict[str, DeltaBuffer]:
        if item == kinds.TEXT:
            return self._text_buffers
        return self._calls.buffers if item == kinds.TOOL_CALL else self._reasoning_buffers

    def _close_buffers(self) -> None:
        self.flush()
        self._text_buffers.clear()
        self._reasoning_buffers.clear()
        self._calls.buffers.clear()

    def _start_message(self, event: _MessageStart, is_reasoning: bool) -> None:
        message_id = event["messageId"]
        if self._streamed_message(message_id, is_reasoning) is None:
            own_id = self._claim_id(event, is_reasoning)
            message: Any = {"id": own_id, "role": event.get("role", "assistant"), "content": ""}
            for key in ("name", "subagentRunId"):
                if key in event:
                    message[key] = event.get(key)
            self.history.append(message)
        buffer = self._open_buffer(message_id, event, is_reasoning)
        if buffer is not None:
            self.editor.merge_metadata(buffer.item, event)

    def _claim_id(self, event: _MessageStart, is_reasoning: bool) -> str:
        """Returns the id for a new message, and renames the reasoning if an answer shares it."""
        message_id = event["messageId"]
        other = self.history.entries.find(message_id)
        if other is None:
            return message_id
        reasoning_id = self.history.entries.unused_id(message_id + _REASONING_SUFFIX)
        if not is_reasoning:
            self.history.entries.rename(other, reasoning_id)
        note = f"reasoning and an answer share this id; the reasoning is {quote(reasoning_id)}"
        self.editor.warn(event, "shared-id", ("messageId",), note)
        return reasoning_id if is_reasoning else message_id

    def _open_buffer(self, message_id: str, event: Event, is_reasoning: bool) -> DeltaBuffer | None:
        """Returns a new buffer for a message's text, or warns that there is no such message."""
        buffers = self._reasoning_buffers if is_reasoning else self._text_buffers
        editing.close_buffer(buffers, message_id)
        message = self._streamed_message(message_id, is_reasoning)
        if message is None or message["role"] == "activity":
            self.editor.warn_skipped(event, "messageId", "text message")
            return None
        transcript, by_id = None, self._transcript
        is_answer = message["role"] == "assistant" and "subagentRunId" not in message
        if is_answer and by_id is not None:
            transcript = by_id.setdefault(message["id"], [])
        buffer = buffers[message_id] = DeltaBuffer(message, message, "content", transcript)
        return buffer

    def _streamed_message(self, message_id: str, is_reasoning: bool) -> Message | None:
        """Finds the message that an id names. Reasoning and an answer never continue each other."""
        for entry in self.history.entries.with_id(message_id):
            role = entry.message["role"]
            if role == "activity" or (role == "reasoning") == is_reasoning:
                return entry.message
        return self._renamed_reasoning(message_id) if is_reasoning else None

    def _renamed_reasoning(self, message_id: str) -> Message | None:
        message = self.history.message(message_id + _REASONING_SUFFIX)
        return message if message is not None and message["role"] == "reasoning" else None

    def _fold_run_boundary(self, event: _RunBoundary) -> None:
        if event["type"] == "RUN_FINISHED":
            self.end_run("outcome" in event and event["outcome"]["type"] == "cancelled")
        else:
            self.end_run(True)
        if event["type"] == "RUN_STARTED" and "input" in event:
            for message in event["input"]["messages"]:
                if self.history.message(message["id"]) is None:
                    own = self.editor.copy(message, editing.MESSAGE_LEVELS, event, "input")
                    self.history.append(own)

    def _replace_messages(self, event: MessagesSnapshotEvent) -> None:
        self._close_buffers()
        levels = editing.INPUT_FIELD_LEVELS
        self.history.take_snapshot(self.editor.copy(event["messages"], levels, event, "messages"))
        self._calls.forget_dropped_calls()

    def _replace_activity(self, event: ActivitySnapshotEvent) -> None:
        entry = self.history.entries.find(event["messageId"])
        replaces = entry is None or event.get("replace", True)
        if entry is None:
            entry = self.history.append(_blank_activity(event["messageId"]))
        elif replaces and entry.message["role"] != "activity":
            self._close_buffers()
            self.history.overwrite(entry, _blank_activity(event["messageId"]))
        message = entry.message
        if message["role"] == "activity":
            if replaces:
                message["activityType"] = event["activityType"]
                self.editor.replace_content(message, event)
            self.editor.merge_metadata(message, event)

    def _patch_activity(self, event: ActivityDeltaEvent) -> None:
        message = self.history.message(event["messageId"])
        if message is None or message["role"] != "activity":
            self.editor.warn_skipped(event, "messageId", "activity")
            return
        try:
            levels = editing.CONTENT_LEVELS
            content = self.patcher.apply(message["content"], event["patch"], levels, True)
        except PatchError as error:
            self._warn_of_patch(event, "patch", error)
        else:
            message["content"], message["activityType"] = content, event["activityType"]
        self.editor.merge_metadata(message, event)

    def _patch_state(self, event: StateDeltaEvent) -> None:
        try:
            levels = editing.INPUT_FIELD_LEVELS
            self.state = self.patcher.apply(self.state, event["delta"], levels, False)
        except PatchError as error:
            self._warn_of_patch(event, "delta", error)

    def _warn_of_patch(self, event: Event, key: str, error: PatchError) -> None:
        note = f"the patch was skipped: {error.problem}"
        self.editor.warn(event, "patch-failed", (key, error.operation), note)

    def _store_encrypted_value(self, event: ReasoningEncryptedValueEvent) -> None:
        entity_id = event["entityId"]
        if event["subtype"] == "tool-call":
            call = self.history.newest_call(entity_id)
            if call is not None:
                call.tool_call["encryptedValue"] = event["encryptedValue"]
                return
        else:
            message = self._renamed_reasoning(entity_id) or self.history.message(entity_id)
            if message is not None and message["role"] != "activity":
                message["encryptedValue"] = event["encryptedValue"]
                return
        self.editor.warn_skipped(event, "entityId", event["subtype"].replace("-", " "))


def _blank_activity(message_id: str) -> ActivityMessage:
    return {"id": message_id, "role": "activity", "activityType": "", "content": {}}
