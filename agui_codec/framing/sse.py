"""Server-Sent Events framing, Python engine."""

from codecs import BOM_UTF8
from collections.abc import Iterator

from agui_codec._base.limits import STRAY_LINE_SIZE, checked_frame_size
from agui_codec.framing import faults
from agui_codec.framing.sse_fields import is_field_or_comment, with_field

# A chunk is split into lines this much at a time, so a huge one is never held twice.
_WINDOW = 64 * 1024
_LINE_ENDS = (b"\n", b"\r")
_DATA_PREFIX = b"data: "
# Enough of a line to tell its field and where its value starts.
_HEAD_SIZE = len(BOM_UTF8 + _DATA_PREFIX)


class SseFramer:
    """Gives the payload of each frame. `frame_offset` is where its first `data` line starts."""

    def __init__(self, max_frame_size: int, keeps_fields: bool = False) -> None:
        self.event: str | None = None
        self.id: str | None = None
        self.retry: int | None = None
        self.frame_offset = self.frame_size = 0
        self._cap = checked_frame_size(max_frame_size)
        self._keeps_fields = keeps_fields
        self._line_offset = 0
        self._is_sse = False
        self._stray_line = b""
        self._partial_line = bytearray()
        self._after_cr = False
        self._data: bytearray | None = None

    def read(self, chunk: bytes) -> Iterator[str]:
        for start in range(0, len(chunk), _WINDOW):
            # Unlike str.splitlines, this splits on LF, CRLF and CR alone.
            lines = self._skip_split_crlf(chunk[start : start + _WINDOW]).splitlines(True)
            unfinished = b"" if not lines or lines[-1].endswith(_LINE_ENDS) else lines.pop()
            if lines:
                yield from self._read_lines(lines)
            if unfinished:
                self._hold(unfinished)

    def read_end(self) -> Iterator[str]:
        if self._partial_line:
            self._read_line(self._take_partial_line(), ends_body=True)
        if self._data is not None:
            yield self._dispatch(self._data)
        elif self._stray_line and not (self._is_sse or self._keeps_fields):
            raise faults.not_sse(self._stray_line)

    def _skip_split_crlf(self, window: bytes) -> bytes:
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
                # Nearly every line of an AG-UI stream, spared the calls below.
                self._data, self.frame_offset = bytearray(line[6:]), self._line_offset
                if len(self._data) > self._cap:
                    raise self._too_large()
            elif line:
                self._read_line(line)
            else:
                if self._data is not None:
                    yield self._dispatch(self._data)
                self.event = None
            self._line_offset += len(ended_line)

    def _dispatch(self, data: bytearray) -> str:
        self._data, self.frame_size, self._is_sse = None, len(data), True
        return data.decode()

    def _hold(self, piece: bytes) -> None:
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
            self._check_utf8(line, ends_body)
            if self._keeps_fields:
                fields = with_field(content.decode(), self.event, self.id, self.retry)
                self.event, self.id, self.retry = fields
            elif not self._is_sse and content.strip():
                self._is_sse = is_field_or_comment(content)
                self._stray_line = self._stray_line or content[:STRAY_LINE_SIZE]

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
        return faults.frame_too_large(offset, self._cap)

    def _check_utf8(self, line: bytes, ends_body: bool) -> None:
        try:
            line.decode()
        except UnicodeDecodeError as error:
            raise faults.bad_utf8(error, self._line_offset, ends_body) from None
