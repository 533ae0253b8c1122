"""Which event is being processed, for warnings and errors to name."""

from agui_codec._base.display import label, pointer
from agui_codec._base.objects import Path
from agui_codec._base.warning import MAX_WARNINGS_PER_EVENT, OnWarning, StreamWarning
from agui_codec.errors import ProtocolError
from agui_codec.pipeline.violation import Violation
from agui_codec.schema.view import EventView


class Position:
    def __init__(self, view: EventView, on_warning: OnWarning) -> None:
        self.on_warning = on_warning
        self.index = -1
        self._view = view
        self._warned_index = -1
        self._warning_count = 0

    def warn(self, kind: str, path: Path, note: str) -> None:
        if self._warned_index != self.index:
            self._warned_index, self._warning_count = self.index, 0
        self._warning_count += 1
        if self._warning_count > MAX_WARNINGS_PER_EVENT:
            path, note = (), "further warnings about this event are left out"
        if self._warning_count <= MAX_WARNINGS_PER_EVENT + 1:
            self.on_warning(StreamWarning(kind, pointer(path), self._describe(path, note)))

    def error(self, violation: Violation) -> ProtocolError:
        message = self._describe(violation.path, violation.problem)
        path = pointer(violation.path)
        return ProtocolError(message, index=self.index, event_type=self._view.type, path=path)

    def _describe(self, path: Path, note: str) -> str:
        event_type = f" ({label(self._view.type)})" if self._view.type else ""
        return f"event {self.index}{event_type}{f' at {pointer(path)}' if path else ''}: {note}"
