"""Gathers the bytes that a relay is ready to send: frames, SSE's other lines, and keep-alives."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic

from agui_codec._base import hints
from agui_codec.pipeline.enforcement import Warn
from agui_codec.pipeline.portability import (
    TYPES_WITH_A_CHOICE,
    nearest_protobuf_frame,
    without_unknown_choices,
)
from agui_codec.wire.encoder import encode_sse, sse_frame_and_event
from agui_codec.wire.length_prefix import KEEP_ALIVE_FRAME

# An upstream that is busy sends no keep-alives, even if all that it sends is dropped here.
_LONGEST_SILENCE = 10.0
_FIELD_NAMES = (b"event", b"id", b"retry")


class RelayOutput:
    """Holds what a relay has written since its caller last took the output.

    If `keeps_lines` is false, the upstream's comments and SSE fields are not passed on, and a
    comment only counts as a keep-alive.
    """

    def __init__(self, is_sse: bool, keeps_lines: bool, warn: Warn) -> None:
        self.is_sse, self.keeps_lines = is_sse, keeps_lines
        self._warn = warn
        # Most chunks give one piece, which is then never copied.
        self._first: bytes | None = None
        self._joined: bytearray | None = None
        # The output goes on with this slice of a chunk, which the next frame may lengthen.
        self._source: bytes | None = None
        self._start = self._end = 0
        # The `event`, `id` and `retry` lines wait until their frame has passed the checks.
        self._fields: dict[bytes, bytes] | None = None
        self._needs_blank_line = self._owes_keep_alive = False
        self._silent_since: float | None = None

    def take(self) -> bytes | None:
        """Returns the output, or None if there is none."""
        self._settle_stretch()
        if self._first is None and self._owes_keep_alive:
            self._first = b":\n\n" if self.is_sse else KEEP_ALIVE_FRAME
        output = self._first if self._joined is None else bytes(self._joined)
        if output is not None:
            self._first = self._joined = self._silent_since = None
            self._owes_keep_alive = False
        return output

    # Frames

    def copy_frame(self, chunk: bytes, start: int, end: int) -> None:
        """Writes a frame that lies in a chunk of the input, in plain form."""
        if self._fields is not None:
            self._write_fields()
        if chunk is not self._source or start != self._end:
            self._settle_stretch()
            self._source, self._start = chunk, start
        self._end, self._needs_blank_line = end, False

    def write_frame(self, frame: bytes) -> None:
        """Writes a frame in the place of the latest one of the input."""
        if self._fields is not None:
            self._write_fields()
        self._write(frame)
        self._needs_blank_line = False

    def write_event(self, event: hints.JsonObject) -> None:
        """Encodes an event that has passed the checks."""
        frame = encode_sse(event) if self.is_sse else nearest_protobuf_frame(event, self._warn)
        self.write_frame(frame)

    def write_as_sent(self, event: hints.JsonObject) -> None:
        """Encodes an event that has passed, but still has what the checks stripped from it."""
        kept = without_unknown_choices(event)
        if kept is not None:
            self.write_event(kept)

    def write_once_checked(self, event: object) -> Iterator[object]:
        """Encodes an event, and keeps the frame once the checks have accepted it.

        This is a relay's last middleware. It yields the event that a client would read from the
        frame, and the pipeline resumes it only if that event has passed.
        """
        frame, plain = sse_frame_and_event(event)
        yield plain
        if self.is_sse and plain["type"] not in TYPES_WITH_A_CHOICE:
            self.write_frame(frame)
        else:
            self.write_as_sent(plain)

    # The other lines of SSE

    def pass_line(self, line: bytes) -> None:
        """Takes a line that is not `data`. A blank one ends a block that had no `data`."""
        name = line.partition(b":")[0]
        # Some clients end a line at characters that are not printable, such as U+2028.
        is_kept = self.keeps_lines and line.decode().isprintable()
        if not line:
            self._end_block()
        elif name in _FIELD_NAMES and is_kept:
            self._fields = self._fields or {}
            self._fields[name] = line + b"\n"
        elif not name and is_kept:
            self._write(line + b"\n")
            self._needs_blank_line = True
        elif not name:
            self.keep_alive()

    def drop_fields(self) -> None:
        """Forgets the fields of a frame that is not passed on as it came."""
        self._fields = None

    def _end_block(self) -> None:
        if self._needs_blank_line or self._fields is not None:
            self.write_frame(b"\n")

    def _write_fields(self) -> None:
        for line in self._fields.values() if self._fields else ():
            self._write(line)
        self._fields = None

    # Keep-alives

    def keep_alive(self) -> None:
        """Has the next `take` give a keep-alive, unless it has something else to give."""
        self._owes_keep_alive = True

    def note_silence(self) -> None:
        """Notes that input gave no output. After a long time of that, a keep-alive is due."""
        now = monotonic()
        if self._silent_since is None:
            self._silent_since = now
        self._owes_keep_alive = now - self._silent_since >= _LONGEST_SILENCE

    # Joining

    def _write(self, piece: bytes) -> None:
        self._settle_stretch()
        self._add(piece)

    def _settle_stretch(self) -> None:
        source, self._source = self._source, None
        if source is not None:
            is_whole = self._end - self._start == len(source)
            self._add(source if is_whole else source[self._start : self._end])

    def _add(self, piece: bytes) -> None:
        if self._first is None:
            self._first = piece
        elif self._joined is None:
            self._joined = bytearray(self._first) + piece
        else:
            self._joined += piece
