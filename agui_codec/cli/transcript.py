"""A live run, for a person to read."""

from typing import Any

from agui_codec._base.display import label, quote
from agui_codec.cli.output import write_text
from agui_codec.pipeline.endings import ending_of
from agui_codec.schema.items import BY_DELTA_TYPE


class Transcript:
    def __init__(self) -> None:
        # The heading of each open item, and the item whose line is being written.
        self._headings: dict[tuple[str, str], str] = {}
        self._current: tuple[str, str] | None = None

    def show(self, event: Any) -> None:
        for item in BY_DELTA_TYPE.values():
            if event["type"] in (item.start, item.delta, item.end):
                self._show_stream(event, (item.noun, event[item.id_key]))
                return
        for note in _notes(event):
            self.end_line()
            write_text(f"[{note}]\n")

    def end_line(self) -> None:
        if self._current is not None:
            write_text("\n")
            self._current = None

    def _show_stream(self, event: Any, key: tuple[str, str]) -> None:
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


def _heading(start: Any) -> str:
    name = start.get("role", "assistant")
    if "toolCallName" in start:
        name = f"call {label(start['toolCallName'])}"
    return f"{name} ({label(start['subagentRunId'])})" if "subagentRunId" in start else name


def _notes(event: Any) -> list[str]:
    event_type = event["type"]
    if ending := ending_of(event):
        interrupts = event.get("outcome", {}).get("interrupts", ())
        asked = [
            f"{label(each['id'])}: {quote(each.get('message', each['reason']))}"
            for each in interrupts
        ]
        return [*(f"interrupt {each}" for each in asked), ending]
    if event_type == "TOOL_CALL_RESULT":
        content = event["content"]
        return [f"result {quote(content) if isinstance(content, str) else 'in parts'}"]
    if event_type in ("STEP_STARTED", "SUBAGENT_STARTED", "CUSTOM"):
        name = event.get("stepName", event.get("name"))
        return [f"{event_type.removesuffix('_STARTED').lower()} {label(name)}"]
    if event_type == "SUBAGENT_ERROR":
        return [f"subagent failed: {quote(event['message'])}"]
    return []
