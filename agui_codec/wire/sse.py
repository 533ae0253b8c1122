"""Finds the frames in a body of Server-Sent Events.

A body is a series of lines, each ended by LF, CRLF or CR. A frame is the lines up to a blank one,
and its payload is the values of its `data` lines, joined by LF. One BOM may lead the body. Unlike
the SSE standard, the framer also gives a last frame that has no blank line after it.

A chunk may end anywhere, even inside a character or between CR and LF. So the framer works on
bytes, and holds an unfinished line until its end arrives. A CR at the end of a chunk ends its line
at once, and an LF that then follows is skipped. The size limit is checked while a line is still
unfinished, so a peer cannot fill memory with an endless one.

SSE tells a reader to ignore lines that it does not know, so an HTML page or JSON lines would read
as an empty stream. The framer therefore remembers the first such line, and reports it if the body
ends without any SSE field or comment.

`SseFramer` is the Python engine's. The native framer shares the functions below it, so that both
read fields and word errors alike.
"""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterator

from agui_codec._base.limits import checked_frame_size
from agui_codec._base.reporting import quote
from agui_codec.errors import DecodeError, FrameTooLargeError, TruncatedRunError

# This much of the first line of a body that is not SSE is kept, to say what the body is instead.
STRAY_LINE_SIZE = 512
_MAX_RETRY_DIGITS = 18
# A chunk is split into lines this much at a time, so a huge one is never held twice.
_WINDOW = 64 * 1024
_LINE_ENDS = (b"\n", b"\r")
_DATA_PREFIX = b"data: "
# This much of a line tells its field and where its value starts.
_HEAD_SIZE = len(BOM_UTF8 + _DATA_PREFIX)


class SseFramer:
    """Splits a body into payloads, for the Python engine.

    Args:
        max_frame_size: The largest payload, in bytes.
        keeps_fields: Whether to keep `event`, `id` and `retry`, as `SseDecoder` does. Such a framer
            reads any SSE, so it does not report a body that looks like something else.

    Attributes:
        frame_offset: Where the first `data` line of the latest frame starts in the body.
        frame_size: The size of that frame's payload, in bytes.
        on_skipped_line: If it is set, this gets each line that is not `data`, and each blank line
            that ends no payload. A relay uses it to pass comments on.
    """

    def __init__(self, max_frame_size: int, keeps_fields: bool = False) -> None:
        self.event: str | None = None
        self.id: str | None = None
        self.retry: int | None = None
        self.frame_offset = self.frame_size = 0
        self.on_skipped_line: Callable[[bytes], None] | None = None
        self._cap = checked_frame_size(max_frame_size)
        self._keeps_fields = keeps_fields
        self._line_offset = 0
        self._is_sse = False
        self._stray_line = b""
        self._partial_line = bytearray()
        self._after_cr = False
        self._data: bytearray | None = None

    @property
    def line_offset(self) -> int:
        """Where in the body the line starts that is being read."""
        return self._line_offset

    @property
    def has_open_frame(self) -> bool:
        """Whether a `data` line has been read, and no blank line since."""
        return self._data is not None

    def read(self, chunk: bytes) -> Iterator[str]:
        """Yields the payload of each frame that the chunk completes."""
        for start in range(0, len(chunk), _WINDOW):
            # Unlike str.splitlines, this splits on LF, CRLF and CR alone.
            lines = self._skip_split_crlf(chunk[start : start + _WINDOW]).splitlines(True)
            unfinished = b"" if not lines or lines[-1].endswith(_LINE_ENDS) else lines.pop()
            if lines:
                yield from self._read_lines(lines)
            if unfinished:
                self._hold(unfinished)

    def read_end(self) -> Iterator[str]:
        """Marks the end of the body, and yields the last payload if no blank line has ended it."""
        if self._partial_line:
            self._read_line(self._take_partial_line(), ends_body=True)
        if self._data is not None:
            yield self._dispatch(self._data)
        elif self._stray_line and not (self._is_sse or self._keeps_fields):
            raise not_sse(self._stray_line)

    def _skip_split_crlf(self, window: bytes) -> bytes:
        """Drops the LF of a CRLF whose CR ended the window before this one."""
        follows_cr, self._after_cr = self._after_cr, window.endswith(b"\r")
        if follows_cr and window.startswith(b"\n"):
            self._line_offset += 1
            return window[1:]
        return window

    def _read_lines(self, lines: list[bytes]) -> Iterator[str]:
        if self._partial_line:
            lines[0] = self._take_partial_line() + lines[0]
        for ended_line in lines:
            line = ended_line.rstrip(b"\r\n")
            if self._data is None and line.startswith(_DATA_PREFIX) and line.isascii():
                # Nearly every line of an AG-UI stream is like this, and skips the calls below.
                self._data, self.frame_offset = bytearray(line[6:]), self._line_offset
                if len(self._data) > self._cap:
                    raise self._too_large()
            elif line:
                self._read_line(line)
            else:
                if self._data is not None:
                    yield self._dispatch(self._data)
                elif self.on_skipped_line is not None:
                    self.on_skipped_line(b"")
                self.event = None
            self._line_offset += len(ended_line)

    def _dispatch(self, data: bytearray) -> str:
        """Ends the current frame, and returns its payload."""
        self._data, self.frame_size, self._is_sse = None, len(data), True
        return data.decode()

    def _hold(self, piece: bytes) -> None:
        """Keeps the start of an unfinished line, and raises as soon as it is over the limit."""
        self._partial_line += piece
        head = bytes(self._partial_line[:_HEAD_SIZE])
        start = self._bom_size(head)
        size = len(self._partial_line) - start
        if head.startswith(b"data:", start):
            self._check_data_size(size - (6 if head.startswith(_DATA_PREFIX, start) else 5))
        else:
            self._check_other_size(size)

    def _take_partial_line(self) -> bytes:
        line, self._partial_line = bytes(self._partial_line), bytearray()
        return line

    def _read_line(self, line: bytes, ends_body: bool = False) -> None:
        content = line if self._line_offset else line[self._bom_size(line) :]
        name, _, value = content.partition(b":")
        if name == b"data":
            value = value.removeprefix(b" ")
            self._check_data_size(len(value))
            if not value.isascii():
                self._check_utf8(line, ends_body)
            self._add_data(value)
        else:
            self._check_other_size(len(content))
            if not (self._line_offset or line[0] or self._keeps_fields):
                raise looks_like_protobuf()
            self._check_utf8(line, ends_body)
            if self._keeps_fields:
                fields = with_field(content.decode(), self.event, self.id, self.retry)
                self.event, self.id, self.retry = fields
            elif not self._is_sse and content.strip():
                self._is_sse = is_field_or_comment(content)
                self._stray_line = self._stray_line or content[:STRAY_LINE_SIZE]
            if self.on_skipped_line is not None:
                self.on_skipped_line(content)

    def _add_data(self, value: bytes) -> None:
        if self._data is None:
            self._data = bytearray(value)
            self.frame_offset = self._line_offset
        else:
            self._data += b"\n" + value

    def _bom_size(self, line: bytes) -> int:
        return len(BOM_UTF8) if self._line_offset == 0 and line.startswith(BOM_UTF8) else 0

    def _check_data_size(self, value_size: int) -> None:
        if value_size + (0 if self._data is None else len(self._data) + 1) > self._cap:
            raise self._too_large()

    def _check_other_size(self, line_size: int) -> None:
        if line_size > self._cap + len(_DATA_PREFIX):
            raise self._too_large()

    def _too_large(self) -> Exception:
        offset = self._line_offset if self._data is None else self.frame_offset
        return frame_too_large(offset, self._cap)

    def _check_utf8(self, line: bytes, ends_body: bool) -> None:
        try:
            line.decode()
        except UnicodeDecodeError as error:
            raise bad_utf8(error, self._line_offset, ends_body) from None


