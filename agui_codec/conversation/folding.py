"""What each event does to the messages."""

from collections.abc import Callable
from typing import Any

from agui_codec._base.display import quote
from agui_codec._base.objects import JsonObject, copied, only
from agui_codec.conversation.history import History
from agui_codec.conversation.patch import PatchError, apply_patch
from agui_codec.pipeline.violation import Warn
from agui_codec.schema.items import REASONING, TEXT, TOOL_CALL


def patched(document: Any, event: JsonObject, key: str, warn: Warn) -> tuple[Any, bool]:
    """The document after the patch in `event[key]`, and whether that applied."""
    try:
        return apply_patch(document, event[key]), True
    except PatchError as error:
        warn("patch-failed", (key, error.operation), f"the patch was skipped: {error.problem}")
        return document, False


class MessageFolder:
    def __init__(self, history: History, warn: Warn) -> None:
        self.history = history
        self._warn = warn
        # Deltas wait here, by the identity of the dict that they extend, until they are read.
        self._unjoined: dict[int, tuple[JsonObject, str, list[str]]] = {}

    def join(self, holder: JsonObject | None = None) -> None:
        """Bring the text of `holder`, or all text, up to date."""
        for identity in list(self._unjoined) if holder is None else [id(holder)]:
            if identity in self._unjoined:
                target, key, pieces = self._unjoined.pop(identity)
                target[key] = "".join(pieces)

    def start_run(self, event: JsonObject) -> None:
        for message in event.get("input", {}).get("messages", ()):
            if self.history.message(message["id"]) is None:
                self.history.append(copied(message))

    def take_snapshot(self, event: JsonObject) -> None:
        self.join()
        self.history = self.history.reconciled(copied(event["messages"]))

    def start_text(self, event: JsonObject) -> None:
        if self.history.message(event["messageId"]) is None:
            identity = {"id": event["messageId"], "role": event.get("role", "assistant")}
            self.history.append({**identity, "content": "", **only(event, "name", "subagentRunId")})
        self.continue_text(event)

    def continue_text(self, event: JsonObject) -> None:
        message = self.history.message(event["messageId"])
        if message is None or message["role"] == "activity":
            self._skip("messageId", "text message", event)
        else:
            self._extend(message, message, "content", event)

    def start_call(self, event: JsonObject) -> None:
        call = self.history.call(event["toolCallId"]) or self._new_call(event)
        if call["function"]["name"] != event["toolCallName"]:
            note = f"the known call {quote(call['id'])} was renamed"
            self._warn("renamed-call", ("toolCallName",), note)
            call["function"]["name"] = event["toolCallName"]
        _merge_metadata(call, event)

    def continue_call(self, event: JsonObject) -> None:
        call = self.history.call(event["toolCallId"])
        if call is None:
            self._skip("toolCallId", "tool call", event)
        else:
            self._extend(call, call["function"], "arguments", event)

    def add_result(self, event: JsonObject) -> None:
        message = self.history.result(event["messageId"], event["toolCallId"])
        if message is None:
            message = {"id": event["messageId"], "role": "tool", "toolCallId": event["toolCallId"]}
            self.history.add_result(message)
        self._replace_content(message, event)
        _merge_metadata(message, event)

    def snapshot_activity(self, event: JsonObject) -> None:
        blank = {"id": event["messageId"], "role": "activity"}
        message = self.history.message(event["messageId"])
        replaces = message is None or event.get("replace", True)
        if message is None:
            self.history.append(message := blank)
        elif message["role"] != "activity":
            if not replaces:
                return
            self.history.forget_calls_of(message)
            message.clear()
            message.update(blank)
        if replaces:
            message["activityType"] = event["activityType"]
            self._replace_content(message, event)
        _merge_metadata(message, event)

    def patch_activity(self, event: JsonObject) -> None:
        message = self.history.message(event["messageId"])
        if message is None or message["role"] != "activity":
            self._skip("messageId", "activity", event)
            return
        message["content"], applied = patched(message["content"], event, "patch", self._warn)
        if applied:
            message["activityType"] = event["activityType"]
        _merge_metadata(message, event)

    def store_encrypted_value(self, event: JsonObject) -> None:
        find = self.history.call if event["subtype"] == "tool-call" else self.history.message
        target = find(event["entityId"])
        if target is None or target.get("role") == "activity":
            self._skip("entityId", event["subtype"].replace("-", " "), event)
        else:
            target["encryptedValue"] = event["encryptedValue"]

    def _new_call(self, event: JsonObject) -> JsonObject:
        function = {"name": event["toolCallName"], "arguments": ""}
        call = {"id": event["toolCallId"], "type": "function", "function": function}
        parent_id = event.get("parentMessageId", "")
        parent = self.history.message(parent_id) if "parentMessageId" in event else None
        if parent and parent["role"] == "assistant":
            self.history.add_call(parent_id, call)
        else:
            message_id = parent_id if parent_id and parent is None else event["toolCallId"]
            tag = {} if self.history.message(message_id) else only(event, "subagentRunId")
            self.history.append({"id": message_id, "role": "assistant", "toolCalls": [call], **tag})
        return call

    def _extend(self, item: JsonObject, holder: JsonObject, key: str, event: JsonObject) -> None:
        if "delta" in event:
            if id(holder) not in self._unjoined:
                so_far = holder.get(key)
                self._unjoined[id(holder)] = holder, key, [so_far if type(so_far) is str else ""]
            self._unjoined[id(holder)][2].append(event["delta"])
        _merge_metadata(item, event)

    def _replace_content(self, message: JsonObject, event: JsonObject) -> None:
        self._unjoined.pop(id(message), None)
        message.pop("subagentRunId", None)
        message.update(content=copied(event["content"]), **only(event, "subagentRunId"))

    def _skip(self, key: str, noun: str, event: JsonObject) -> None:
        self._warn(
            "unknown-target", (key,), f"skipped, since there is no {noun} {quote(event[key])}"
        )


def _merge_metadata(target: JsonObject, event: JsonObject) -> None:
    if "metadata" in event:
        target.setdefault("metadata", {}).update(copied(event["metadata"]))


FOLDS: dict[str, Callable[[MessageFolder, JsonObject], None]] = {
    TEXT.start: MessageFolder.start_text,
    TEXT.delta: MessageFolder.continue_text,
    TEXT.end: MessageFolder.continue_text,
    REASONING.start: MessageFolder.start_text,
    REASONING.delta: MessageFolder.continue_text,
    REASONING.end: MessageFolder.continue_text,
    TOOL_CALL.start: MessageFolder.start_call,
    TOOL_CALL.delta: MessageFolder.continue_call,
    TOOL_CALL.end: MessageFolder.continue_call,
    "TOOL_CALL_RESULT": MessageFolder.add_result,
    "ACTIVITY_SNAPSHOT": MessageFolder.snapshot_activity,
    "ACTIVITY_DELTA": MessageFolder.patch_activity,
    "REASONING_ENCRYPTED_VALUE": MessageFolder.store_encrypted_value,
    "RUN_STARTED": MessageFolder.start_run,
    "MESSAGES_SNAPSHOT": MessageFolder.take_snapshot,
}
