"""The `agui-codec` command: its options, and the exit status of a command that fails."""

import argparse
import errno
import os
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import PackageNotFoundError, version

from agui_codec._base.engine import ENGINE
from agui_codec._base.extras import MissingExtraError
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec.cli import check, commands
from agui_codec.cli.output import print_error
from agui_codec.errors import CodecError, UnknownFormError
from agui_codec.saved.recording import WIRES

_FILE_HELP = "SSE, protobuf, JSON lines or a JSON array; - for standard input"
# This is argparse's status for a usage error. No verdict of `check` has it.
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
    parser = argparse.ArgumentParser(prog="agui-codec", description="Work with AG-UI streams.")
    parser.add_argument(
        "--version", action="version", version=f"%(prog)s {_version()} ({ENGINE} engine)"
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(command: Callable[[argparse.Namespace], int]) -> argparse.ArgumentParser:
        summary = command.__doc__
        subparser = subparsers.add_parser(command.__name__, help=summary, description=summary)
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
        "file", metavar="FILE", nargs="?", default="-", help=f"{_FILE_HELP}, the default"
    )
    parser.add_argument("--wire", choices=WIRES, default="sse", help="default: %(default)s")
    _add_size_option(parser)


def _add_check_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="FILE|URL", help=f"{_FILE_HELP}; or an agent's URL")
    parser.add_argument("--strict", action="store_true", help="exit with 1 on any warning")
    parser.add_argument("--json", action="store_true", help="print one JSON object, for scripts")
    parser.add_argument(
        "--input", metavar="FILE", help="the run's request: the one that was sent, or is to be"
    )
    _add_size_option(parser)
    live = parser.add_argument_group("with a URL")
    live.add_argument(
        "--message", default="Hello.", help="what to send without --input (default: %(default)s)"
    )
    _add_header_option(live)
    live.add_argument(
        "--timeout",
        type=float,
        default=120,
        metavar="SECONDS",
        help="for each run (default: %(default)s)",
    )
    parser.set_defaults(failure_status=_NO_VERDICT, closed_pipe_status=_NO_VERDICT)


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")
    parser.add_argument("message", metavar="MESSAGE")
    _add_header_option(parser)
    parser.add_argument("--thread-id", metavar="ID", help="default: a new one")
    parser.add_argument("--timeout", type=float, metavar="SECONDS", help="for the whole run")
    parser.add_argument("--protobuf", action="store_true", help="offer the binary wire")
    parser.add_argument("--json", action="store_true", help="print one line of JSON per event")
    # A closed pipe abandons the run, and how it would have ended is not known.
    parser.set_defaults(closed_pipe_status=commands.RUN_STATUS["truncated"])


def _add_serve_options(parser: argparse.ArgumentParser) -> None:
    _add_file_options(parser)
    parser.add_argument("--port", type=int, default=8000, help="0 picks one (default: %(default)s)")
    parser.add_argument(
        "--delay",
        type=float,
        default=0.01,
        metavar="SECONDS",
        help="between events (default: %(default)s)",
    )


def _add_size_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-frame-size",
        type=int,
        default=DEFAULT_MAX_FRAME_SIZE,
        metavar="BYTES",
        help="refuse a larger event (default: %(default)s)",
    )


def _add_header_option(parser: "argparse._ActionsContainer") -> None:
    parser.add_argument(
        "-H", "--header", action="append", default=[], metavar="'NAME: VALUE'", help="repeatable"
    )
