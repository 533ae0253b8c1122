"""Check a stream or a live agent. Exits with 0 if clean, 1 if rejected, 3 if truncated."""

import argparse
from pathlib import Path

from agui_codec._base.display import label
from agui_codec.cli.live import check_agent
from agui_codec.cli.output import complain, warnings_on_stderr, write_json_line, write_line
from agui_codec.cli.report import Report
from agui_codec.cli.request import add_header_argument
from agui_codec.cli.source import FILE_HELP, add_size_argument, open_stream
from agui_codec.errors import ConfigError, RunInputError
from agui_codec.events import RunAgentInput

# The worst comes first.
_STATUS = {"rejected": 1, "truncated": 3, "clean": 0}
# As for a usage error, so that it is not taken for a verdict.
_NO_VERDICT = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE|URL", help=f"{FILE_HELP}; or an agent's URL")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on any warning")
    parser.add_argument("--json", action="store_true", help="print one JSON object, for scripts")
    parser.add_argument(
        "--input", metavar="FILE", help="the run's request: the one that was sent, or is to be"
    )
    add_size_argument(parser)
    live = parser.add_argument_group("with a URL")
    live.add_argument(
        "--message", default="Hello.", help="what to send without --input (default: %(default)s)"
    )
    add_header_argument(live)
    live.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each run (default: %(default)s)",
    )
    parser.set_defaults(failure_status=_NO_VERDICT, closed_pipe_status=_NO_VERDICT)


def run(options: argparse.Namespace) -> int:
    request = None if options.input is None else _read_request(options.input)
    is_live = options.source.lower().startswith(("http://", "https://"))
    reports = check_agent(options, request) if is_live else [_check_file(options, request)]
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
        complain("--strict allows no warning")
        return _STATUS["rejected"]
    return _STATUS[verdict]


def _check_file(options: argparse.Namespace, request: RunAgentInput | None) -> Report:
    report = Report()
    stream = open_stream(options.source, options.max_frame_size, report.warnings.add)
    report.wire = stream.form
    report.judge(stream, request)
    return report


def _read_request(path: str) -> RunAgentInput:
    # Late, since the server's package imports asyncio.
    from agui_codec.server.input import parse_run_input

    try:
        return parse_run_input(Path(path).read_bytes(), on_warning=warnings_on_stderr())
    except RunInputError as error:
        raise ConfigError(f"{label(path)} is not a run's input: {error}") from None
