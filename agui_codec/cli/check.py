"""The `check` command, which judges a recording or a live agent and reports what it found.

A file and an agent's response are judged alike, by `Report.judge`. It counts the events as they
were sent, and passes them through the pipeline, whose first error decides the verdict. The checked
events then go to a `StreamLinter`. That folds them as a client would, and warns of what is valid
but probably a mistake. For a live agent, the response's status and headers are judged first.

Memory grows with the thread, but not with the number of warnings or the length of streamed text.
Warnings are counted in groups, and every list of names that a stream controls has a limit.
"""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from uuid import uuid4

from agui_codec._base.reporting import StreamWarning, label, quote
from agui_codec.cli.commands import headers_of
from agui_codec.cli.files import open_recording
from agui_codec.cli.output import print_error, warnings_on_stderr, write_json_line, write_line
from agui_codec.client import AsSent, HttpTransport
from agui_codec.client.http.exchange import HttpResponse
from agui_codec.conversation.linter import StreamLinter
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    HttpStatusError,
    InvalidEventError,
    ProtocolError,
    RunInputError,
    TruncatedRunError,
    UnknownFormError,
)
from agui_codec.events import Event, RunAgentInput
from agui_codec.pipeline.adapters import EventIterator, decode_events, decoder_behind
from agui_codec.pipeline.ordering import ending_of
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.pipeline.reader import EventChecker
from agui_codec.saved.recording import (
    WIRES,
    Place,
    Recording,
    WireRecording,
)
from agui_codec.schema.protocol import EVENT
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, names_one_wire, wire_of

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
    """Validate a saved stream or a live agent.

    This checks the events and folds them as a client would. It prints the
    warnings and the first violation with their positions, and then a summary with
    the events and payload bytes of each type.

    A saved stream lacks its request, so patches and results that may refer to the
    request are accepted. Pass --input to have those checked too.

    With a URL, this sends a real run, so the agent may call its model and its
    tools. If the agent answers with protobuf, a second run in a new thread asks
    for SSE, and the worse verdict counts. A URL needs the `http` extra.

    exit status:
      0  clean, even with warnings or a run that ends with RUN_ERROR
      1  rejected, or clean with a warning under --strict
      2  no verdict: a bad option, a file that is unreadable or in no known form,
         an agent that does not answer, or a closed pipe
      3  truncated
    """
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
    with open_recording(options.source, options.max_frame_size, report.warnings.add) as recording:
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
    reports = [_check_run(options, request or _greeting(options.message), protobuf=True)]
    if reports[0].wire == "protobuf":
        # A new thread keeps the agent from taking this run for a second turn.
        again = request.copy() if request else _greeting(options.message)
        again["threadId"], again["runId"] = str(uuid4()), str(uuid4())
        reports.append(_check_run(options, again, protobuf=False))
    return reports


def _greeting(text: str) -> RunAgentInput:
    """Returns the input of a run that begins a new thread with one user message."""
    return {
        "threadId": str(uuid4()),
        "runId": str(uuid4()),
        "messages": [{"id": str(uuid4()), "role": "user", "content": text}],
        "state": {},
        "tools": [],
        "context": [],
        "forwardedProps": {},
    }


def _check_run(options: argparse.Namespace, request: RunAgentInput, protobuf: bool) -> Report:
    """Sends one run to an agent. Raises `TransportError` if there is no response to judge."""
    transport = HttpTransport(
        options.source, headers=headers_of(options), protobuf=protobuf, timeout=options.timeout
    )
    report = Report()
    with closing(transport._request(request)) as sending:
        try:
            try:
                response = sending.send()
            finally:
                _note_headers(report, sending.response)
            _judge_headers(report, response.content_type or "", protobuf)
            limit = options.max_frame_size
            sent = decode_events(sending.chunks(), response.content_type, max_frame_size=limit)
            recording = WireRecording(str(report.wire), lambda _: sent, report.warnings.add)
            report.judge(recording, request)
        except (HttpStatusError, DecodeError, TruncatedRunError) as error:
            report.fail(error, _HEADERS)
    return report


