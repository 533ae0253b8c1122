"""The reducer: what each checked event does to the messages and the state of a thread.

Text, reasoning, activities and state are folded here, and tool calls in `calls`.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from agui_codec._base.hints import Json
from agui_codec._base.reporting import OnWarning, StreamWarning, quote
from agui_codec.conversation import editing
from agui_codec.conversation.calls import CallReducer
from agui_codec.conversation.editing import DeltaBuffer, Editor, TextReplay
from agui_codec.conversation.history import Entry, History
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
)
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import KINDS, EventView

_KINDS = KINDS  # Compiled, this name is a C variable.
# Where reasoning and an answer share an id, the answer keeps it, since calls refer to it.
REASONING_SUFFIX = "-reasoning"
# These are its type, its id and its text.
_KEYS_OF_A_BARE_DELTA = 3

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
        self.calls = CallReducer(self.history, self.editor)
        # By the message id in the events.
        self._text_buffers: dict[str, DeltaBuffer] = {}
        self._reasoning_buffers: dict[str, DeltaBuffer] = {}
        # This is the buffer of the latest event, if that went through `append_delta`.
        self._continued: DeltaBuffer | None = None
        self._transcript: dict[str, list[str]] | None = None
        # The ids of the messages that this run has streamed. Those that had text before it may be
        # replays.
        self._streamed: dict[str, TextReplay | None] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """A copy indexes the messages anew, since following their links overflows the stack."""
        arguments = self.messages(), self.state, self.editor.on_warning
        return Reducer, arguments, (self._streamed, self.calls.save_state())

    def __setstate__(self, state: tuple[dict[str, TextReplay | None], tuple[Any, ...]]) -> None:
        self._streamed = state[0]
        self.calls.restore_state(state[1])

    def apply(self, event: Any) -> int:
        """Folds one event, and returns its kind, or -1 for a type that the protocol lacks."""
        kind = _KINDS.get(event["type"], -1)
        self.apply_as(event, kind)
        return kind

    def apply_as(self, event: Any, kind: int) -> None:
        """Folds an event whose kind is known, and tells which `TypedDict` it is."""
        if type(event) is not dict:
            event = dict(event)  # Compiled, only an exact dict is read without method calls.
        self._continued = None
        if 0 <= kind < kinds.SPAN:
            self._fold_streamed(event, kind - kind % kinds.PHASES, kind % kinds.PHASES)
        elif kind == kinds.STATE_DELTA:
            self._patch_state(event)
        elif kind == kinds.STATE_SNAPSHOT:
            levels = editing.INPUT_FIELD_LEVELS
            self.state = self.editor.copy(event["snapshot"], levels, event, "snapshot")
            self.editor.notify("state", None, None, "")
        elif kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._fold_run_boundary(event)
        else:
            self._fold_unstreamed(event, kind)

    def append_delta(self, view: EventView, event: Any, is_continuation: bool) -> bool:
        """Folds a delta of the item that a view shows. Returns False if it needs `apply`.

        A continuation is a delta of the same item as the event before it.
        """
        if not is_continuation or self._continued is None:
            self._continued = self._buffers_of(view.kind - kinds.DELTA).get(view.item_id)
        buffer = self._continued
        if buffer is None:
            return False
        members = event if type(event) is dict else dict(event)
        buffer.add(members["delta"])
        if len(members) > _KEYS_OF_A_BARE_DELTA:
            self.editor.merge_metadata(buffer.item, event)
        return True

    def add(self, message: Message) -> None:
        """Adds a message of the application's own. A tool result goes behind its call."""
        if message["role"] == "tool":
            self.calls.add_own_result(message)
        else:
            self.history.append(message)

    def end_run(self, was_stopped: bool) -> None:
        """Closes what a run left open, whether or not an event ended it."""
        self._close_buffers()
        self.calls.end_run(was_stopped)
        if self._streamed:
            self._end_replays(was_stopped)

    def rewind(self, message_id: str) -> bool:
        """Forgets a message and all after it. Returns False if no message has this id."""
        entry = self.history.entries.find(message_id)
        if entry is not None:
            self.end_run(True)
            self.calls.begin_run()
            self.history.truncate(entry)
        return entry is not None

    def transcribe_into(self, transcript: dict[str, list[str]] | None) -> None:
        """Collects by id the assistant text that the parent agent adds from now on."""
        self._close_buffers()
        self._transcript = transcript

    def flush(self) -> None:
        """Brings the text of every message and tool call up to date."""
        editing.flush_buffers(self._text_buffers)
        editing.flush_buffers(self._reasoning_buffers)
        editing.flush_buffers(self.calls.buffers)

    def messages(self) -> list[Message]:
        """Returns a new list of the messages, with their text up to date."""
        self.flush()
        return [entry.message for entry in self.history.entries.in_order()]

    def message(self, message_id: str) -> Message | None:
        """Returns the first message with this id, with its text up to date."""
        entry = self.history.entries.find(message_id)
        return None if entry is None else entry.message

    def checkpoint(self) -> int:
        """Returns a number that stands for the present moment, for `split_at`."""
        return self.history.entries.count

    def split_at(self, checkpoint: int) -> tuple[list[Message], list[Message]]:
        """Returns the thread's messages that are older than a checkpoint, and then the others."""
        self.flush()
        older: list[Message] = []
        newer: list[Message] = []
        for entry in self.history.entries.in_order():
            (older if entry.birth < checkpoint else newer).append(entry.message)
        return older, newer

    def _fold_streamed(self, event: Any, item: int, phase: int) -> None:
        """Folds an event of a text message, a reasoning message or a tool call."""
        if phase == kinds.DELTA or phase == kinds.END:
            self._continue_item(event, item, phase == kinds.END)
        elif phase == kinds.CHUNK:
            problem = f"{event['type']} must be expanded first, by read_events or a Pipeline"
            raise ProtocolError(problem, event_type=event["type"])
        elif item == kinds.TOOL_CALL:
            self.calls.start(event)
        else:
            self._start_message(event, item == kinds.REASONING)

    def _continue_item(self, event: Any, item: int, is_end: bool) -> None:
        is_call = item == kinds.TOOL_CALL
        item_id = event["toolCallId" if is_call else "messageId"]
        buffer = self._buffers_of(item).get(item_id)
        if buffer is None and is_call:
            buffer = self.calls.open_buffer(event)
        elif buffer is None:
            is_reasoning = item == kinds.REASONING
            entry = self._streamed_entry(item_id, is_reasoning)
            buffer = self._open_buffer(entry, event, is_reasoning, False)
        if buffer is not None:
            if not is_end:
                buffer.add(event["delta"])
            self.editor.merge_metadata(buffer.item, event)
        if is_end and is_call:
            self.calls.end(event)
        elif is_end:
            editing.close_buffer(self._buffers_of(item), item_id)

    def _fold_unstreamed(self, event: Any, kind: int) -> None:
        """Folds an event that changes messages in one step. Other events change nothing."""
        if kind == kinds.TOOL_CALL_RESULT:
            editing.close_buffer(self._text_buffers, event["messageId"])
            self.calls.add_result(event)
        elif kind == kinds.MESSAGES_SNAPSHOT:
            self._replace_messages(event)
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            self._replace_activity(event)
        elif kind == kinds.ACTIVITY_DELTA:
            self._patch_activity(event)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            self._store_encrypted_value(event)
        elif kind == kinds.SUBAGENT_ERROR:
            self.calls.stop_subagent(event["subagentRunId"])

    def _buffers_of(self, item: int) -> dict[str, DeltaBuffer]:
        if item == kinds.TEXT:
            return self._text_buffers
        return self.calls.buffers if item == kinds.TOOL_CALL else self._reasoning_buffers

    def _close_buffers(self) -> None:
        if self._text_buffers or self._reasoning_buffers or self.calls.buffers:
            self.flush()
            self._continued = None
            self._text_buffers.clear()
            self._reasoning_buffers.clear()
            self.calls.buffers.clear()

    def _start_message(self, event: _MessageStart, is_reasoning: bool) -> None:
        message_id = event["messageId"]
        entry = self._streamed_entry(message_id, is_reasoning)
        if entry is None:
            own_id = self._claim_id(event, is_reasoning)
            message: Any = {"id": own_id, "role": event.get("role", "assistant"), "content": ""}
            for key in ("name", "subagentRunId"):
                if key in event:
                    message[key] = event.get(key)
            entry = self.history.append(message)
        buffer = self._open_buffer(entry, event, is_reasoning, True)
        if buffer is not None:
            self.editor.merge_metadata(buffer.item, event)

    def _claim_id(self, event: _MessageStart, is_reasoning: bool) -> str:
        """Returns the id for a new message, and renames the reasoning if an answer shares it."""
        message_id = event["messageId"]
        other = self.history.entries.find(message_id)
        if other is None:
            return message_id
        reasoning_id = self.history.entries.unused_id(message_id + REASONING_SUFFIX)
        if not is_reasoning:
            self.history.entries.rename(other, reasoning_id)
            if message_id in self._streamed:
                self._streamed[reasoning_id] = self._streamed.pop(message_id)
            self.editor.notify("messages", None, None, "")
        note = f"reasoning and an answer share this id; the reasoning is {quote(reasoning_id)}"
        self.editor.warn(event, "shared-id", ("messageId",), note)
        return reasoning_id if is_reasoning else message_id

    def _open_buffer(
        self, entry: Entry | None, event: Any, is_reasoning: bool, is_start: bool
    ) -> DeltaBuffer | None:
        """Returns a new buffer for a message's text, or warns that there is no such message."""
        message_id = event["messageId"]
        buffers = self._reasoning_buffers if is_reasoning else self._text_buffers
        editing.close_buffer(buffers, message_id)
        if entry is None or entry.message["role"] == "activity":
            self.editor.warn_skipped(event, "messageId", "text message")
            return None
        message = entry.message
        # Two ids can name one reasoning message, whose deltas must keep their order.
        buffer = entry.buffer or DeltaBuffer(self.editor, message, None)
        entry.buffer = buffers[message_id] = buffer
        buffer.transcript = self._transcript_of(message)
        buffer.replay = self._replay_of(message, is_start)
        return buffer

    def _transcript_of(self, message: Message) -> list[str] | None:
        is_answer = message["role"] == "assistant" and "subagentRunId" not in message
        if is_answer and self._transcript is not None:
            return self._transcript.setdefault(message["id"], [])
        return None

    def _replay_of(self, message: Message, is_start: bool) -> TextReplay | None:
        """Text that a run starts over an older message's may be that same text again."""
        message_id, text = message["id"], message.get("content")
        replay = self._streamed.get(message_id)
        if message_id not in self._streamed:
            replay = TextReplay(text) if is_start and text and type(text) is str else None
        elif replay is not None and is_start and text and type(text) is str:
            replay.reopen(text)
        elif replay is not None and not replay.is_decided and replay.text != text:
            replay = None  # A snapshot has replaced the text.
        self._streamed[message_id] = replay
        return replay

    def _end_replays(self, was_stopped: bool) -> None:
        """A finished run that repeated only the start of a text was adding to it after all."""
        repeated = []
        for message_id, replay in self._streamed.items():
            if replay is None:
                continue
            if replay.was_repeated or (replay.length and was_stopped):
                repeated.append(message_id)
            message = self.message(message_id)
            is_partial = 0 < replay.length < replay.old_length and not was_stopped
            if is_partial and message is not None and message.get("content") == replay.text:
                buffer = DeltaBuffer(self.editor, message, None)
                buffer.transcript = self._transcript_of(message)
                buffer.write(replay.release())
        self._streamed.clear()
        if repeated:
            note = f"text that was streamed again is kept once, such as {quote(repeated[0])}"
            self.editor.on_warning(StreamWarning("repeated-message", "", note))

    def _streamed_entry(self, message_id: str, is_reasoning: bool) -> Entry | None:
        """Finds the message that an id names. Reasoning and an answer never continue each other."""
        for entry in self.history.entries.with_id(message_id):
            role = entry.message["role"]
            if role == "activity" or (role == "reasoning") == is_reasoning:
                return entry
        return self._renamed_reasoning(message_id) if is_reasoning else None

    def _renamed_reasoning(self, message_id: str) -> Entry | None:
        entry = self.history.entries.find(message_id + REASONING_SUFFIX)
        return entry if entry is not None and entry.message["role"] == "reasoning" else None

    def _fold_run_boundary(self, event: _RunBoundary) -> None:
        if event["type"] == "RUN_FINISHED":
            outcome = event.get("outcome")
            self.end_run(outcome is not None and outcome["type"] == "cancelled")
            if outcome is not None:
                self.calls.restore_awaited(outcome)
            return
        self.end_run(True)
        if event["type"] == "RUN_STARTED":
            self.calls.begin_run()
            if "input" in event:
                self._add_unknown_messages(event)

    def _add_unknown_messages(self, event: RunStartedEvent) -> None:
        unknown = {}
        for message in event["input"]["messages"]:
            message_id, levels = message["id"], editing.MESSAGE_LEVELS
            if self.history.entries.find(message_id) is None and message_id not in unknown:
                unknown[message_id] = self.editor.copy(message, levels, event, "input")
        if unknown:
            self.history.extend(unknown.values())
            self.editor.notify("messages", None, None, "")

    def _replace_messages(self, event: MessagesSnapshotEvent) -> None:
        self._close_buffers()
        levels = editing.INPUT_FIELD_LEVELS
        messages = self.editor.copy(event["messages"], levels, event, "messages")
        self.calls.take_snapshot(messages, event)

    def _replace_activity(self, event: ActivitySnapshotEvent) -> None:
        entry = self.history.entries.find(event["messageId"])
        replaces = entry is None or event.get("replace", True)
        if entry is None:
            entry = self.history.append(_blank_activity(event["messageId"]))
        elif replaces and entry.message["role"] != "activity":
            self._close_buffers()
            self.history.overwrite(entry, _blank_activity(event["messageId"]))
            self.editor.notify("messages", None, None, "")
        message = entry.message
        if message["role"] == "activity":
            if replaces:
                message["activityType"] = event["activityType"]
                self.editor.replace_content(message, event)
            self.editor.merge_metadata(message, event)
            self.editor.notify("activity", message, None, "")

    def _patch_activity(self, event: ActivityDeltaEvent) -> None:
        message = self.message(event["messageId"])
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
            self.editor.notify("activity", message, None, "")
        self.editor.merge_metadata(message, event)

    def _patch_state(self, event: StateDeltaEvent) -> None:
        try:
            levels = editing.INPUT_FIELD_LEVELS
            self.state = self.patcher.apply(self.state, event["delta"], levels, False)
        except PatchError as error:
            self._warn_of_patch(event, "delta", error)
        else:
            self.editor.notify("state", None, None, "")

    def _warn_of_patch(self, event: Event, key: str, error: PatchError) -> None:
        note = f"the patch was skipped: {error.problem}"
        self.editor.warn(event, "patch-failed", (key, error.operation), note)

    def _store_encrypted_value(self, event: ReasoningEncryptedValueEvent) -> None:
        entity_id = event["entityId"]
        if event["subtype"] == "tool-call":
            if self.calls.store_encrypted_value(entity_id, event["encryptedValue"]):
                return
        else:
            entry = self._renamed_reasoning(entity_id) or self.history.entries.find(entity_id)
            if entry is not None and entry.message["role"] != "activity":
                entry.message["encryptedValue"] = event["encryptedValue"]
                return
        self.editor.warn_skipped(event, "entityId", event["subtype"].replace("-", " "))


def _blank_activity(message_id: str) -> ActivityMessage:
    return {"id": message_id, "role": "activity", "activityType": "", "content": {}}
