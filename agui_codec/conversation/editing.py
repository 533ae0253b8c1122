"""Writes what events carry into messages and tool calls: deltas, content and metadata."""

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

# What the reducer has just done. "messages" stands for any change that no other name describes.
Change: TypeAlias = Literal[
    "text", "tool_call", "tool_call_end", "tool_result", "activity", "messages", "state"
]
# It receives the change, the message and the call that it concerns, and the text that was added.
Listener: TypeAlias = Callable[[Change, Any, ToolCall | None, str], None]


class TextReplay:
    """Holds back the deltas of a reopened message for as long as they only repeat its old text.

    Each time the message is opened, its deltas may go on with the repetition, or begin it anew.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        # How much of the text has come again, and how much of it is from before the run.
        self.length, self.old_length = 0, len(text)
        # What `length` was when the message was last opened.
        self._opened_at = 0
        # The repetitions that were broken off to begin anew.
        self._false_starts: list[str] = []
        self.is_decided = False
        # Whether all of the old text has come again at some time.
        self.was_repeated = False

    def __reduce__(self) -> tuple[object, ...]:
        held = self.length, self.old_length, self._opened_at, self._false_starts
        return TextReplay, (self.text,), (held, self.is_decided, self.was_repeated)

    def __setstate__(self, state: tuple[tuple[int, int, int, list[str]], bool, bool]) -> None:
        held, self.is_decided, self.was_repeated = state
        self.length, self.old_length, self._opened_at, self._false_starts = held

    def reopen(self, text: str) -> None:
        """Expects the message's present text once more, or the rest of a half-done repetition."""
        if self.is_decided or self.length >= self.old_length or text != self.text:
            self.text, self.length, self.is_decided, self._false_starts = text, 0, False, []
            self.old_length = min(self.old_length, len(text))
        self._opened_at = self.length

    def new_part(self, added: str) -> str:
        """Takes the next deltas, and returns what belongs at the end of the message."""
        if self.is_decided:
            return added
        missing = len(self.text) - self.length
        if not self.text.startswith(added[:missing], self.length):
            return self._after_mismatch(added)
        self.length += min(missing, len(added))
        self.was_repeated = self.was_repeated or self.length >= self.old_length
        self.is_decided = len(added) >= missing
        return added[missing:]

    def release(self) -> str:
        """Returns what was held back, which has turned out to be new text."""
        if self.length >= self.old_length:
            held = self.text[self.old_length : self.length]
        else:
            held = "".join(self._false_starts) + self.text[: self.length]
        self.length, self.is_decided = 0, True
        return held

    def _after_mismatch(self, added: str) -> str:
        rest = self.text[self.length : self.old_length]
        if rest and added.startswith(rest):
            return self.new_part(rest) + self.new_part(added[len(rest) :])
        if rest and self._opened_at:
            self._false_starts.append(self.text[: self._opened_at])
            since_opening = self.text[self._opened_at : self.length] + added
            self.length = self._opened_at = 0
            return self.new_part(since_opening)
        return self.release() + added


class DeltaBuffer:
    """The deltas of one message or tool call, joined when the text is read or the item ends.

    Appending each delta to the text at once would take quadratic time.
    """

    def __init__(self, editor: "Editor", message: Message, call: ToolCall | None) -> None:
        """The deltas are those of `call`, or of the message's own text if that is None."""
        self.item: Message | ToolCall = message if call is None else call
        self.deltas: list[str] = []
        # This list receives what is appended as well.
        self.transcript: list[str] | None = None
        self.replay: TextReplay | None = None
        self._editor, self._message, self._call = editor, message, call
        self._fields: Any = message if call is None else call["function"]
        self._key = "content" if call is None else "arguments"

    def add(self, delta: str) -> None:
        """Takes a delta, which waits unless somebody listens for changes."""
        self.deltas.append(delta)
        if self._editor.listener is not None:
            self.flush()

    def flush(self) -> None:
        """Appends the waiting deltas to the text."""
        if self.deltas:
            added = "".join(self.deltas)
            del self.deltas[:]
            self.write(added if self.replay is None else self.replay.new_part(added))

    def write(self, added: str) -> None:
        """Appends to the text at once."""
        text = self._take_text()
        text += added
        self._fields[self._key] = text
        if self.transcript is not None:
            self.transcript.append(added)
        if added:
            change: Change = "text" if self._call is None else "tool_call"
            self._editor.notify(change, self._message, self._call, added)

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

    def notify(
        self, change: Change, message: Message | None, call: ToolCall | None, added: str
    ) -> None:
        """Tells the listener, if there is one, of a change that has been made."""
        if self.listener is not None:
            self.listener(change, message, call, added)

    def warn(self, event: Event, kind: str, path: Path, note: str) -> None:
        """Reports a problem at `path` in the event."""
        where = pointer(path)
        self.on_warning(StreamWarning(kind, where, f"{event['type']} at {where}: {note}"))

    def warn_skipped(self, event: Event, key: str, noun: str) -> None:
        """Reports that the id in `event[key]` names nothing in the thread."""
        note = f"skipped, since there is no {noun} {quote(str(event.get(key)))}"
        self.warn(event, "unknown-target", (key,), note)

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
