"""Builds single events for a writer: checked ones, and the deltas of an open message or call.

The `TypedDict`s here name the keywords that each of the writer's methods takes as `**fields`, so
that a type checker can report a wrong one.
"""

import re
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias, TypedDict

from agui_codec._base.hints import JsonObject, ObjectLike, Path
from agui_codec._base.reporting import pointer
from agui_codec.conversation.content import as_received
from agui_codec.errors import ProtocolError
from agui_codec.pipeline.enforcement import Violation, enforce
from agui_codec.schema.clean import is_clean
from agui_codec.schema.kinds import snake_case
from agui_codec.schema.protocol import EVENT
from agui_codec.wire.values import well_formed

if TYPE_CHECKING:
    from typing_extensions import Unpack as Unpack
else:
    # Python 3.10 lacks it. Only type checkers read it, so any generic can stand in.
    Unpack = getattr(typing, "Unpack", dict)

# An event's optional fields as a caller gives them, with their names in snake_case.
Keywords: TypeAlias = Mapping[str, object]

_SURROGATE = re.compile("[\ud800-\udfff]")
# For each event type, the optional field that each keyword sets. A caller cannot set the ids that
# say which subagent an event belongs to.
_OPTIONAL_FIELDS = {
    event_type: {
        snake_case(name): name
        for name in record.fields
        if name not in (*record.required, "subagentRunId", "parentSubagentRunId")
    }
    for event_type, record in EVENT.members.items()
}


class Fields(TypedDict, total=False):
    """The optional fields that every event has. None stands for an absent one."""

    timestamp: int | None
    raw_event: object
    metadata: ObjectLike | None


class SubagentFields(Fields, total=False):
    """The optional fields of SUBAGENT_STARTED that `subagent` has no parameter for."""

    parent_message_id: str | None


class StartFields(SubagentFields, total=False):
    """The optional fields of RUN_STARTED, and then those of SUBAGENT_STARTED."""

    input: ObjectLike | None
    parent_run_id: str | None
    protocol_version: str | None
    description: str | None
    parent_tool_call_id: str | None


class ResultFields(Fields, total=False):
    """The optional fields of TOOL_CALL_RESULT."""

    role: Literal["tool"] | None


class ActivityFields(Fields, total=False):
    """The optional fields of ACTIVITY_SNAPSHOT."""

    replace: bool | None


class SubagentEndFields(Fields, total=False):
    """The optional fields of SUBAGENT_FINISHED."""

    outcome: ObjectLike | None


def checked_event(event_type: str, given: Keywords, /, **members: object) -> dict[str, Any]:
    """Builds an event as a copy in plain JSON, and checks it as a client would.

    Args:
        event_type: The event's type.
        given: The optional fields that the writer's caller passed, with names in snake_case.
        **members: The fields that the writer sets, with names in camelCase.

    Raises:
        TypeError: `given` has a field that the event lacks, or that the writer sets.
        ProtocolError: A client would refuse the event, or warn about it.
        EncodeError: A value has no JSON form.
    """
    for keyword, value in given.items():
        name = _OPTIONAL_FIELDS[event_type].get(keyword)
        if name is None or name in members:
            raise TypeError(f"unexpected keyword argument {keyword!r} for {event_type}")
        members[name] = value
    event = as_received({"type": event_type, **members})
    try:
        if not is_clean(event, EVENT):
            enforce(event, EVENT, _refuse)
    except Violation as error:
        path = pointer(error.path)
        message = f"{event_type} at {path}: {error.problem}"
        raise ProtocolError(message, event_type=event_type, path=path) from None
    return event


def _refuse(kind: str, path: Path, note: str) -> NoReturn:
    """Turns what would be a client's warning into an error, and keeps only its reason."""
    raise Violation(note.rpartition(", since ")[2], *path)


def require_text(value: object, name: str) -> None:
    """Raises `ProtocolError` unless the value is a string."""
    if not isinstance(value, str):
        raise ProtocolError(f"expected {name} to be a string, got {type(value).__name__}")


class DeltaWriter:
    """Writes the deltas and the end of one open message or tool call.

    Most deltas have no optional fields, and go through `extend`. That neither checks an event nor
    folds it: the deltas are kept, and `catch_up` folds them as one when the thread is next needed.

    A model's API may cut an emoji between its two UTF-16 surrogates. The first is held back until
    the second comes, so that each delta holds whole characters.

    Args:
        start: The event that opens the message or call.
        fold: Adds an event to the client's thread.
    """

    def __init__(self, start: JsonObject, fold: Callable[[JsonObject], object]) -> None:
        prefix = str(start["type"]).removesuffix("_START")
        is_call = prefix == "TOOL_CALL"
        id_key = "toolCallId" if is_call else "messageId"
        self.id = str(start[id_key])
        self.name = start.get("toolCallName" if is_call else "name")
        self._ids = {key: start[key] for key in (id_key, "subagentRunId") if key in start}
        self._delta_type = f"{prefix}_ARGS" if is_call else f"{prefix}_CONTENT"
        self._end_type = f"{prefix}_END"
        self._template: JsonObject = {"type": self._delta_type, **self._ids}
        self._fold = fold
        self._unfolded: list[str] = []
        self._held_surrogate = ""

    def extend(self, delta: str) -> list[Any]:
        """Returns the event for a delta, if it has text. The caller must not fold that event."""
        if self._held_surrogate or not delta.isascii():
            delta = self._whole_characters(delta)
        if not delta:
            return []
        self._unfolded.append(delta)
        return [{**self._template, "delta": delta}]

    def catch_up(self) -> None:
        """Folds the deltas that `extend` has written, as one."""
        if self._unfolded:
            self._fold({**self._template, "delta": "".join(self._unfolded)})
            self._unfolded.clear()

    def write(self, delta: str, given: Keywords) -> list[JsonObject]:
        """Returns the event for a delta with optional fields, which the caller must fold.

        An empty delta has an event only if there are fields to send.
        """
        event = self._event(self._delta_type, given, delta="")
        self.catch_up()
        event["delta"] = self._whole_characters(delta)
        return [event] if event["delta"] or event.keys() - self._template - {"delta"} else []

    def flush(self) -> list[JsonObject]:
        """Returns a delta of U+FFFD if a surrogate is held, since its partner cannot come now."""
        self.catch_up()
        held, self._held_surrogate = self._held_surrogate, ""
        return [{**self._template, "delta": "\ufffd"}] if held else []

    def close(self, given: Keywords) -> list[JsonObject]:
        """Returns the events that end the item, which the caller folds."""
        end = self._event(self._end_type, given)
        return [*self.flush(), end]

    def _event(self, event_type: str, given: Keywords, **members: str) -> JsonObject:
        if given:
            return checked_event(event_type, given, **self._ids, **members)
        return {"type": event_type, **self._ids, **members}

    def _whole_characters(self, delta: str) -> str:
        if not (self._held_surrogate or _SURROGATE.search(delta)):
            return delta
        text = self._held_surrogate + delta
        self._held_surrogate = text[-1] if "\ud800" <= text[-1] <= "\udbff" else ""
        return well_formed(text.removesuffix(self._held_surrogate))