def _note_headers(report: Report, response: HttpResponse | None) -> None:
    """Records the response's status and wire, even if the transport has refused the response."""
    if response is not None:
        report.status = response.status
        if response.is_success:
            # If the type names no wire, the transport raises an error that also quotes the body.
            with suppress(DecodeError):
                report.wire = _WIRE_NAMES[wire_of(response.content_type)]


def _judge_headers(report: Report, content_type: str, offered_protobuf: bool) -> None:
    """Warns of a status or a content type that is unusual, and raises if clients would fail."""

    def warn(kind: str, message: str) -> None:
        report.warnings.add(StreamWarning(kind, "", message), _HEADERS)

    if report.wire == "protobuf" and not offered_protobuf:
        raise DecodeError("the answer is protobuf, though the request accepted only SSE")
    if report.wire == "protobuf" and content_type != PROTOBUF_MEDIA_TYPE:
        raise DecodeError(
            f"the content type is {quote(content_type)}, but clients read protobuf "
            f"only under exactly {PROTOBUF_MEDIA_TYPE}"
        )
    if report.status != 200:
        warn("http-status", f"the status is {report.status}, not 200")
    if not names_one_wire(content_type):
        sent = quote(content_type) if content_type else "missing"
        warn("http-content-type", f"the content type is {sent}, not {SSE_MEDIA_TYPE}")
    header = Message()
    header["content-type"] = content_type
    if (charset := header.get_content_charset("utf-8")) not in ("utf-8", "utf8"):
        warn("http-charset", f"the charset is {quote(charset)}, but SSE is always UTF-8")


class Report:
    """What `check` found in one stream.

    Attributes:
        verdict: `clean`, `truncated` or `rejected`.
        wire: The stream's form, or None for a response that is not a stream.
        status: The HTTP status of a live agent's response, or None for a file.
        warnings: The warnings, in groups.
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

    def judge(self, stream: Recording, request: RunAgentInput | None) -> None:
        """Reads the stream to its end or its first error. `request` is its input, if known."""

        def warn(warning: StreamWarning) -> None:
            self.warnings.add(warning, stream.place())

        def counted(item: AsSent) -> AsSent:
            if not isinstance(item, InvalidEventError):
                self._count(item["type"], stream.size)
            return item

        linter = StreamLinter(request, stream.place, self.warnings.add)
        sent = stream.as_sent(warn)
        # Counting comes before the pipeline, since middleware sees events only once translated.
        checker = EventChecker(Pipeline(on_warning=warn), decoder_behind(sent))
        try:
            for event in EventIterator(map(counted, sent), checker):
                self._note_run(event)
                linter.feed(event, is_from_chunk=self._last_sent_type.endswith("_CHUNK"))
        except UnknownFormError:
            raise
        except CodecError as error:
            self.fail(error, stream.place())
        linter.finish()

    def _count(self, event_type: str, size: int) -> None:
        """Adds an event and the size of its payload to the totals of its type."""
        self._last_sent_type = name = event_type
        if event_type not in EVENT.members:
            name = label(event_type)
            if name not in self._types and len(self._types) >= _MAX_LISTED_TYPES:
                name = "(other)"
        totals = self._types.setdefault(name, {"events": 0, "bytes": 0})
        totals["events"] += 1
        totals["bytes"] += size

    def _note_run(self, event: Event) -> None:
        if event["type"] == "RUN_STARTED":
            self._runs.append({"runId": event["runId"], "ended": None})
        elif ending := ending_of(event):
            # A run that fails before it starts has no id.
            self._runs = self._runs or [{"runId": None, "ended": None}]
            self._runs[-1]["ended"] = ending

    def fail(self, error: CodecError, place: Place) -> None:
        """Records the error that decides the verdict, and where in the stream it was found."""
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
        """Returns the object that `--json` prints."""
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
        """Yields the lines for a person: the warnings, the error, and then the summary."""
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
    """The first of several like warnings, with their number and the types of their events."""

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
