"""Splits JSON lines and JSON arrays into their values, and holds only one value at a time."""

import re
from collections.abc import Callable, Iterator

from agui_codec._base.reporting import quote
from agui_codec.errors import DecodeError, FrameTooLargeError, TruncatedRunError

# The bytes of a BOM count as space, since files that were joined have one in the middle too.
_SPACE = re.compile(rb"[ \t\r\n\xef\xbb\xbf]*")
_LINE_END = re.compile(rb"[\r\n]")
_ITEM_END = re.compile(rb"[\r\n,\]]")
_START_OF_AN_EVENT = re.compile(rb'\{\s*("|\Z)|\Z')
_TO_BRACKET = re.compile(rb'[^"{}\[\]]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"{}\[\]]*)*', re.DOTALL)
_TO_QUOTE = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)

# Takes a chunk and a position in it. Returns where the value ends, or None if it goes on.
_FindEnd = Callable[[bytes, int], int | None]


class JsonSplitter:
    """Iterates over the bytes of each JSON value in `chunks`, without parsing them.

    The latest value starts at `offset`, on `line`. In an array, `item` is its number, from 1.
    """

    def __init__(self, chunks: Iterator[bytes], max_size: int) -> None:
        self.offset = self.item = 0
        self.line = 1
        self._chunks = chunks
        self._max_size = max_size
        self._chunk = b""
        self._at = self._offset_here = 0
        self._line_here = 1

    @property
    def place(self) -> str:
        return f"line {self.line}, item {self.item}" if self.item else f"line {self.line}"

    def __iter__(self) -> Iterator[bytes]:
        while first := self._begin():
            if first == b"[":
                yield from self._items()
            else:
                yield self._line_or_object()

    def _line_or_object(self) -> bytes:
        value = self._take(_before(_LINE_END))
        brackets = _BracketMatcher()
        if not value.startswith(b"{") or brackets.find_end(value, 0) is not None:
            return value
        # An indented object goes on. A broken line is followed by the next event.
        if self._peek() == b"{":
            return value
        return self._take_closed(brackets, value + b"\n")

    def _items(self) -> Iterator[bytes]:
        self._advance(self._at + 1)
        while (first := self._begin()) != b"]":
            self.item += 1
            if first in (b"{", b"[", b""):
                yield self._take_closed(_BracketMatcher(), b"")
            else:
                yield self._take(_before(_ITEM_END))
            self._pass_comma()
        self._advance(self._at + 1)
        self.item = 0

    def _pass_comma(self) -> None:
        found = self._peek()
        if found == b",":
            self._advance(self._at + 1)
        elif found not in (b"]", b""):
            problem = f"expected a comma or the end of the array, got {quote(found)}"
            raise DecodeError(f"line {self._line_here}: {problem}", offset=self._offset_here)

    def _begin(self) -> bytes:
        first = self._peek()
        if first or self.item:
            self.offset, self.line = self._offset_here, self._line_here
        return first

    def _peek(self) -> bytes:
        """Skips any space and returns the next byte, or no byte at the end of the input."""
        while self._has_more():
            self._advance(_end_of(_SPACE, self._chunk, self._at))
            if self._at < len(self._chunk):
                break
        return self._chunk[self._at : self._at + 1]

    def _take_closed(self, brackets: "_BracketMatcher", start: bytes) -> bytes:
        value = self._take(brackets.find_end, start)
        if not brackets.is_closed and _START_OF_AN_EVENT.match(value):
            raise TruncatedRunError(
                f"the input ended inside the JSON at {self.place}", offset=self.offset
            )
        return value

    def _take(self, find_end: _FindEnd, start: bytes = b"") -> bytes:
        value, end = bytearray(start), None
        while end is None and self._has_more():
            end = find_end(self._chunk, self._at)
            value += self._chunk[self._at : end]
            self._advance(len(self._chunk) if end is None else end)
            if len(value) > self._max_size:
                problem = f"is larger than max_frame_size ({self._max_size} bytes)"
                raise FrameTooLargeError(f"the event at {self.place} {problem}", offset=self.offset)
        return bytes(value)

    def _has_more(self) -> bool:
        if self._at == len(self._chunk):
            self._chunk, self._at = next(self._chunks, b""), 0
        return bool(self._chunk)

    def _advance(self, end: int) -> None:
        self._line_here += self._chunk.count(b"\n", self._at, end)
        self._offset_here += end - self._at
        self._at = end


class _BracketMatcher:
    """Finds the bracket that closes the first one, across chunks."""

    def __init__(self) -> None:
        self.is_closed = False
        self._depth = 0
        self._in_string = self._is_escaped = False

    def find_end(self, chunk: bytes, at: int) -> int | None:
        at, self._is_escaped = at + self._is_escaped, False
        while (at := self._next_mark(chunk, at)) < len(chunk):
            found, at = chunk[at : at + 1], at + 1
            if found == b'"':
                self._in_string = not self._in_string
            elif found == b"\\":
                self._is_escaped = True
            else:
                self._depth += 1 if found in b"{[" else -1
                if not self._depth:
                    self.is_closed = True
                    return at
        return None

    def _next_mark(self, chunk: bytes, at: int) -> int:
        return _end_of(_TO_QUOTE if self._in_string else _TO_BRACKET, chunk, at)


def _before(pattern: re.Pattern[bytes]) -> _FindEnd:
    return lambda chunk, at: found.start() if (found := pattern.search(chunk, at)) else None


def _end_of(pattern: re.Pattern[bytes], chunk: bytes, at: int) -> int:
    found = pattern.match(chunk, at)
    return found.end() if found else at
