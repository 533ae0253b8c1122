"""What `check` found in a stream."""

from collections.abc import Iterator
from typing import Any

from agui_codec._base.display import label
from agui_codec._base.warning import StreamWarning
from agui_codec.errors import CodecError, ProtocolError, TruncatedRunError
from agui_codec.pipeline.endings import ending_of
from agui_codec.schema.protocol import EVENT

_MAX_LISTED_WARNINGS = 1000
_MAX_LISTED_TYPES = 100


class Report:
    def __init__(self, wire: str) -> None:
        self.verdict = "clean"
        self.types: dict[str, dict[str, int]] = {}
        self.warning_count = 0
        self._wire = wire
        self._runs: list[dict[str, str | None]] = []
        self._warnings: list[dict[str, object]] = []
        self._error: dict[str, object] | None = None

    def count(self, event_type: str, size: int) -> None:
        is_listed = event_type in EVENT.members or len(self.types) < _MAX_LISTED_TYPES
        name = label(event_type) if is_listed or label(event_type) in self.types else "(other)"
        totals = self.types.setdefault(name, {"events": 0, "bytes": 0})
        totals["events"] += 1
        totals["bytes"] += size

    def follow(self, event: Any) -> None:
        ending = ending_of(event)
        # A run that fails before it starts has no id.
        if event["type"] == "RUN_STARTED" or (ending and not self._runs):
            self._runs.append({"runId": event.get("runId"), "ended": None})
        if ending:
            self._runs[-1]["ended"] = ending

    def add_warning(self, warning: StreamWarning, offset: int) -> None:
        self.warning_count += 1
        if self.warning_count <= _MAX_LISTED_WARNINGS:
            self._warnings.append({**warning._asdict(), "offset": offset})

    def fail(self, error: CodecError, frame_offset: int) -> None:
        self.verdict = "truncated" if isinstance(error, TruncatedRunError) else "rejected"
        self._error = {"kind": type(error).__name__, "message": str(error)}
        if isinstance(error, ProtocolError):
            self._error |= {"offset": frame_offset, "index": error.index, "path": error.path}
        else:
            self._error["offset"] = getattr(error, "offset", None)
        if self._runs and not self._runs[-1]["ended"]:
            self._runs[-1]["ended"] = self.verdict

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict,
            "wire": self._wire,
            "runs": self._runs,
            "types": self.types,
            "warningCount": self.warning_count,
            "warnings": self._warnings,
            "error": self._error,
        }

    def as_lines(self) -> Iterator[str]:
        if self._error:
            # The other errors have their offset in their message.
            where = f" at byte {self._error['offset']}" if "index" in self._error else ""
            yield f"error{where}: {self._error['message']}"
        yield f"verdict: {self.verdict}, warnings: {self.warning_count}, wire: {self._wire}"
        for run in self._runs:
            yield f"run {label(run['runId'] or '(no id)')}: {run['ended']}"
        yield f"{'events':>9} {'bytes':>12}  type"
        for name, totals in sorted(self.types.items(), key=lambda each: -each[1]["bytes"]):
            yield f"{totals['events']:>9,} {totals['bytes']:>12,}  {name}"
