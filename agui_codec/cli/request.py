"""The options of the commands that send a request."""

import argparse

from agui_codec.errors import ConfigError


def add_header_argument(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="repeatable"
    )


def headers_of(options: argparse.Namespace) -> dict[str, str]:
    return dict(map(_header, options.header))


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon:
        raise ConfigError("a header is written as 'NAME: VALUE'")
    return name, value.strip(" \t")
