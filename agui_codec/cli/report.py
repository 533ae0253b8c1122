"""What `check` found in a stream."""

from collections.abc import Iterator
from typing import Any, Protocol

from agui_codec._base.display import label
from agui_codec._base.warning import OnWarning
from agui_codec.cli.findings import Findings
from agui_codec.cli.forms import UnknownFormError
from agui_codec.cli.groups import WarningGroups
from agui_codec.cli.source import OnSent, Place
from agui_codec.errors import CodecError, ProtocolError, TruncatedRunError
from agui_codec.events import Event, RunAgentInput
from agui_codec.pipeline.endings import ending_of
from agui_codec.schema.protocol import EVENT

_MAX_LISTED_TYPES = 100


class Stream(Protocol):
    def place(self) -> Place: ...

    def checked(self, on_warning: OnWarning, on_sent: OnSent) -> Iterator[Event]: ...


class Report:
    """`wire` is a file's form, and None for an answer that is no stream."""

    def __init__(self) -> None:
        self.verdict = "clean"
        self.wire: str | None = None
        # Of a live agent's answer.
        self.status: int | None = None
        self.warnings = WarningGroups()
        self._types: dict[str, dict[str, int]] = {}
        self._last_sent_type = ""
        self._runs: list[dict[str, str | None]] = []
        self._error: dict[str, object] | None = None
        self._error_line = ""

    def judge(self, stream: Stream, request: RunAgentInput | None) -> None:
        findings = Findings(request, stream.place, self.warnings.add)
        events = stream.checked(lambda each: self.warnings.add(each, stream.place()), self._count)
        try:
            for event in events:
                self._follow(event)
                findings.follow(event, is_from_chunk=self._last_sent_type.endswith("_CHUNK"))
        except UnknownFormError:
            raise
        except CodecError as error:
            self.fail(error, stream.place())
        findings.finish()

    def _count(self, event_type: str, size: int) -> None:
        self._last_sent_type = event_type
        is_listed = event_type in EVENT.members or len(self._types) < _MAX_LISTED_TYPES
        name = label(event_type) if is_listed or label(event_type) in self._types else "(other)"
        totals = self._types.setdefault(name, {"events": 0, "bytes": 0})
        totals["events"] += 1
        totals["bytes"] += size

    def _follow(self, event: Any) -> None:
        ending = ending_of(event)
        # A run that fails before it starts has no id.
        if event["type"] == "RUN_STARTED" or (ending and not self._runs):
            self._runs.append({"runId": event.get("runId"), "ended": None})
        if ending:
            self._runs[-1]["ended"] = ending

    def fail(self, error: CodecError, place: Place) -> None:
        self.verdict = "truncated" if isinstance(error, TruncatedRunError) else "rejected"
        self._error = {"kind": type(error).__name__, "message": str(error)}
        if isinstance(error, ProtocolError):
            self._error |= {"offset": place.offset, "index": error.index, "path": error.path}
            self._error_line = f"error at {place.shown}: {error}"
        else:
            self._error["offset"] = getattr(error, "offset", None)
            # The other errors have their place in their message.
            self._error_line = f"error: {error}"
        if self._runs and not self._runs[-1]["ended"]:
            self._runs[-1]["ended"] = self.verdict

    def as_json(self) -> dict[str, object]:
        return {
            "verdict": self.verdict,
            "wire": self.wire,
            **({} if self.status is None else {"status": self.status}),
            "runs": self._runs,
            "types": self._types,
            "warningCount": self.warnings.count,
            "warnings": self.warnings.as_json(),
            "error": self._error,
        }

    def as_lines(self) -> Iterator[str]:
        yield from self.warnings.as_lines()
        if self._error:
            yield self._error_line
        summary = f"verdict: {self.verdict}, warnings: {self.warnings.count}"
        status = "" if self.status is None else f", HTTP status: {self.status}"
        yield f"{summary}, wire: {self.wire or 'none'}{status}"
        for run in self._runs:
            yield f"run {label(run['runId'] or '(no id)')}: {run['ended']}"
        if self._types:
            yield f"{'events':>9} {'bytes':>12}  type"
        for name, totals in sorted(self._types.items(), key=lambda each: -each[1]["bytes"]):
            yield f"{totals['events']:>9,} {totals['bytes']:>12,}  {name}"
