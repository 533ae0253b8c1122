"""Send an agent one message and show its run. Exits with 1 if it fails, 3 if it is truncated."""

import argparse
import sys

from agui_codec.cli.output import complain, warnings_on_stderr, write_json_line
from agui_codec.cli.request import add_header_argument, headers_of
from agui_codec.cli.transcript import Transcript
from agui_codec.client import HttpTransport, Session

_STATUS: dict[object, int] = {"failed": 1, "truncated": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    parser.add_argument("message", metavar="MESSAGE")
    add_header_argument(parser)
    parser.add_argument("--thread-id", metavar="ID", help="default: a new one")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for the whole run")
    parser.add_argument("--protobuf", action="store_true", help="offer the binary wire")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per event")
    # The run is abandoned, and how it would have ended is not known.
    parser.set_defaults(closed_pipe_status=_STATUS["truncated"])


def run(options: argparse.Namespace) -> int:
    warn = warnings_on_stderr()
    transport = HttpTransport(
        options.url,
        headers=headers_of(options),
        protobuf=options.protobuf,
        timeout=options.timeout,
        on_warning=warn,
    )
    transcript = Transcript()
    show = write_json_line if options.json else transcript.show
    with Session(transport, options.thread_id, on_warning=warn).send(options.message) as agent_run:
        try:
            for event in agent_run:
                show(event)
                sys.stdout.flush()
        finally:
            transcript.end_line()
            sys.stdout.flush()
    if agent_run.error:
        complain(str(agent_run.error))
    return _STATUS.get(agent_run.status, 0)
