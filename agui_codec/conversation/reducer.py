"""The reducer: what each checked event does to the messages and the state of a thread.

Text, reasoning, activities and state are folded here, and tool calls in `calls`. `apply` takes any
event, and dispatches on its *kind*, which is its type as a small integer. The reducer tells a
listener of each change, from which `run.updates()` is made.

Within a turn, text under a known id is appended. It never goes into an earlier turn or into another
kind of message, and no text is ever compared. If its id is taken in one of those ways,
`History.id_for` gives the message a new one. So a message has two ids, which are usually equal: the
one in its events, and its *own id* in the thread.

The deltas of each open message or call wait in a `DeltaBuffer`, and are joined only when the text
is read or the item ends, which keeps a long message linear. In a session, a delta of an open item
skips `apply` and goes to `append_delta`. A rule about deltas must therefore hold in both.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

from agui_codec._base.hints import Json
from agui_codec._base.reporting import OnWarning, quote
from agui_codec.conversation import editing
from agui_codec.conversation.calls import CallReducer
from agui_codec.conversation.editing import DeltaBuffer, Editor
from agui_codec.conversation.history import Entry, History, kind_of
from agui_codec.conversation.patch import Patcher, PatchError
from agui_codec.errors import ProtocolError
from agui_codec.events import (
    ActivityDeltaEvent,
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
# A delta event with only these keys has no metadata: its type, its id and its text.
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
        # These hold the buffer of each open message, under the id that its events use.
        self._text_buffers: dict[str, DeltaBuffer] = {}
        self._reasoning_buffers: dict[str, DeltaBuffer] = {}
        # This is the buffer of the latest event, if that went through `append_delta`.
        self._continued: DeltaBuffer | None = None
        self._transcript: dict[str, list[str]] | None = None
        # This maps the kind and the events' id of each message that the run streamed to its own id.
        self._own_ids: dict[tuple[str, str], str] = {}

    def __reduce__(self) -> tuple[object, ...]:
        """Pickles the messages without their index, which a copy builds again."""
        arguments = self.messages(), self.state, self.editor.on_warning
        return Reducer, arguments, (self._own_ids, self.calls.save_state())

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        self._own_ids = state[0]
        self.calls.restore_state(state[1])

    def apply(self, event: Any) -> int:
        """Folds one event, and returns its kind, or -1 for a type that the protocol lacks."""
        kind = _KINDS.get(event["type"], -1)
        self.apply_as(event, kind)
        return kind

    def apply_as(self, event: Any, kind: int) -> None:
        """Folds an event whose kind the caller already knows."""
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
            self.editor.notify("state", None, None)
        elif kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._fold_run_boundary(event)
        else:
            self._fold_unstreamed(event, kind)

    def append_delta(self, view: EventView, event: Any, is_continuation: bool) -> bool:
        """Folds a delta of the item that `view` names. Returns False if it needs `apply` instead.

        `is_continuation` says that the event before it was a delta of the same item, whose buffer
        then need not be looked up again.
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
        self.history.add(message)
        if message["role"] == "user":
            self.calls.known.clear()

    def end_run(self, was_stopped: bool) -> None:
        """Closes what a run left open, whether or not an event ended it."""
        self._close_buffers()
        self._own_ids.clear()
        self.calls.end_run(was_stopped)

    def rewind(self, message_id: str) -> bool:
        """Forgets a message and all after it. Returns False if no message has this id."""
        for entry in self.history.in_order():
            if entry.message["id"] == message_id:
                self.calls.begin_run()
                self.calls.known.clear()
                self.history.truncate(entry)
                return True
        return False

    def transcribe_into(self, transcript: dict[str, list[str]] | None) -> None:
        """Collects the assistant text that is added from now on, by message id, for `run.text`.

        Subagents' text is left out. None stops the collecting.
        """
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
        return [entry.message for entry in self.history.in_order()]

    def message(self, message_id: str) -> Message | None:
        """Returns the first message with this id, with its text up to date."""
        entry = self.history.find(message_id)
        if entry is not None and entry.buffer is not None:
            entry.buffer.flush()
        return None if entry is None else entry.message

    def checkpoint(self) -> int:
        """Returns a number that stands for the present moment, for `split_at`."""
        return self.history.count

    def split_at(self, checkpoint: int) -> tuple[list[Message], list[Message]]:
        """Returns the thread's messages that are older than a checkpoint, and then the others."""
        self.flush()
        older: list[Message] = []
        newer: list[Message] = []
        for entry in self.history.in_order():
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
            self._start_message(event, "reasoning" if item == kinds.REASONING else "text")

    def _continue_item(self, event: Any, item: int, is_end: bool) -> None:
        is_call = item == kinds.TOOL_CALL
        item_id = event["toolCallId" if is_call else "messageId"]
        buffer = self._buffers_of(item).get(item_id)
        if buffer is None and is_call:
            buffer = self.calls.open_buffer(event)
        elif buffer is None:
            buffer = self._reopen_buffer(event, "reasoning" if item == kinds.REASONING else "text")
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

    def _start_message(self, event: _MessageStart, kind: str) -> None:
        message_id = event["messageId"]
        other = self.history.find(message_id)
        own_id = message_id if other is None else self._claim_id(event, kind, other)
        self._own_ids[kind, message_id] = own_id
        entry = None if other is None else self.history.find(own_id)
        if entry is None:
            message: Any = {"id": own_id, "role": event.get("role", "assistant"), "content": ""}
            for key in ("name", "subagentRunId"):
                if key in event:
                    message[key] = event.get(key)
            entry = self.history.append(message)
        self.editor.merge_metadata(self._open_buffer(entry, message_id, kind).item, event)

    def _claim_id(self, event: _MessageStart, kind: str, other: Entry) -> str:
        """Returns the own id of a message that starts under an id which `other` already has.

        That is the id of the message to append to, or else a new one, with a warning. If reasoning
        and an answer share an id, the reasoning gives way, even if it came first.
        """
        history, message_id = self.history, event["messageId"]
        turn = history.turn
        streamed_id = self._own_ids.get((kind, message_id))
        if turn is not None and streamed_id is not None and history.find(streamed_id) is turn:
            return streamed_id  # This run has streamed the user message itself.
        own_id = history.id_for(message_id, kind)
        if history.find(own_id) is not None:
            return own_id
        if {kind, kind_of(other.message)} != {"text", "reasoning"} or not history.is_in_turn(other):
            self.editor.warn_renamed(event, "messageId", own_id)
            return own_id
        reasoning_id = history.unused_id(message_id + REASONING_SUFFIX)
        if kind == "text":
            history.rename(other, reasoning_id)
            self._own_ids["reasoning", message_id] = reasoning_id
            self.editor.notify("messages", None, None)
        note = f"reasoning and an answer share this id; the reasoning is {quote(reasoning_id)}"
        self.editor.warn(event, "shared-id", ("messageId",), note)
        return message_id if kind == "text" else own_id

    def _reopen_buffer(self, event: Any, kind: str) -> DeltaBuffer | None:
        """Finds an open message again after a snapshot, or warns that there is no such message."""
        message_id = event["messageId"]
        entry = self.history.find(self._own_ids.get((kind, message_id), message_id))
        if entry is None or kind_of(entry.message) != kind:
            self.editor.warn_skipped(event, "messageId", "text message")
            return None
        return self._open_buffer(entry, message_id, kind)

    def _open_buffer(self, entry: Entry, message_id: str, kind: str) -> DeltaBuffer:
        message, buffers = entry.message, self._text_buffers
        if kind == "reasoning":
            buffers = self._reasoning_buffers
        editing.close_buffer(buffers, message_id)
        # Two ids can name one message, whose deltas must keep their order.
        buffer = entry.buffer or DeltaBuffer(self.editor, message, None)
        entry.buffer = buffers[message_id] = buffer
        buffer.transcript = None
        is_answer = message["role"] == "assistant" and "subagentRunId" not in message
        if is_answer and self._transcript is not None:
            buffer.transcript = self._transcript.setdefault(message["id"], [])
        return buffer

    def _fold_run_boundary(self, event: _RunBoundary) -> None:
        if event["type"] == "RUN_FINISHED":
            outcome = event.get("outcome")
            self.end_run(outcome is not None and outcome["type"] == "cancelled")
            if outcome is not None:
                self.calls.take_outcome(outcome)
            return
        self.end_run(True)
        if event["type"] == "RUN_STARTED":
            self.calls.begin_run()
            if "input" in event:
                self._add_unknown_messages(event)

    def _add_unknown_messages(self, event: RunStartedEvent) -> None:
        """Adds the messages of a run's `input` that the thread lacks, as a replay needs."""
        count = self.history.count
        for message in event["input"]["messages"]:
            if self.history.find(message["id"]) is None:
                self.history.add(self.editor.copy(message, editing.MESSAGE_LEVELS, event, "input"))
        if self.history.count != count:
            self.editor.notify("messages", None, None)

    def _replace_messages(self, event: MessagesSnapshotEvent) -> None:
        self._close_buffers()
        levels = editing.INPUT_FIELD_LEVELS
        messages = self.editor.copy(event["messages"], levels, event, "messages")
        self.calls.take_snapshot(messages, _activity_types_of(event), event)

    def _replace_activity(self, event: ActivitySnapshotEvent) -> None:
        own_id = self.history.id_for(event["messageId"], "activity")
        entry = self.history.find(own_id)
        replaces = entry is None or event.get("replace", True)
        message: Any
        if entry is None:
            if own_id != event["messageId"]:
                self.editor.warn_renamed(event, "messageId", own_id)
            message = {"id": own_id, "role": "activity", "activityType": event["activityType"]}
            entry = self.history.append(message | {"content": {}})
        message = entry.message
        if replaces:
            message["activityType"] = event["activityType"]
            self.history.regroup(entry)
            self.editor.replace_content(message, event)
        self.editor.merge_metadata(message, event)
        self.editor.notify("activity", message, None)

    def _patch_activity(self, event: ActivityDeltaEvent) -> None:
        entry = self.history.find(self.history.id_for(event["messageId"], "activity"))
        if entry is None:
            self.editor.warn_skipped(event, "messageId", "activity")
            return
        message: Any = entry.message
        try:
            levels = editing.CONTENT_LEVELS
            content = self.patcher.apply(message["content"], event["patch"], levels, True)
        except PatchError as error:
            self._warn_of_patch(event, "patch", error)
        else:
            message["content"], message["activityType"] = content, event["activityType"]
            self.history.regroup(entry)
            self.editor.notify("activity", message, None)
        self.editor.merge_metadata(message, event)

    def _patch_state(self, event: StateDeltaEvent) -> None:
        try:
            levels = editing.INPUT_FIELD_LEVELS
            self.state = self.patcher.apply(self.state, event["delta"], levels, False)
        except PatchError as error:
            self._warn_of_patch(event, "delta", error)
        else:
            self.editor.notify("state", None, None)

    def _warn_of_patch(self, event: Event, key: str, error: PatchError) -> None:
        note = f"the patch was skipped: {error.problem}"
        self.editor.warn(event, "patch-failed", (key, error.operation), note)

    def _store_encrypted_value(self, event: ReasoningEncryptedValueEvent) -> None:
        history, entity_id = self.history, event["entityId"]
        target: Any
        if event["subtype"] == "tool-call":
            call = self.calls.streamed(entity_id)
            target = None if call is None else call.tool_call
        else:
            own_ids = history.id_for(entity_id, "reasoning"), history.id_for(entity_id, "text")
            entry = history.find(own_ids[0]) or history.find(own_ids[1]) or history.find(entity_id)
            target = None if entry is None or entry.message["role"] == "activity" else entry.message
        if target is None:
            self.editor.warn_skipped(event, "entityId", event["subtype"].replace("-", " "))
        else:
            target["encryptedValue"] = event["encryptedValue"]


def _activity_types_of(event: MessagesSnapshotEvent) -> list[str] | None:
    """Returns the types of activity that a snapshot removes if it lacks them, or None for all.

    The reference client lets an agent declare those types in the event's metadata. A malformed
    declaration names none. Without one, a snapshot that has any activity speaks for all types.
    """
    declaration = event.get("metadata", {}).get("@ag-ui/client", {})
    if not isinstance(declaration, dict):
        return []
    if "authoritativeActivityTypes" not in declaration:
        return None if "activity" in [message["role"] for message in event["messages"]] else []
    types = declaration["authoritativeActivityTypes"]
    is_valid = isinstance(types, list) and all(isinstance(each, str) for each in types)
    return types if is_valid or types is None else []
