"""The `agui-codec` command: its options, and the exit status of a command that fails.

Each command is a function that takes the parsed options and returns an exit status. Its docstring
is its `--help` text, and so is wrapped for a terminal. `check` is in `check.py`, and the others are
in `commands.py`. They read files through `files.py`, which shares the detection of a file's form
with `read_saved_run`. They print through `output.py`, which keeps an agent's control characters
from reaching the terminal.

A command reports a failure by raising. `main` prints the message as one line, and returns the
status that the command's parser has set for that case.
"""

import argparse
import errno
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import PackageNotFoundError, version
from inspect import getdoc

from agui_codec._base.engine import ENGINE
from agui_codec._base.extras import MissingExtraError
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.cli import check, commands
from agui_codec.cli.output import print_error
from agui_codec.errors import CodecError, UnknownFormError
from agui_codec.saved.recording import WIRES

_DESCRIPTION = "Validate, convert and replay AG-UI event streams, and try out live agents."
_EPILOG = "Run `agui-codec COMMAND --help` for a command's options and exit statuses."
_FILE_HELP = "a file of SSE, protobuf, JSON lines or a JSON array, or - for standard input"
# argparse exits with this status for a usage error, so no verdict of `check` uses it.
_NO_VERDICT = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs the command that `arguments` name, and returns its exit status."""
    options = _parser().parse_args(arguments)
    try:
        status: int = options.command(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (CodecError, OSError, MissingExtraError) as error:
        return _status_after(error, options)
    return status


def _status_after(error: Exception, options: argparse.Namespace) -> int:
    """Reports the error that ended a command, and returns the exit status for it."""
    if _is_closed_pipe(error):
        # Otherwise the interpreter's last flush reports the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return int(options.closed_pipe_status)
    print_error(str(error))
    return _NO_VERDICT if isinstance(error, UnknownFormError) else options.failure_status


def _is_closed_pipe(error: Exception) -> bool:
    # Windows says EINVAL, as it does for a file name that it does not allow.
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return error.filename is None
    return isinstance(error, BrokenPipeError)


def _version() -> str:
    try:
        return version("agui-codec")
    except PackageNotFoundError:  # The package's folder was copied rather than installed.
        return "of unknown version"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="agui-codec", description=_DESCRIPTION, epilog=_EPILOG)
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {_version()} ({ENGINE} engine)"
    )
    subparsers = parser.add_subparsers(title="commands", required=True, metavar="COMMAND")

    def add(command: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        text = getdoc(command) or ""
        subparser = subparsers.add_parser(
            command.__name__,
            help=text.partition("\n")[0],
            description=text,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        subparser.set_defaults(command=command, failure_status=1, closed_pipe_status=0)
        return subparser

    _add_file_options(add(commands.decode))
    _add_encode_options(add(commands.encode))
    _add_check_options(add(check.check))
    _add_run_options(add(commands.run))
    _add_serve_options(add(commands.serve))
    return parser


def _add_file_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=_FILE_HELP)
    _add_size_option(parser)


def _add_encode_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", nargs="?", default="-", help=f"{_FILE_HELP} (default: -)"
    )
    parser.add_argument(
        "--wire", choices=WIRES, default="sse", help="the format to write (default: %(default)s)"
    )
    _add_size_option(parser)


def _add_check_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE|URL", help=f"{_FILE_HELP}, or an agent's HTTP URL")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on any warning")
    parser.add_argument("--json", action="store_true", help="print one JSON object, for scripts")
    parser.add_argument(
        "--input",
        metavar="FILE",
        help="the run's request as JSON: the one that a saved stream answers, or the one to send",
    )
    _add_size_option(parser)
    live = parser.add_argument_group("with a URL")
    live.add_argument(
        "--message",
        default="Hello.",
        help="the user message to send if there is no --input (default: %(default)s)",
    )
    _add_header_option(live)
    live.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="the time limit for each run (default: %(default)s)",
    )
    parser.set_defaults(failure_status=_NO_VERDICT, closed_pipe_status=_NO_VERDICT)


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="the agent's HTTP endpoint")
    parser.add_argument("message", metavar="MESSAGE", help="the text of the user message")
    _add_header_option(parser)
    parser.add_argument(
        "--thread-id", metavar="ID", help="the threadId to send (default: a new one)"
    )
    parser.add_argument(
        "--timeout",
        type=float,
        metavar="SECONDS",
        help="the time limit for the run (default: none)",
    )
    parser.add_argument("--protobuf", action="store_true", help="accept protobuf as well as SSE")
    parser.add_argument(
        "--json", action="store_true", help="print the checked events as JSON lines"
    )
    # A closed pipe abandons the run, and how it would have ended is not known.
    parser.set_defaults(closed_pipe_status=commands.RUN_STATUS["truncated"])


def _add_serve_options(parser: argparse.ArgumentParser) -> None:
    _add_file_options(parser)
    parser.add_argument(
        "--port",
        type=int,
        default=8000,
        help="the port to listen on, or 0 for any free one (default: %(default)s)",
    )
    parser.add_argument(
        "--delay",
        type=float,
        default=0.01,
        metavar="SECONDS",
        help="the pause between events (default: %(default)s)",
    )


def _add_size_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-frame-size",
        type=int,
        default=DEFAULT_MAX_FRAME_SIZE,
        metavar="BYTES",
        help="refuse an event that is larger than this (default: %(default)s)",
    )


def _add_header_option(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "-H",
        "--header",
        action="append",
        default=[],
        metavar="'NAME: VALUE'",
        help="an HTTP header to send; may be given several times",
    )
