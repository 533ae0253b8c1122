"""Writes what events carry into messages and tool calls: deltas, content and metadata.

Values are copied on their way in, since the thread changes them in place and the caller keeps the
event. The `Editor` also passes on the reducer's warnings, and tells a `Listener` of its changes.
"""

from collections.abc import Callable
from typing import Any, Literal, TypeAlias

from agui_codec._base import objects
from agui_codec._base.hints import Json, Path
from agui_codec._base.limits import MAX_DEPTH
from agui_codec._base.reporting import OnWarning, StreamWarning, pointer, quote
from agui_codec.events import (
    ActivityMessage,
    ActivitySnapshotEvent,
    Event,
    Message,
    ToolCall,
    ToolCallResultEvent,
    ToolMessage,
)

# A thread is sent back in the next run's input, so each value must fit the depth that is left at
# its place there. The metadata of a tool call lies deepest.
INPUT_FIELD_LEVELS = MAX_DEPTH - 1
MESSAGE_LEVELS = MAX_DEPTH - 2
CONTENT_LEVELS = MAX_DEPTH - 3
_METADATA_LEVELS = MAX_DEPTH - 5

# This names what the reducer has just done. "messages" is any change that has no other name.
Change: TypeAlias = Literal[
    "tool_call", "tool_call_end", "tool_result", "activity", "messages", "state"
]


class Listener:
    """Is told of each change that a reducer has made. `run.updates()` has the one subclass."""

    def on_change(self, change: Change, message: Any, call: ToolCall | None) -> None:
        """Takes any change but added text, with the message and the call that it concerns."""
        raise NotImplementedError

    def on_text(self, message: Any, call: ToolCall | None, added: str, whole: str) -> None:
        """Takes the text that was added to a call's arguments, or else to the message."""
        raise NotImplementedError


class DeltaBuffer:
    """The deltas of one message or tool call, joined when the text is read or the item ends.

    Joining them once is much cheaper than extending the message's text at every delta.
    """

    def __init__(self, editor: "Editor", message: Any, call: ToolCall | None) -> None:
        """Collects the arguments of `call`, or else the text of `message`.

        `message` is None for a call that is held outside the thread, whose deltas nobody is told
        of.
        """
        self.item: Message | ToolCall = message if call is None else call
        self.deltas: list[str] = []
        # If this list is set, it too receives the text that is appended, for `run.text`.
        self.transcript: list[str] | None = None
        self._editor, self._message, self._call = editor, message, call
        self._fields: Any = message if call is None else call["function"]
        self._key = "content" if call is None else "arguments"

    def add(self, delta: str) -> None:
        """Takes a delta. It is appended at once only for a listener, who may show the message."""
        if self._editor.listener is None:
            self.deltas.append(delta)
        elif type(delta) is str:
            self.flush()
            self._append(delta)
        else:
            # Compiled code takes no subclass of `str`, and joining makes a plain one.
            self.deltas.append(delta)
            self.flush()

    def flush(self) -> None:
        """Appends the waiting deltas to the text."""
        if self.deltas:
            added = "".join(self.deltas)
            del self.deltas[:]
            self._append(added)

    def _append(self, added: str) -> None:
        text = self._take_text()
        text += added
        self._fields[self._key] = text
        if self.transcript is not None:
            self.transcript.append(added)
        if self._editor.listener is not None and added and self._message is not None:
            self._editor.listener.on_text(self._message, self._call, added, text)

    def _take_text(self) -> str:
        """Removes the text from its item, since a string with one reference can grow in place."""
        text = self._fields.get(self._key)
        if type(text) is not str or not text:
            return ""
        self._fields[self._key] = ""
        return text


def flush_buffers(buffers: dict[str, DeltaBuffer]) -> None:
    """Flushes every buffer, and leaves them open."""
    for buffer in buffers.values():
        buffer.flush()


def close_buffer(buffers: dict[str, DeltaBuffer], item_id: str) -> None:
    """Flushes and removes the item's buffer, if it has one."""
    buffer = buffers.pop(item_id, None) if buffers else None
    if buffer is not None:
        buffer.flush()


class Editor:
    """Copies values from events into a thread, and warns of what it cannot take as it is."""

    def __init__(self, on_warning: OnWarning) -> None:
        self.on_warning = on_warning
        self.listener: Listener | None = None
        # While a run is read, this removes its request's credentials from a warning's message.
        self.redact: Callable[[str], str] | None = None

    def notify(self, change: Change, message: Message | None, call: ToolCall | None) -> None:
        """Tells the listener, if there is one, of a change that has been made."""
        if self.listener is not None:
            self.listener.on_change(change, message, call)

    def warn(self, event: Event, kind: str, path: Path, note: str) -> None:
        """Reports a problem at `path` in the event."""
        where = pointer(path)
        message = f"{event['type']} at {where}: {note}"
        if self.redact is not None:
            message = self.redact(message)
        self.on_warning(StreamWarning(kind, where, message))

    def warn_skipped(self, event: Event, key: str, noun: str) -> None:
        """Reports that the id in `event[key]` names nothing in the thread."""
        note = f"skipped, since there is no {noun} {quote(str(event.get(key)))}"
        self.warn(event, "unknown-target", (key,), note)

    def warn_renamed(self, event: Event, key: str, own_id: str) -> None:
        """Reports that a new message could not have the id in `event[key]`."""
        note = f"an earlier message has the id {quote(str(event.get(key)))}"
        self.warn(event, "reused-id", (key,), f"{note}, so this one is {quote(own_id)}")

    def copy(self, value: Any, levels: int, event: Event, key: str) -> Any:
        """Copies a value from within `event[key]`. What is nested over `levels` becomes null."""
        if type(value) is str:
            return value
        try:
            return objects.copied_within(value, levels)
        except RecursionError:
            pass
        # The plain copy refuses a cycle, which pruning might follow for ages.
        pruned = _pruned(objects.copied(value), levels)
        self.warn(event, "too-deep", (key,), f"what is nested over {levels} levels became null")
        return pruned

    def merge_metadata(self, item: Message | ToolCall, event: Event) -> None:
        """Adds the event's metadata to that of the item."""
        if "metadata" not in event:
            return
        given, held = event["metadata"], item.get("metadata")
        # Some producers repeat the same metadata on every delta.
        if held is None or not objects.has_members(held, given, _METADATA_LEVELS):
            metadata = self.copy(given, _METADATA_LEVELS, event, "metadata")
            item.setdefault("metadata", {}).update(metadata)

    def replace_content(
        self,
        message: ToolMessage | ActivityMessage,
        event: ToolCallResultEvent | ActivitySnapshotEvent,
    ) -> None:
        """Gives the message the event's content, and the event's subagent or none."""
        message.pop("subagentRunId", None)
        message["content"] = self.copy(event["content"], CONTENT_LEVELS, event, "content")
        if "subagentRunId" in event:
            message["subagentRunId"] = event["subagentRunId"]


def _pruned(value: Json, levels: int) -> Json:
    if not isinstance(value, (dict, list)):
        return value
    if not levels:
        return None
    if isinstance(value, list):
        return [_pruned(item, levels - 1) for item in value]
    return {key: _pruned(member, levels - 1) for key, member in value.items()}
