"""Send an agent one message and show its run. Exits with 1 if it fails, 3 if it is truncated."""

import argparse
import sys

from agui_codec.cli.output import complain, warn, write_json_line
from agui_codec.cli.transcript import Transcript
from agui_codec.client import HttpTransport, Session
from agui_codec.errors import ConfigError

_STATUS: dict[object, int] = {"failed": 1, "truncated": 3}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    parser.add_argument("message", metavar="MESSAGE")
    parser.add_argument(
        "-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="repeatable"
    )
    parser.add_argument("--thread-id", metavar="ID", help="default: a new one")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for the whole run")
    parser.add_argument("--protobuf", action="store_true", help="offer the binary wire")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per event")


def run(options: argparse.Namespace) -> int:
    transport = HttpTransport(
        options.url,
        headers=dict(map(_header, options.header)),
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


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ConfigError("a header is written as 'NAME: VALUE'")
    return name, value.strip(" \t")
