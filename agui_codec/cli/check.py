"""Check a stream against the protocol. Exits with 0 if clean, 1 if rejected, 3 if truncated."""

import argparse

from agui_codec._base.warning import StreamWarning
from agui_codec.cli.output import write_json_line, write_line
from agui_codec.cli.report import Report
from agui_codec.cli.source import NO_EVENTS, Body, add_stream_arguments
from agui_codec.errors import CodecError, DecodeError, TruncatedRunError
from agui_codec.streams.pump import Pump
from agui_codec.streams.reader import EventReader

_STATUS = {"clean": 0, "rejected": 1, "truncated": 3}
# As for a usage error, so that it is not taken for a verdict.
_NO_VERDICT = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print one JSON object, for scripts")
    parser.set_defaults(failure_status=_NO_VERDICT, closed_pipe_status=_NO_VERDICT)


def run(options: argparse.Namespace) -> int:
    report = _check(Body(options.file), options.max_frame_size, options.json)
    if options.json:
        write_json_line(report.as_json())
    else:
        for line in report.as_lines():
            write_line(line)
    return _STATUS[report.verdict]


def _check(body: Body, max_frame_size: int, is_quiet: bool) -> Report:
    report = Report(body.wire)

    def on_warning(warning: StreamWarning) -> None:
        report.add_warning(warning, reader.frame_offset)
        if not is_quiet:
            write_line(f"warning at byte {reader.frame_offset}: {warning}")

    reader = EventReader(body.content_type, max_frame_size=max_frame_size, on_warning=on_warning)
    reader._on_decoded = lambda sent: report.count(sent["type"], reader.frame_size)
    try:
        for event in Pump(body, reader):
            report.follow(event)
    except CodecError as error:
        report.fail(error if report.types else _explained(error, body, report), reader.frame_offset)
    return report


def _explained(error: CodecError, body: Body, report: Report) -> CodecError:
    """Where not even one event was read, the input may be no stream at all."""
    ended_cleanly = isinstance(error, TruncatedRunError) and error.offset is None
    if ended_cleanly and body.is_foreign() and not report.warning_count:
        error = DecodeError(NO_EVENTS)
    return body.explained(error)
