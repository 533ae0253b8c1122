"""The commands `decode`, `encode`, `run` and `serve`. Each one's docstring is its help text."""

import argparse
import socket
import sys
from collections.abc import Iterator

from agui_codec._base.extras import needs_extra
from agui_codec.cli.files import open_recording
from agui_codec.cli.output import (
    Transcript,
    print_error,
    warnings_on_stderr,
    write_json_line,
    write_json_text,
    write_line,
)
from agui_codec.client import HttpTransport, Session
from agui_codec.errors import (
    ConfigError,
    DecodeError,
    EncodeError,
    InvalidEventError,
    TruncatedRunError,
)
from agui_codec.events import Event
from agui_codec.saved.recording import WIRES, Recording
from agui_codec.wire.encoder import Encoder, encode_message

RUN_STATUS: dict[object, int] = {"failed": 1, "truncated": 3}


def decode(options: argparse.Namespace) -> int:
    """Print a saved stream's events as JSON lines.

    Each event is printed as it was sent, as soon as it is read. Nothing is
    validated: use `check` for that.

    The exit status is 1 for bad input, after the good events have been printed,
    and 2 for a usage error or a file in no known form.
    """
    with open_recording(options.file, options.max_frame_size) as recording:
        problems = _print_events(recording)
    if problems:
        sys.stdout.flush()
        print_error("; then ".join(problems))
    return 1 if problems else 0


def _print_events(recording: Recording) -> list[str]:
    """Prints all that can be read, and returns what was wrong with the rest."""
    problems: list[str] = []
    skipped = 0
    try:
        for item in recording.as_sent(warnings_on_stderr()):
            if isinstance(item, InvalidEventError):
                problems = problems or [str(item)]
                skipped += 1
            else:
                write_json_line(item)
    except (DecodeError, TruncatedRunError) as error:
        problems.append(str(error))
    if skipped > 1:
        problems[0] += f" (the first of {skipped} payloads that are not events)"
    return problems


def encode(options: argparse.Namespace) -> int:
    """Convert a saved stream to SSE or protobuf.

    Each event is written to standard output as soon as it is read. Protobuf is
    binary, so redirect it to a file or a pipe.

    The exit status is 1 for bad input, after the events before it have been
    written, and 2 for a usage error or a file in no known form.
    """
    to_terminal = sys.stdout.isatty()
    if to_terminal and options.wire == "protobuf":
        raise ConfigError("protobuf is binary; redirect it to a file or a pipe")
    encoder = Encoder(WIRES[options.wire])
    with open_recording(options.file, options.max_frame_size) as recording:
        for event in _events_of(recording):
            try:
                frame = encoder.encode(event)
            except EncodeError as error:
                raise EncodeError(f"{recording.place().shown}: {error}") from None
            if to_terminal:
                write_json_text(frame.decode())
            else:
                sys.stdout.buffer.write(frame)
    return 0


def run(options: argparse.Namespace) -> int:
    """Send an agent one message, and show its run.

    This needs the `http` extra.

    The exit status is 1 if the run fails, is rejected or cannot start. It is 3 if
    the run is truncated, or if the output is closed before the run ends.
    """
    warn = warnings_on_stderr()
    transport = HttpTransport(
        options.url,
        headers=headers_of(options),
        protobuf=options.protobuf,
        timeout=options.timeout,
        on_warning=warn,
    )
    transcript = Transcript()
    show = write_json_line if options.json else transcript.show
    with Session(transport, options.thread_id, on_warning=warn).send(options.message) as agent_run:
        try:
            for event in agent_run:
                show(event)
                sys.stdout.flush()
        finally:
            transcript.end_line()
            sys.stdout.flush()
    if agent_run.error:
        print_error(str(agent_run.error))
    return RUN_STATUS.get(agent_run.status, 0)


def serve(options: argparse.Namespace) -> int:
    """Replay a saved stream as a mock agent.

    The server listens on 127.0.0.1, and answers every POST with the stream, under
    the request's threadId and runId. Message and call ids that the request
    already has get a suffix, so that each replay is a new turn.

    It answers with protobuf if the request's Accept header names that type and
    protobuf can carry the stream. Only pages on localhost may call it across
    origins. Ctrl-C stops it. This needs the `server` extra.
    """
    with needs_extra("server", "serve"):
        from agui_codec.cli.mock_agent import MockServer, mock_agent
    if not 0 <= options.port < 2**16:
        raise ConfigError("the port must be from 0 to 65535")
    with open_recording(options.file, options.max_frame_size) as recording:
        events = list(_events_of(recording))
    if not events:
        raise DecodeError("the input has no event in it")
    app = mock_agent(events, options.delay, protobuf=_fit_protobuf(events))
    with socket.create_server(("127.0.0.1", options.port)) as listener:
        write_line(f"Serving {len(events)} events at http://127.0.0.1:{listener.getsockname()[1]}/")
        sys.stdout.flush()
        MockServer(app).run([listener])
    return 0


def headers_of(options: argparse.Namespace) -> dict[str, str]:
    """Returns the HTTP headers that were given with `-H`."""
    headers = [text.partition(":") for text in options.header]
    if not all(colon for _, colon, _ in headers):
        raise ConfigError("a header is written as 'NAME: VALUE'")
    return {name: value.strip(" \t") for name, _, value in headers}


def _events_of(recording: Recording) -> Iterator[Event]:
    """Yields the events as they were sent, and raises at the first payload that is no event."""
    for item in recording.as_sent(warnings_on_stderr()):
        if isinstance(item, InvalidEventError):
            raise item
        yield item


def _fit_protobuf(events: list[Event]) -> bool:
    """Tells whether protobuf can carry every event, and says on stderr if it cannot."""
    try:
        for event in events:
            encode_message(event)
    except EncodeError as error:
        print_error(f"serving SSE only: {error}")
        return False
    return True
