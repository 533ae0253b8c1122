"""The `agui-codec` command."""

import argparse
import errno
import os
import sys
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

from agui_codec._base.engine import ENGINE
from agui_codec._base.extras import MissingExtraError
from agui_codec.cli import check, decode, encode, run, serve
from agui_codec.cli.forms import UnknownFormError
from agui_codec.cli.output import complain
from agui_codec.errors import CodecError

_UNKNOWN_FORM = 2
_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        status: int = options.run(options)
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
    complain(str(error))
    return _UNKNOWN_FORM if isinstance(error, UnknownFormError) else options.failure_status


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
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (decode, encode, check, run, serve):
        name = command.__name__.rpartition(".")[2]
        subparser = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        subparser.set_defaults(run=command.run, failure_status=1, closed_pipe_status=0)
        command.add_arguments(subparser)
    return parser
