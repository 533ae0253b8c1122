"""Check a stream against the protocol. Exits with 0 if clean, 1 if rejected, 3 if truncated."""

import argparse

from agui_codec._base.warning import StreamWarning
from agui_codec.cli.output import write_json_line, write_line
from agui_codec.cli.report import Report
from agui_codec.cli.source import NO_EVENTS, Body, add_stream_arguments
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.errors import CodecError, DecodeError
from agui_codec.pipeline.stages import Pipeline
from agui_codec.streams.pump import Pump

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
        report.add_warning(warning, decoder.frame_offset)
        if not is_quiet:
            write_line(f"warning at byte {decoder.frame_offset}: {warning}")

    decoder = EventDecoder(body.content_type, max_frame_size=max_frame_size, on_warning=on_warning)
    pipeline = Pipeline(on_warning=on_warning)
    dropped = 0
    try:
        for item in Pump(body, decoder, None):
            report.count(item["type"], decoder.frame_size)
            pipeline.count_passed(decoder.dropped - dropped)
            dropped = decoder.dropped
            for event in pipeline.feed(item):
                report.follow(event)
        if body.is_foreign() and not report.types and not report.warning_count:
            raise DecodeError(NO_EVENTS)
        pipeline.finish()
    except CodecError as error:
        report.fail(error if report.types else body.explained(error), decoder.frame_offset)
    return report
