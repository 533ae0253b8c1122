"""Print each event of a stream, on either wire, as one line of JSON."""

import argparse
import sys

from agui_codec.cli.output import complain, warn, write_json_line
from agui_codec.cli.source import NO_EVENTS, Body, add_stream_arguments
from agui_codec.errors import DecodeError, InvalidEventError, TruncatedRunError
from agui_codec.streams.adapters import decode_events

add_arguments = add_stream_arguments


def run(options: argparse.Namespace) -> int:
    body = Body(options.file)
    problems: list[str] = []
    printed = skipped = 0
    try:
        for item in decode_events(
            body, body.content_type, on_warning=warn, max_frame_size=options.max_frame_size
        ):
            if isinstance(item, InvalidEventError):
                problems = problems or [str(item)]
                skipped += 1
            else:
                write_json_line(item)
                printed += 1
        if body.head and not printed and not skipped:
            raise DecodeError(NO_EVENTS)
    except (DecodeError, TruncatedRunError) as error:
        problems.append(str(error if printed else body.explained(error)))
    if skipped > 1:
        problems[0] += f" (the first of {skipped} payloads that are not events)"
    if problems:
        sys.stdout.flush()
        complain("; then ".join(problems))
    return 1 if problems else 0
