"""What the writers of one run share: the ids in use, the open streams and the client's copies."""

import re
from typing import Any, NoReturn
from uuid import uuid4

from agui_codec._base.display import pointer, quote
from agui_codec._base.objects import JsonObject, Path
from agui_codec.codec.encode import encode_sse
from agui_codec.conversation.content import as_received
from agui_codec.errors import EncodeError, ProtocolError
from agui_codec.pipeline.enforcement import enforce
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.protocol import EVENT
from agui_codec.server.diff import plain_patch

_SURROGATE = re.compile("[\ud800-\udfff]")
_REPLACEMENT = "\ufffd"


def new_id() -> str:
    return str(uuid4())


def checked(event_type: str, **fields: object) -> JsonObject:
    """The event as plain JSON of its own, unless a consumer would refuse it or warn about it."""

    def refuse(kind: str, path: Path, note: str) -> NoReturn:
        raise Violation(note.rpartition(", since ")[2], *path)

    try:
        event = as_received({"type": event_type, **fields})
        enforce(event, EVENT, refuse)
    except Violation as error:
        path = pointer(error.path)
        message = f"{event_type} at {path}: {error.problem}"
        raise ProtocolError(message, event_type=event_type, path=path) from None
    return event


def require_text(value: object, name: str) -> None:
    if not isinstance(value, str):
        raise ProtocolError(f"expected {name} to be a string, got {type(value).__name__}")


def smaller_update(
    old: Any, snapshot: JsonObject, value_key: str, delta: JsonObject, patch_key: str
) -> list[JsonObject]:
    """What takes the client from `old` to the snapshot's value. `...` stands for an unknown one."""
    patch = plain_patch(old, snapshot[value_key])
    if not patch:
        return []
    delta = {**delta, patch_key: patch}
    try:
        is_smaller = len(encode_sse(delta)) < len(encode_sse(snapshot))
    except EncodeError:
        is_smaller = False  # An operation nests its value deeper than a snapshot does.
    return [as_received(delta if is_smaller else snapshot)]


class Stream:
    """An open message or tool call. Its deltas hold whole characters only."""

    def __init__(self, delta_type: str, ends: list[JsonObject], address: JsonObject) -> None:
        self.address = address
        self._blank = {"type": delta_type, **address}
        self._ends = ends
        self._first_half = ""

    def extend(self, delta: str) -> list[JsonObject]:
        if self._first_half or (not delta.isascii() and _SURROGATE.search(delta)):
            delta = self._whole_characters(self._first_half + delta)
        return [{**self._blank, "delta": delta}] if delta else []

    def flush(self) -> list[JsonObject]:
        was_cut, self._first_half = bool(self._first_half), ""
        return self.extend(_REPLACEMENT) if was_cut else []

    def close(self) -> list[JsonObject]:
        return self.flush() + self._ends

    def _whole_characters(self, text: str) -> str:
        """A model's API may cut an emoji between its two UTF-16 halves."""
        self._first_half = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        units = text.removesuffix(self._first_half).encode("utf-16-le", "surrogatepass")
        return units.decode("utf-16-le", "replace")


class Ledger:
    def __init__(self, run_input: JsonObject) -> None:
        # The type of the event that ended the run.
        self.ended_by = ""
        # By a message's id: its role and its writer, which is None for one of an earlier run.
        self.messages: dict[str, tuple[str, object]] = {}
        self.call_names: dict[str, str] = {}
        self.answered: set[str] = set()
        self.is_resumed = bool(run_input.get("resume"))
        for message in run_input["messages"]:
            self.messages[message["id"]] = message["role"], None
            for call in message.get("toolCalls", ()):
                self.call_names[call["id"]] = call["function"]["name"]
                self.answered.discard(call["id"])
            if message["role"] == "tool":
                self.answered.add(message["toolCallId"])
        # The writer of each of this run's calls, in order.
        self.callers: dict[str, Any] = {}
        self.subagents: dict[str, Any] = {}
        # What the client holds. An input without state does not tell {} from null.
        self.state: Any = run_input.get("state", ...)
        self.activities: dict[str, JsonObject] = {}

    def check_message_id(self, message_id: str, role: str, writer: object) -> None:
        """A client would add to the message that has this id, so that must be what is meant."""
        require_text(message_id, "the message's id")
        if self.messages.get(message_id, (role, writer)) != (role, writer):
            raise ProtocolError(f"the id {quote(message_id)} belongs to another message")

    def check_result(self, call_id: str) -> None:
        if call_id in self.answered:
            raise ProtocolError(f"the tool call {quote(call_id)} already has a result")
        # An agent that keeps its own threads may be resumed without the history.
        if call_id not in self.call_names and not self.is_resumed:
            raise ProtocolError(f"there is no tool call {quote(call_id)} to give a result to")
