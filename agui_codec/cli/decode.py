"""Print each event of a stream as one line of JSON."""

import argparse
import sys

from agui_codec.cli.output import complain, warnings_on_stderr, write_json_line
from agui_codec.cli.source import add_stream_arguments, open_stream
from agui_codec.errors import DecodeError, InvalidEventError, TruncatedRunError

add_arguments = add_stream_arguments


def run(options: argparse.Namespace) -> int:
    stream = open_stream(options.file, options.max_frame_size)
    problems: list[str] = []
    skipped = 0
    try:
        for item in stream.sent(warnings_on_stderr()):
            if isinstance(item, InvalidEventError):
                problems = problems or [str(item)]
                skipped += 1
            else:
                write_json_line(item)
    except (DecodeError, TruncatedRunError) as error:
        problems.append(str(error))
    if skipped > 1:
        problems[0] += f" (the first of {skipped} payloads that are not events)"
    if problems:
        sys.stdout.flush()
        complain("; then ".join(problems))
    return 1 if problems else 0
