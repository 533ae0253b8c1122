"""What leaves the pipeline: checked events, and the warnings and errors that name an event.

One event that goes in may give several, as a chunk does, so the results wait in a queue. Only the
kinds that the `types` option names are queued. On their way in, deltas are made to hold whole
characters. Warnings and errors pass through the stream's redactors, if it has any.
"""

import re
from typing import Any

from agui_codec._base import reporting
from agui_codec._base.hints import Path
from agui_codec._base.objects import only
from agui_codec._base.reporting import MAX_WARNINGS_PER_EVENT, OnWarning, StreamWarning
from agui_codec.errors import ProtocolError
from agui_codec.pipeline.enforcement import Violation, Warn
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import BY_DELTA_TYPE, KINDS, STREAMED, EventView, Item

_new_tuple = tuple.__new__
_SURROGATE = re.compile("[\ud800-\udfff]")
_BY_END_TYPE = {item.end: item for item in STREAMED}


class PipelineOutput:
    """Queues the checked events until they are taken, and words the warnings and errors."""

    def __init__(self, view: EventView, on_warning: OnWarning) -> None:
        self.on_warning = on_warning
        # This is the place in the stream of the event that `view` shows.
        self.index = -1
        # Events of other kinds are checked, but not queued.
        self.wanted_kinds = kinds.ALL_KINDS
        self._view = view
        self._warned_index = -1
        self._warning_count = 0
        # The queue is `first`, and then the last `later_count` of `_later`. Most events give only
        # one result, which then needs no list.
        self.first: Any = None
        self._later: list[object] | None = None
        self.later_count = 0
        # A joiner exists only while half a character is held back.
        self._joiner: _SurrogateJoiner | None = None
        self._redactors: list[Any] | None = None

    def deliver(self, view: EventView) -> None:
        """Queues a checked event, if its kind is wanted."""
        if self._joiner is not None or view.may_have_surrogate:
            self._join_halves(view)
        elif self.wanted_kinds >> view.kind & 1:
            self._add(view.event)

    def advance(self) -> None:
        """Moves the next event up, once `first` has been taken."""
        if self._later is not None:
            self.first = self._later[-self.later_count]
            self.later_count -= 1
            if not self.later_count:
                self._later = None

    def take_all(self) -> list[Any]:
        """Empties the queue and returns its events. It is not for use after `advance`."""
        events = [] if self.first is None else [self.first]
        if self._later is not None:
            events += self._later
        self.first, self._later, self.later_count = None, None, 0
        return events

    def holds_half_a_character(self) -> bool:
        return self._joiner is not None

    def _add(self, event: object) -> None:
        if self.first is None:
            self.first = event
        else:
            self._later = self._later or []
            self._later.append(event)
            self.later_count += 1

    def _join_halves(self, view: EventView) -> None:
        joiner = self._joiner or _SurrogateJoiner()
        for each in joiner.printable(view.event, self.warn):
            if self.wanted_kinds >> KINDS[each["type"]] & 1:
                self._add(each)
        self._joiner = joiner if joiner.held else None

    def warn(self, kind: str, path: Path, note: str) -> None:
        """Reports a warning about the current event, up to the limit for one event."""
        if reporting.is_full_log(self.on_warning):
            return
        if self._warned_index != self.index:
            self._warned_index, self._warning_count = self.index, 0
        self._warning_count += 1
        if self._warning_count > MAX_WARNINGS_PER_EVENT:
            path, note = (), "further warnings about this event are left out"
        if self._warning_count <= MAX_WARNINGS_PER_EVENT + 1:
            where = reporting.pointer(path)
            log: Any = self.on_warning
            if reporting.is_log(log) and log.has_shown_field(kind, where):
                return
            message = self._describe(where, note)
            # The class's own constructor is Python code, and costs as much as the wording.
            warning = _new_tuple(StreamWarning, (kind, where, message))
            self.on_warning(warning if self._redactors is None else self._redacted(warning))

    def report(self, warning: StreamWarning) -> None:
        """Reports a warning that is about no event, with its secrets redacted."""
        self.on_warning(self._redacted(warning))

    def _redacted(self, warning: Any) -> Any:
        kind, where, message = warning
        for each in self._redactors or ():
            where, message = each._hide_in_message(where), each._hide_in_message(message)
        return _new_tuple(StreamWarning, (kind, where, message))

    def error(self, violation: Violation) -> ProtocolError:
        """Returns the public error for a stage's `Violation` in the current event."""
        where = reporting.pointer(violation.path)
        message = self._describe(where, violation.problem)
        return ProtocolError(message, index=self.index, event_type=self._view.type, path=where)

    def adopt_redactors(self, middleware: tuple[Any, ...]) -> tuple[Any, ...]:
        """Returns the middleware with each `SecretRedactor` replaced by a copy for this stream.

        The copies also clean the stream's warnings and errors. `redaction.py` imports the pipeline,
        so its class cannot be imported here, and is recognized by the name of a method.
        """
        chain = list(middleware)
        for index, each in enumerate(middleware):
            if hasattr(type(each), "_for_one_stream"):
                chain[index] = each._for_one_stream()
                self._redactors = [*(self._redactors or ()), chain[index]]
        return tuple(chain)

    def without_secrets(self, error: Exception) -> Exception:
        """Returns the error with its secrets redacted.

        A `CodecError` is changed in place. Any other that holds a secret is replaced.
        """
        for each in self._redactors or ():
            error = each._hide_in_error(error)
        return error

    def _describe(self, where: str, note: str) -> str:
        event_type = f" ({reporting.label(self._view.type)})" if self._view.type else ""
        return f"event {self.index}{event_type}{f' at {where}' if where else ''}: {note}"


