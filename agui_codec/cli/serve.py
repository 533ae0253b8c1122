"""Replay a recorded stream to every POST on loopback, as a mock agent."""

import argparse
import socket
import sys

from agui_codec._base.extras import needs_extra
from agui_codec.cli.output import complain, warnings_on_stderr, write_line
from agui_codec.cli.source import add_stream_arguments, open_stream
from agui_codec.errors import ConfigError, DecodeError, EncodeError, InvalidEventError
from agui_codec.events import Event
from agui_codec.wire.encoder import encode_message


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_stream_arguments(parser)
    parser.add_argument("--port", type=int, default=8000, help="0 picks one (default: %(default)s)")
    parser.add_argument(
        "--delay",
        type=float,
        default=0.01,
        metavar="SECONDS",
        help="between events (default: %(default)s)",
    )


def run(options: argparse.Namespace) -> int:
    with needs_extra("server", "serve"):
        from agui_codec.cli.mock_agent import MockServer, mock_agent
    if not 0 <= options.port < 2**16:
        raise ConfigError("the port must be from 0 to 65535")
    events = _recorded(options.file, options.max_frame_size)
    app = mock_agent(events, options.delay, protobuf=_fit_protobuf(events))
    with socket.create_server(("127.0.0.1", options.port)) as listener:
        write_line(f"Serving {len(events)} events at http://127.0.0.1:{listener.getsockname()[1]}/")
        sys.stdout.flush()
        MockServer(app).run([listener])
    return 0


def _recorded(path: str, max_frame_size: int) -> list[Event]:
    events = []
    for item in open_stream(path, max_frame_size).sent(warnings_on_stderr()):
        if isinstance(item, InvalidEventError):
            raise item
        events.append(item)
    if not events:
        raise DecodeError("the input has no event in it")
    return events


def _fit_protobuf(events: list[Event]) -> bool:
    try:
        for event in events:
            encode_message(event)
    except EncodeError as error:
        complain(f"serving SSE only: {error}")
        return False
    return True
