"""Write JSON lines, or a JSON array, of events as a stream."""

import argparse
import sys
from collections.abc import Iterator
from itertools import chain

from agui_codec._base.payload import JSON_WHITESPACE, parse_json, require_event
from agui_codec.cli.output import write_json_text
from agui_codec.cli.source import WIRES, open_input
from agui_codec.codec.encoder import Encoder
from agui_codec.errors import ConfigError, DecodeError, EncodeError, InvalidEventError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help="default: standard input"
    )
    parser.add_argument("--wire", choices=WIRES, default="sse", help="default: %(default)s")


def run(options: argparse.Namespace) -> int:
    to_terminal = sys.stdout.isatty()
    if to_terminal and options.wire == "protobuf":
        raise ConfigError("protobuf is binary; redirect it to a file or a pipe")
    encoder = Encoder(WIRES[options.wire])
    for place, event in _events(_lines(options.file)):
        try:
            frame = encoder.encode(event)
        except EncodeError as error:
            raise EncodeError(f"{place}: {error}") from None
        if to_terminal:
            write_json_text(frame.decode())
        else:
            sys.stdout.buffer.write(frame)
        sys.stdout.flush()
    return 0


def _lines(path: str) -> Iterator[tuple[int, str]]:
    with open_input(path) as file:
        for number, line in enumerate(file, 1):
            try:
                yield number, line.decode("utf-8-sig")
            except UnicodeDecodeError:
                raise DecodeError(f"line {number} is not UTF-8") from None


def _events(lines: Iterator[tuple[int, str]]) -> Iterator[tuple[str, object]]:
    for index, (number, line) in enumerate(each for each in lines if each[1].strip()):
        if index == 0 and line.lstrip(JSON_WHITESPACE).startswith("["):
            text = "".join(chain("\n" * (number - 1), [line], (rest for _, rest in lines)))
            yield from ((f"item {place}", item) for place, item in enumerate(_array(text), 1))
            return
        try:
            yield f"line {number}", require_event(line.strip(JSON_WHITESPACE))
        except InvalidEventError as error:
            raise DecodeError(f"line {number}: {error}; expected one event a line") from None


def _array(text: str) -> list[object]:
    try:
        items: list[object] = parse_json(text)
    except (ValueError, RecursionError) as error:
        raise DecodeError(f"the input is not a JSON array: {error}") from None
    return items
