"""Opens the saved stream that a command reads, which may be standard input."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from agui_codec.cli.output import warnings_on_stderr
from agui_codec.saved.reading import BinaryFile, chunks_of
from agui_codec.saved.recording import AddWarning, Recording, recording_in, with_place


@contextmanager
def open_recording(
    path: str, max_frame_size: int, add_warning: AddWarning | None = None
) -> Iterator[Recording]:
    """Opens a file, or standard input for `-`, in whichever form it has.

    Warnings about SSE lines that clients ignore go to `add_warning`, or else to stderr.
    """
    add_warning = add_warning or with_place(warnings_on_stderr())
    with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
        yield recording_in(_read_chunks(file), max_frame_size, add_warning)


def _read_chunks(file: BinaryFile) -> Iterator[bytes]:
    for chunk in chunks_of(file):
        yield chunk
        # The next read may block, so what this chunk produced is shown first.
        sys.stdout.flush()
