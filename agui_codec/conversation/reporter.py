"""Warnings about the event that is being folded."""

from agui_codec._base.display import pointer, quote
from agui_codec._base.objects import JsonObject, Path
from agui_codec._base.warning import OnWarning, StreamWarning


class Reporter:
    __slots__ = ("on_warning",)

    def __init__(self, on_warning: OnWarning) -> None:
        self.on_warning = on_warning

    def warn(self, event: JsonObject, kind: str, path: Path, note: str) -> None:
        where = pointer(path)
        self.on_warning(StreamWarning(kind, where, f"{event['type']} at {where}: {note}"))

    def skip(self, event: JsonObject, key: str, noun: str) -> None:
        note = f"skipped, since there is no {noun} {quote(event[key])}"
        self.warn(event, "unknown-target", (key,), note)
