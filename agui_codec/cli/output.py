"""What the commands print. A peer's control characters are escaped before a terminal sees them."""

import json
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from agui_codec._base.reporting import BoundedWarnings, label, quote
from agui_codec.events import Event
from agui_codec.pipeline.ordering import ending_of
from agui_codec.schema.event_kinds import STREAMED
from agui_codec.wire.general_encoders import escape_character

# JSON allows these unescaped, but a terminal acts on them or UTF-8 cannot hold them: DEL, the C1
# controls, line separators, bidirectional overrides and lone surrogates.
_UNSAFE = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f]")
_STRING_OR_INFINITY = re.compile(r'("[^"\\]*(?:\\.[^"\\]*)*")|Infinity')
_ITEM_OF_TYPE = {name: item for item in STREAMED for name in (item.start, item.delta, item.end)}

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def write_json_line(value: object) -> None:
    """Prints a value as one line of JSON."""
    line = _to_json(value)
    if "Infinity" in line:
        # A number too large for a float was read as infinite, and must stay JSON.
        line = _STRING_OR_INFINITY.sub(lambda found: found[1] or "1e999", line)
    write_json_text(f"{line}\n")


def write_json_text(text: str) -> None:
    """Prints JSON text as UTF-8, and escapes the unsafe characters that JSON allows."""
    sys.stdout.buffer.write(_UNSAFE.sub(escape_character, text).encode())


def write_line(line: str) -> None:
    write_text(f"{line}\n")


def write_text(text: str) -> None:
    """Prints any text. Line feeds and tabs are the only control characters left unescaped."""
    write_json_text(_CONTROLS.sub(escape_character, text))


def print_error(message: str) -> None:
    print(f"agui-codec: {message}", file=sys.stderr)


def warnings_on_stderr() -> BoundedWarnings:
    """Returns a handler that prints a stream's first warnings."""
    return BoundedWarnings(lambda message: print_error(f"warning: {message}"))


class Transcript:
    """Prints a live run for a person to read, with one line for each message or tool call."""

    def __init__(self) -> None:
        # The heading of each open item, and the item whose line is being written.
        self._headings: dict[tuple[str, str], str] = {}
        self._current: tuple[str, str] | None = None

    def show(self, event: Event) -> None:
        """Prints what a checked event adds to the run, if it adds anything to show."""
        if item := _ITEM_OF_TYPE.get(event["type"]):
            self._show_streamed(event, (item.noun, str(event.get(item.id_key))))
        for note in _notes(event):
            self.end_line()
            write_text(f"[{note}]\n")

    def end_line(self) -> None:
        """Ends the line of the message or call that is being printed, if there is one."""
        if self._current is not None:
            write_text("\n")
            self._current = None

    def _show_streamed(self, event: Mapping[str, Any], key: tuple[str, str]) -> None:
        if event["type"].endswith("_START"):
            self._headings[key] = _heading(event)
        elif event["type"].endswith("_END"):
            del self._headings[key]
        # A call is worth showing even if it has no arguments.
        if event.get("delta") or event["type"] == "TOOL_CALL_START":
            if self._current != key:
                self.end_line()
                write_text(f"{self._headings[key]}: ")
                self._current = key
            write_text(event.get("delta", ""))


def _heading(start: Mapping[str, Any]) -> str:
    """Returns the label for a message or a call: its role or its tool, and its subagent."""
    name = start.get("role", "assistant")
    if "toolCallName" in start:
        name = f"call {label(start['toolCallName'])}"
    return f"{name} ({label(start['subagentRunId'])})" if "subagentRunId" in start else name


def _notes(event: Event) -> Iterator[str]:
    """Yields the remarks that the transcript shows in brackets for an event."""
    if event["type"] == "RUN_FINISHED" and "outcome" in event:
        outcome = event["outcome"]
        for each in outcome["interrupts"] if outcome["type"] == "interrupt" else ():
            yield f"interrupt {label(each['id'])}: {quote(each.get('message', each['reason']))}"
    if ending := ending_of(event):
        yield ending
    elif event["type"] == "TOOL_CALL_RESULT":
        content = event["content"]
        yield f"result {quote(content) if isinstance(content, str) else 'in parts'}"
    elif event["type"] == "STEP_STARTED":
        yield f"step {label(event['stepName'])}"
    elif event["type"] == "SUBAGENT_STARTED":
        yield f"subagent {label(event['name'])}"
    elif event["type"] == "CUSTOM":
        yield f"custom {label(event['name'])}"
    elif event["type"] == "SUBAGENT_ERROR":
        yield f"subagent failed: {quote(event['message'])}"
