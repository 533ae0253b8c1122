"""The stream that a command reads."""

import argparse
import re
import sys
from collections.abc import Iterator
from itertools import chain
from typing import IO

from agui_codec._base.display import quote
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.errors import CodecError, DecodeError

WIRES = {"sse": SSE_MEDIA_TYPE, "protobuf": PROTOBUF_MEDIA_TYPE}
NO_EVENTS = "the input has no frame with an event in it"

_CHUNK_SIZE = 64 * 1024
_HEAD_SIZE = 256
_STATUS_LINE = b"HTTP/"
_SSE_LINE = re.compile(rb"(\xef\xbb\xbf)?(data|event|id|retry)?(:|$)")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a response body, or - for standard input")
    parser.add_argument(
        "--max-frame-size",
        type=int,
        default=DEFAULT_MAX_FRAME_SIZE,
        metavar="BYTES",
        help="refuse a larger frame (default: %(default)s)",
    )


def open_input(path: str, buffering: int = -1) -> IO[bytes]:
    return open(0 if path == "-" else path, "rb", buffering, closefd=path != "-")


def read_chunks(path: str) -> Iterator[bytes]:
    """Whatever has arrived, without waiting for a full chunk."""
    with open_input(path, buffering=0) as file:
        while chunk := file.read(_CHUNK_SIZE):
            yield chunk
            # The next read may block, so what this chunk produced is shown first.
            sys.stdout.flush()


class Body:
    """The chunks of a response body, on the wire that its first byte shows."""

    def __init__(self, path: str) -> None:
        chunks = read_chunks(path)
        first = _after_http_headers(chunks)
        self._chunks = chain([first], chunks)
        # No text starts below a tab, and every length under 144 MiB does.
        self.wire = "protobuf" if first and first[0] < ord("\t") else "sse"
        self.content_type = WIRES[self.wire]
        self.head = b""

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._chunks:
            self.head += chunk[: _HEAD_SIZE - len(self.head)]
            yield chunk

    def is_foreign(self) -> bool:
        """Whether it starts with something other than blank lines, comments and SSE fields."""
        whole_lines = self.head.splitlines()[: -1 if len(self.head) == _HEAD_SIZE else None]
        return not all(map(_SSE_LINE.match, whole_lines or [self.head]))

    def explained(self, error: CodecError) -> CodecError:
        """Where not even one event was read, the first bytes show what the input really is."""
        if isinstance(error, DecodeError):
            error.args = (f"{error}; it starts with {quote(self.head)}",)
        return error


def _after_http_headers(chunks: Iterator[bytes]) -> bytes:
    """The first bytes of the body. `curl -i` puts one or more blocks of headers above it."""
    start = headers = b""
    while _STATUS_LINE.startswith(start[: len(_STATUS_LINE)]):
        if blank_line := _BLANK_LINE.search(start):
            headers, start = start[: blank_line.end()], start[blank_line.end() :]
        elif len(start) < _CHUNK_SIZE and (chunk := next(chunks, b"")):
            start += chunk
        else:
            break
    # With no body, the status line is the best explanation there is.
    return start or headers