def is_field_or_comment(line: bytes) -> bool:
    """Tells from its first bytes whether a line belongs to an event stream."""
    return line[:6].partition(b":")[0] in (b"", b"data", b"event", b"id", b"retry")


def with_field(
    line: str, event: str | None, last_id: str | None, retry: int | None
) -> tuple[str | None, str | None, int | None]:
    """Returns the `event`, `id` and `retry` fields as they are once `line` has been read."""
    name, _, value = line.partition(":")
    value = value.removeprefix(" ")
    if name == "event":
        event = value
    elif name == "id" and "\0" not in value:
        last_id = value
    elif name == "retry" and _is_milliseconds(value):
        retry = int(value)
    return event, last_id, retry


def _is_milliseconds(value: str) -> bool:
    return len(value) <= _MAX_RETRY_DIGITS and value.isascii() and value.isdigit()


def frame_too_large(offset: int, cap: int) -> FrameTooLargeError:
    message = f"the frame at byte {offset} is larger than max_frame_size ({cap} bytes)"
    return FrameTooLargeError(f"{message}, or lacks the blank line that ends it", offset=offset)


def bad_utf8(error: UnicodeDecodeError, line_offset: int, ends_body: bool) -> Exception:
    """Returns the error for bytes that are not UTF-8, or for a last character that was cut."""
    offset = line_offset + error.start
    if ends_body and error.reason == "unexpected end of data":
        message = f"the body ended inside the character at byte {offset}"
        return TruncatedRunError(message, offset=offset)
    return DecodeError(f"invalid UTF-8 at byte {offset}", offset=offset)


def looks_like_protobuf() -> DecodeError:
    """Returns the error for a body that starts with a zero byte.

    No text starts with one, and the length prefix of every frame under 16 MiB does.
    """
    message = "the body looks like protobuf, not SSE, but its content type does not say so"
    return DecodeError(message, offset=0)


def not_sse(first_line: bytes) -> DecodeError:
    """Returns the error for a body with no SSE field, which says what the body looks like."""
    looks = {b"{": "JSON or JSON lines", b"[": "a JSON array", b"<": "an HTML page"}
    looks_like = looks.get(first_line.lstrip()[:1])
    what = f"looks like {looks_like}, not" if looks_like else "is not"
    message = f"the body {what} an event stream: no line is an SSE field"
    shown = quote(first_line.decode(errors="ignore"))
    return DecodeError(f"{message}, and the first is {shown}", offset=0)
