"""The stream that a command reads."""

import argparse
import sys
from collections.abc import Iterator

from agui_codec.display import quote
from agui_codec.errors import DecodeError
from agui_codec.limits import DEFAULT_MAX_FRAME_SIZE

_CHUNK_SIZE = 64 * 1024
_HEAD_SIZE = 256


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a response body, or - for standard input")
    parser.add_argument(
        "--max-frame-size",
        type=int,
        default=DEFAULT_MAX_FRAME_SIZE,
        metavar="BYTES",
        help="refuse a larger frame (default: %(default)s)",
    )


def read_chunks(path: str) -> Iterator[bytes]:
    """Whatever has arrived, without waiting for a full chunk."""
    source = sys.stdin.fileno() if path == "-" else path
    with open(source, "rb", buffering=0, closefd=path != "-") as file:
        while chunk := file.read(_CHUNK_SIZE):
            yield chunk
            # The next read may block, so what this chunk produced is shown first.
            sys.stdout.flush()


class Body:
    """The chunks of a file, remembering how it starts."""

    def __init__(self, path: str) -> None:
        self._chunks = read_chunks(path)
        self.head = b""

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.head += chunk[: _HEAD_SIZE - len(self.head)]
            yield chunk

    def no_events_error(self) -> DecodeError:
        start = quote(self.head.decode(errors="replace"))
        return DecodeError(f"the input has no frame with an event in it; it starts with {start}")