class _SurrogateJoiner:
    """Joins the halves of a character that was cut between two deltas.

    A JavaScript producer may cut an emoji between its two UTF-16 surrogates. Python can neither
    join the halves by adding strings nor print them. So a first half is held back until the item's
    next delta, and a half with no partner becomes U+FFFD.
    """

    def __init__(self) -> None:
        # For each item whose last delta ended in a first half, this has a delta of that half alone.
        self.held: dict[tuple[Item, str], dict[str, str]] = {}

    def printable(self, event: dict[str, str], warn: Warn) -> list[dict[str, str]]:
        """Returns the event, after any halves whose partners can no longer come."""
        if item := BY_DELTA_TYPE.get(event["type"]):
            needs_joining = self.held or _SURROGATE.search(event["delta"])
            return [self._joined(event, item, warn) if needs_joining else event]
        halves = [self.held.pop(key) for key in self._ended_by(event)]
        return [*[_with_printable(half, half["delta"], warn) for half in halves], event]

    def _joined(self, event: dict[str, str], item: Item, warn: Warn) -> dict[str, str]:
        key = item, event[item.id_key]
        text = self.held.pop(key, {"delta": ""})["delta"] + event["delta"]
        if "\ud800" <= text[-1:] <= "\udbff":
            identity = only(event, "type", item.id_key, "subagentRunId")
            self.held[key], text = {**identity, "delta": text[-1]}, text[:-1]
        return _with_printable(event, text, warn)

    def _ended_by(self, event: dict[str, str]) -> list[tuple[Item, str]]:
        if item := _BY_END_TYPE.get(event["type"]):
            key = item, event[item.id_key]
            return [key] if key in self.held else []
        return list(self.held) if event["type"] == "RUN_ERROR" else []


def _with_printable(event: dict[str, str], text: str, warn: Warn) -> dict[str, str]:
    """Returns a copy of a delta with this text, its surrogates paired or replaced."""
    paired = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")
    printable, replaced = _SURROGATE.subn("\ufffd", paired)
    if replaced:
        warn("lone-surrogate", ("delta",), "half a character was replaced with U+FFFD")
    return {**event, "delta": printable}
