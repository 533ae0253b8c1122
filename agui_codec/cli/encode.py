"""Write the events of a stream as SSE or protobuf."""

import argparse
import sys

from agui_codec.cli.output import warnings_on_stderr, write_json_text
from agui_codec.cli.source import FILE_HELP, WIRES, add_size_argument, open_stream
from agui_codec.errors import ConfigError, EncodeError, InvalidEventError
from agui_codec.wire.encoder import Encoder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help=f"{FILE_HELP}, the default"
    )
    parser.add_argument("--wire", choices=WIRES, default="sse", help="default: %(default)s")
    add_size_argument(parser)


def run(options: argparse.Namespace) -> int:
    to_terminal = sys.stdout.isatty()
    if to_terminal and options.wire == "protobuf":
        raise ConfigError("protobuf is binary; redirect it to a file or a pipe")
    encoder = Encoder(WIRES[options.wire])
    stream = open_stream(options.file, options.max_frame_size)
    for item in stream.sent(warnings_on_stderr()):
        if isinstance(item, InvalidEventError):
            raise item
        try:
            frame = encoder.encode(item)
        except EncodeError as error:
            raise EncodeError(f"{stream.place().shown}: {error}") from None
        if to_terminal:
            write_json_text(frame.decode())
        else:
            sys.stdout.buffer.write(frame)
    return 0
