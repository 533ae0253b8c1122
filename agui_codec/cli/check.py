"""The `check` command, which judges a recording or a live agent and reports what it found."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

from agui_codec._base.extras import needs_extra
from agui_codec._base.reporting import OnWarning, StreamWarning, label, quote
from agui_codec.cli.commands import headers_of
from agui_codec.cli.output import print_error, warnings_on_stderr, write_json_line, write_line
from agui_codec.cli.recording import (
    WIRES,
    AddWarning,
    OnSent,
    Place,
    Recording,
    UnknownFormError,
    open_recording,
    warn_of_ignored_lines,
)
from agui_codec.client import HttpTransport
from agui_codec.conversation.linter import StreamLinter
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    HttpStatusError,
    ProtocolError,
    RunInputError,
    TruncatedRunError,
)
from agui_codec.events import Event, RunAgentInput
from agui_codec.pipeline.adapters import check_events, decoder_behind
from agui_codec.pipeline.ordering import ending_of
from agui_codec.schema.protocol import EVENT
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE

if TYPE_CHECKING:
    import httpx2

# The exit status of each verdict. The worst verdict comes first.
_STATUS = {"rejected": 1, "truncated": 3, "clean": 0}
_HEADERS = Place(0, "the headers")
_WIRE_NAMES = {media_type: name for name, media_type in WIRES.items()}

_MAX_LISTED_TYPES = 100
_MAX_GROUPS = 1000
_MAX_TYPES_IN_GROUP = 40
# A warning starts by naming its event, in the pipeline's words or in the reducer's.
_EVENT_PREFIX = re.compile(r"event \d+(?: \((.*?)\))?(?= at /|: )|([A-Z_]+)(?= at /|: )")
_POSITION = re.compile(r"(?<=/)\d+(?=[/:'])|(?<= byte )\d+")


def check(options: argparse.Namespace) -> int:
    """Check a stream or a live agent. Exits with 0 if clean, 1 if rejected, 3 if truncated."""
    request = None if options.input is None else _read_request(options.input)
    is_live = options.source.lower().startswith(("http://", "https://"))
    reports = _check_agent(options, request) if is_live else [_check_file(options, request)]
    verdict = min((report.verdict for report in reports), key=list(_STATUS).index)
    warning_count = sum(report.warnings.count for report in reports)
    if not options.json:
        write_line("\n\n".join("\n".join(report.as_lines()) for report in reports))
    elif is_live:
        answers = [report.as_json() for report in reports]
        write_json_line({"verdict": verdict, "warningCount": warning_count, "answers": answers})
    else:
        write_json_line(reports[0].as_json())
    if options.strict and warning_count and verdict == "clean":
        print_error("--strict allows no warning")
        return _STATUS["rejected"]
    return _STATUS[verdict]


def _check_file(options: argparse.Namespace, request: RunAgentInput | None) -> Report:
    report = Report()
    recording = open_recording(options.source, options.max_frame_size, report.warnings.add)
    report.wire = recording.form
    report.judge(recording, request)
    return report


def _read_request(path: str) -> RunAgentInput:
    # The import is late, since the server's package imports asyncio.
    from agui_codec.server.input import parse_run_input

    try:
        return parse_run_input(Path(path).read_bytes(), on_warning=warnings_on_stderr())
    except RunInputError as error:
        raise ConfigError(f"{label(path)} is not a run's input: {error}") from None


def _check_agent(options: argparse.Namespace, request: RunAgentInput | None) -> list[Report]:
    """Offers both wires first. Only an agent that then uses protobuf is asked again, for SSE."""
    reports = [_LiveRun(options, offers_protobuf=True).judge(request or _greeting(options.message))]
    if reports[0].wire == "protobuf":
        # A new thread keeps the agent from taking this run for a second turn.
        again = request.copy() if request else _greeting(options.message)
        again["threadId"], again["runId"] = str(uuid4()), str(uuid4())
        reports.append(_LiveRun(options, offers_protobuf=False).judge(again))
    return reports


def _greeting(text: str) -> RunAgentInput:
    return {
        "threadId": str(uuid4()),
        "runId": str(uuid4()),
        "messages": [{"id": str(uuid4()), "role": "user", "content": text}],
        "state": {},
        "tools": [],
        "context": [],
        "forwardedProps": {},
    }


class _LiveRun:
    """Sends one run to an agent, and gives the response to a `Report` as a recording would."""

    def __init__(self, options: argparse.Namespace, offers_protobuf: bool) -> None:
        self._options = options
        self._offers_protobuf = offers_protobuf
        self._report = Report()
        self._content_type = ""
        self._sent: Iterable[object] = ()
        self._decoder: EventDecoder | None = None

    def judge(self, request: RunAgentInput) -> Report:
        """Raises `TransportError` if there is no response to judge."""
        with needs_extra("http", "check URL"):
            import httpx2
        with httpx2.Client(event_hooks={"response": [self._note_headers]}) as client:
            try:
                with self._transport(client).run(request) as sent:
                    self._sent, self._decoder = sent, decoder_behind(sent)
                    self._judge_headers()
                    self._report.judge(self, request)
            except (HttpStatusError, DecodeError, TruncatedRunError) as error:
                self._report.fail(error, _HEADERS)
        return self._report

    def place(self) -> Place:
        return Place.at_byte(self._decoder.frame_offset) if self._decoder else _HEADERS

    def checked(self, on_warning: OnWarning, on_sent: OnSent) -> Iterator[Event]:
        def counted(event: Event) -> Event:
            on_sent(event["type"], self._decoder.frame_size if self._decoder else 0)
            return event

        return check_events(self._sent, middleware=[counted], on_warning=on_warning)

    def _transport(self, client: httpx2.Client) -> HttpTransport:
        return HttpTransport(
            self._options.source,
            headers=headers_of(self._options),
            protobuf=self._offers_protobuf,
            timeout=self._options.timeout,
            client=client,
            max_frame_size=self._options.max_frame_size,
        )

    def _note_headers(self, response: httpx2.Response) -> None:
        self._report.status = response.status_code
        self._content_type = response.headers.get("content-type", "")
        if response.is_success:
            self._report.wire = _WIRE_NAMES.get(self._content_type.split(";")[0].strip().lower())
        if self._report.wire == "sse" and "content-encoding" not in response.headers:
            _watch_for_ignored_lines(response, self._report.warnings.add)

    def _judge_headers(self) -> None:
        if self._report.wire == "protobuf" and not self._offers_protobuf:
            raise DecodeError("the answer is protobuf, though the request accepted only SSE")
        if self._report.wire == "protobuf" and self._content_type != PROTOBUF_MEDIA_TYPE:
            raise DecodeError(
                f"the content type is {quote(self._content_type)}, but clients read protobuf "
                f"only under exactly {PROTOBUF_MEDIA_TYPE}"
            )
        if self._report.status != 200:
            self._warn("http-status", f"the status is {self._report.status}, not 200")
        header = Message()
        header["content-type"] = self._content_type
        if (charset := header.get_content_charset("utf-8")) not in ("utf-8", "utf8"):
            self._warn("http-charset", f"the charset is {quote(charset)}, but SSE is always UTF-8")

    def _warn(self, kind: str, message: str) -> None:
        self._report.warnings.add(StreamWarning(kind, "", message), _HEADERS)


def _watch_for_ignored_lines(response: httpx2.Response, add_warning: AddWarning) -> None:
    import httpx2

    assert isinstance(response.stream, httpx2.SyncByteStream)
    body = response.stream

    class WatchedBody(httpx2.SyncByteStream):
        def __iter__(self) -> Iterator[bytes]:
            return warn_of_ignored_lines(body, add_warning)

        def close(self) -> None:
            body.close()

    response.stream = WatchedBody()


class Report:
    """What `check` found in one stream.

    `wire` is the stream's form, or None for a response that is no stream. `status` is the HTTP
    status of a live agent's response.
    """

    def __init__(self) -> None:
        self.verdict = "clean"
        self.wire: str | None = None
        self.status: int | None = None
        self.warnings = _GroupedWarnings()
        self._types: dict[str, dict[str, int]] = {}
        self._last_sent_type = ""
        self._runs: list[dict[str, str | None]] = []
        self._error: dict[str, object] | None = None
        self._error_line = ""

    def judge(self, stream: Recording | _LiveRun, request: RunAgentInput | None) -> None:
        """Reads the stream to its end, or to its first error."""
        linter = StreamLinter(request, stream.place, self.warnings.add)
        events = stream.checked(lambda each: self.warnings.add(each, stream.place()), self._count)
        try:
            for event in events:
                self._note_run(event)
                linter.feed(event, is_from_chunk=self._last_sent_type.endswith("_CHUNK"))
        except UnknownFormError:
            raise
        except CodecError as error:
            self.fail(error, stream.place())
        linter.finish()

    def _count(self, event_type: str, size: int) -> None:
        self._last_sent_type = event_type
        is_listed = event_type in EVENT.members or len(self._types) < _MAX_LISTED_TYPES
        name = label(event_type) if is_listed or label(event_type) in self._types else "(other)"
        totals = self._types.setdefault(name, {"events": 0, "bytes": 0})
        totals["events"] += 1
        totals["bytes"] += size

    def _note_run(self, event: Event) -> None:
        ending = ending_of(event)
        if event["type"] == "RUN_STARTED":
            self._runs.append({"runId": event["runId"], "ended": None})
        elif ending and not self._runs:
            # A run that fails before it starts has no id.
            self._runs.append({"runId": None, "ended": None})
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


@dataclass
class _WarningGroup:
    first: StreamWarning
    place: Place
    count: int = 0
    types: dict[str, None] = field(default_factory=dict)


class _GroupedWarnings:
    """Counts warnings that differ only in where they occur, and lists each group once."""

    def __init__(self) -> None:
        self.count = 0
        self._groups: dict[tuple[str, str], _WarningGroup] = {}

    def add(self, warning: StreamWarning, place: Place) -> None:
        self.count += 1
        event = _EVENT_PREFIX.match(warning.message)
        key = warning.kind, _POSITION.sub("", warning.message[event.end() if event else 0 :])
        if key not in self._groups and len(self._groups) < _MAX_GROUPS:
            self._groups[key] = _WarningGroup(warning, place)
        if group := self._groups.get(key):
            group.count += 1
            if event and event.lastindex and len(group.types) < _MAX_TYPES_IN_GROUP:
                group.types[event[event.lastindex]] = None

    def as_json(self) -> list[dict[str, object]]:
        return [
            group.first._asdict()
            | {"offset": group.place.offset, "count": group.count, "types": list(group.types)}
            for group in self._in_order()
        ]

    def as_lines(self) -> Iterator[str]:
        for group in self._in_order():
            others = ", ".join(list(group.types)[1:])
            also = f", also in {others}" if others else ""
            times = f" ({group.count:,} times{also})" if group.count > 1 else ""
            yield f"warning at {group.place.shown}: {group.first}{times}"
        if unlisted := self.count - sum(group.count for group in self._groups.values()):
            yield f"{unlisted:,} more warnings are not listed"

    def _in_order(self) -> list[_WarningGroup]:
        return sorted(self._groups.values(), key=lambda group: group.place.offset)
