"""What each event does to the messages and the state."""

from collections.abc import Iterable
from typing import Any

from agui_codec._base.objects import JsonObject
from agui_codec.conversation import deltas as joining
from agui_codec.conversation import intake
from agui_codec.conversation.calls import Calls
from agui_codec.conversation.deltas import Deltas
from agui_codec.conversation.history import History
from agui_codec.conversation.patch import Patcher, PatchError
from agui_codec.conversation.reporter import Reporter
from agui_codec.conversation.texts import Texts
from agui_codec.errors import ProtocolError
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import KINDS

_KINDS = KINDS


class Folder:
    """Owns what it is made with, and copies what events give it."""

    def __init__(self, messages: Iterable[JsonObject], state: Any, reporter: Reporter) -> None:
        self.state = state
        self.patcher = Patcher()
        self._reporter = reporter
        self._history = History(messages)
        self._texts = Texts(self._history, reporter)
        self._calls = Calls(self._history, reporter)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy indexes the messages anew. Following their links would overflow the stack."""
        memories = self._history.memory(), self._calls.memory()
        return Folder, (self.messages(), self.state, self._reporter), memories

    def __setstate__(self, memories: tuple[Any, ...]) -> None:
        self._history.recall(memories[0])
        self._calls.recall(memories[1])

    def apply(self, event: Any) -> int:
        """Gives the event's kind, or -1 for a type that the protocol does not have."""
        kind = _KINDS.get(event["type"], -1)
        if 0 <= kind < kinds.SPAN:
            self._fold_item(event, kind - kind % kinds.PHASES, kind % kinds.PHASES)
        elif kind == kinds.STATE_DELTA:
            self.state, _ = self._patched(self.state, event, "delta", False)
        elif kind == kinds.STATE_SNAPSHOT:
            self.state = self._copied(event, "snapshot")
        elif kind in (kinds.RUN_STARTED, kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._fold_boundary(event, kind)
        else:
            self._fold_whole_message(event, kind)
        return kind

    def extend(self, kind: int, item_id: str, delta: str) -> bool:
        """Folds a delta that has no metadata. False if its event has to be applied instead."""
        deltas = self._open_items(kind - kinds.DELTA).get(item_id)
        if deltas is not None:
            deltas.pieces.append(delta)
        return deltas is not None

    def end_run(self, was_stopped: bool) -> None:
        """Also where no event said so."""
        self._close_all()
        self._calls.end_run(was_stopped)

    def join(self) -> None:
        """Brings all text up to date."""
        joining.join_all(self._texts.open_answers)
        joining.join_all(self._texts.open_reasoning)
        joining.join_all(self._calls.open_calls)

    def transcribe_into(self, transcript: dict[str, list[str]] | None) -> None:
        self._close_all()
        self._texts.transcript = transcript

    def messages(self) -> list[JsonObject]:
        self.join()
        return self._history.entries.messages()

    def message(self, message_id: str) -> JsonObject | None:
        self._texts.close(message_id)
        return self._history.message(message_id)

    def add(self, message: JsonObject) -> None:
        if message["role"] == "tool":
            call = self._history.call_for_result(message["toolCallId"])
            if call is not None:
                call.own_result = message
            self._history.add_result(message, message["id"])
        else:
            self._history.append(message)

    def unanswered_call(self, call_id: str, is_complete: bool) -> JsonObject | None:
        """With `is_complete`, None also for one that was only half streamed."""
        joining.close(self._calls.open_calls, call_id)
        call = self._history.newest_call(call_id)
        if call is None or call.is_answered:
            return None
        return None if is_complete and not self._calls.is_complete(call) else call.members

    def call_count(self, call_id: str) -> int:
        return len(self._history.calls_with(call_id))

    def forget_dropped(self, by_call_id: dict[str, Any]) -> None:
        self._history.forget_dropped(by_call_id)

    def has_result(self, call_id: str) -> bool:
        call = self._history.newest_call(call_id)
        return call is not None and call.is_answered

    def half_streamed_calls(self) -> list[JsonObject]:
        self.join()
        half_streamed = []
        for call in self._history.all_calls():
            if not self._calls.is_complete(call):
                half_streamed.append(call.members)
        return half_streamed

    def _fold_item(self, event: Any, item: int, phase: int) -> None:
        if phase == kinds.DELTA:
            deltas = self._deltas_of(event, item)
            if deltas is not None:
                deltas.pieces.append(event["delta"])
                intake.merge_metadata(deltas.item, event, self._reporter)
        elif phase == kinds.END:
            self._end_item(event, item)
        elif phase == kinds.CHUNK:
            problem = f"{event['type']} must be expanded first, by read_events or a Pipeline"
            raise ProtocolError(problem, event_type=event["type"])
        elif item == kinds.TOOL_CALL:
            self._calls.start(event)
        else:
            self._texts.start(event, item == kinds.REASONING)

    def _open_items(self, item: int) -> dict[str, Deltas]:
        if item == kinds.TEXT:
            return self._texts.open_answers
        return self._calls.open_calls if item == kinds.TOOL_CALL else self._texts.open_reasoning

    def _deltas_of(self, event: Any, item: int) -> Deltas | None:
        is_call = item == kinds.TOOL_CALL
        deltas = self._open_items(item).get(event["toolCallId" if is_call else "messageId"])
        if deltas is not None:
            return deltas
        return self._calls.open(event) if is_call else self._texts.open(event, item != kinds.TEXT)

    def _end_item(self, event: Any, item: int) -> None:
        deltas = self._deltas_of(event, item)
        if deltas is not None:
            intake.merge_metadata(deltas.item, event, self._reporter)
        if item == kinds.TOOL_CALL:
            self._calls.end(event["toolCallId"], event)
        else:
            joining.close(self._open_items(item), event["messageId"])

    def _close_all(self) -> None:
        self.join()
        self._texts.open_answers.clear()
        self._texts.open_reasoning.clear()
        self._calls.open_calls.clear()

    def _fold_boundary(self, event: Any, kind: int) -> None:
        is_cancelled = "outcome" in event and event["outcome"]["type"] == "cancelled"
        self.end_run(kind != kinds.RUN_FINISHED or is_cancelled)
        for message in event["input"]["messages"] if "input" in event else ():
            if self._history.message(message["id"]) is None:
                own = intake.copied(message, intake.MESSAGE_LEVELS, event, "input", self._reporter)
                self._history.append(own)

    def _fold_whole_message(self, event: Any, kind: int) -> None:
        if kind == kinds.MESSAGES_SNAPSHOT:
            self._close_all()
            self._history.take_snapshot(self._copied(event, "messages"))
            self._calls.forget_dropped()
        elif kind == kinds.TOOL_CALL_RESULT:
            joining.close(self._texts.open_answers, event["messageId"])
            self._calls.add_result(event)
        elif kind == kinds.ACTIVITY_SNAPSHOT:
            self._snapshot_activity(event)
        elif kind == kinds.ACTIVITY_DELTA:
            self._patch_activity(event)
        elif kind == kinds.REASONING_ENCRYPTED_VALUE:
            self._store_encrypted_value(event)
        elif kind == kinds.SUBAGENT_ERROR:
            self._calls.stop_subagent(event["subagentRunId"])

    def _snapshot_activity(self, event: Any) -> None:
        blank = {"id": event["messageId"], "role": "activity"}
        entry = self._history.entries.find(event["messageId"])
        replaces = entry is None or event.get("replace", True)
        if entry is None:
            entry = self._history.append(blank)
        elif entry.message["role"] != "activity":
            if not replaces:
                return
            self._close_all()
            self._history.overwrite(entry, blank)
        if replaces:
            entry.message["activityType"] = event["activityType"]
            intake.replace_content(entry.message, event, self._reporter)
        intake.merge_metadata(entry.message, event, self._reporter)

    def _patch_activity(self, event: Any) -> None:
        message = self._history.message(event["messageId"])
        if message is None or message["role"] != "activity":
            self._reporter.skip(event, "messageId", "activity")
            return
        content, applied = self._patched(message["content"], event, "patch", True)
        if applied:
            message["content"], message["activityType"] = content, event["activityType"]
        intake.merge_metadata(message, event, self._reporter)

    def _store_encrypted_value(self, event: Any) -> None:
        entity = event["entityId"]
        if event["subtype"] == "tool-call":
            call = self._history.newest_call(entity)
            target = None if call is None else call.members
        else:
            target = self._texts.reasoning_beside(entity) or self._history.message(entity)
        if target is None or target.get("role") == "activity":
            self._reporter.skip(event, "entityId", event["subtype"].replace("-", " "))
        else:
            target["encryptedValue"] = event["encryptedValue"]

    def _copied(self, event: Any, key: str) -> Any:
        return intake.copied(event[key], intake.INPUT_FIELD_LEVELS, event, key, self._reporter)

    def _patched(self, document: Any, event: Any, key: str, is_activity: bool) -> tuple[Any, bool]:
        """The document after the patch in `event[key]`, and whether that applied."""
        levels = intake.CONTENT_LEVELS if is_activity else intake.INPUT_FIELD_LEVELS
        try:
            return self.patcher.apply(document, event[key], levels, is_activity), True
        except PatchError as error:
            note = f"the patch was skipped: {error.problem}"
            self._reporter.warn(event, "patch-failed", (key, error.operation), note)
            return document, False
