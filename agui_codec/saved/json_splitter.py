"""Splits saved JSON into the bytes of each event, without parsing it or holding all of it.

Events stand one after another, as in JSON lines, or in an array. An array may hold further arrays,
one for each run. An object that has an `events` array and no `type` is a *wrapper*, which stands
for that array.

Only its keys tell a wrapper from an event. So every object is first taken as if it were an event,
up to the size that an event may have. If it proves to be a wrapper, its bytes from the array on are
put back and read again. A wrapper may therefore be of any size.

Finding an event's end here costs ten times as much as the native decoder's reading of it. So the
splitter can offer that decoder a *stretch* before each object. The decoder reads events from there
for as long as it is sure of them, and leaves the rest, and so every error, to the splitter.
"""

import re
from collections.abc import Callable, Generator, Iterator
from typing import NamedTuple

from agui_codec._base.reporting import quote
from agui_codec.errors import DecodeError, FrameTooLargeError, TruncatedRunError

# The bytes of a BOM count as space, since files that were joined have one in the middle too.
_NOT_SPACE = re.compile(rb"[^ \t\r\n\xef\xbb\xbf]")
_LINE_END = re.compile(rb"[\r\n]")
_ITEM_END = re.compile(rb"[\r\n,\]]")
_START_OF_AN_EVENT = re.compile(rb'\{\s*("|\Z)|\Z')
_TO_BRACKET = re.compile(rb'[^"{}\[\]]*(?:"[^"\\]*(?:\\.[^"\\]*)*"[^"{}\[\]]*)*', re.DOTALL)
_TO_QUOTE = re.compile(rb'[^"\\]*(?:\\.[^"\\]*)*', re.DOTALL)
_TYPE_OR_EVENTS = re.compile(rb'"(?:(?P<type>type)"\s*:|events"\s*:\s*(?=\[))')

# `re` keeps about 100 bytes for each escape or string that it has matched, until the match ends. So
# it is shown only this many bytes at a time. Bytes that are put back are cut to the same size.
_WINDOW = 16 * 1024
# The rest of a chunk is joined to the next one only up to this size, which bounds the copying.
_LONGEST_JOINED = 64 * 1024
# Arrays are opened to this depth. A deeper one is given whole, and then refused as no event.
_MAX_LEVELS = 4

# Takes a chunk and a position in it. Returns where the value ends, or None if it goes on.
_FindEnd = Callable[[bytes, int], int | None]


class Stretch(NamedTuple):
    """A place in a chunk where events may follow each other, one to a line or in an array.

    Its reader calls `end` with the numbers of bytes, events and LFs that it has read.
    """

    chunk: bytes
    start: int
    is_in_array: bool
    end: Callable[[int, int, int], None]


class JsonSplitter:
    """Iterates over the bytes of each value in `chunks` that should be an event.

    The latest value starts at `offset`, on `line`. In an array, `item` is its number, from 1, which
    counts on through nested arrays. Iterating raises `FrameTooLargeError` for a value over
    `max_size`, `TruncatedRunError` if the input ends inside JSON, and `DecodeError` for an array
    that lacks a comma. With `offers_stretches`, a `Stretch` comes before each object.
    """

    def __init__(self, chunks: Iterator[bytes], max_size: int, offers_stretches: bool) -> None:
        self.offset = self.item = self.read_in_stretches = 0
        self._offers_stretches = offers_stretches
        self.line = 1
        self._chunks = chunks
        self._max_size = max_size
        self._chunk = b""
        self._at = self._offset_here = 0
        self._line_here = 1
        # These pieces come before the next of `chunks`, the last one first.
        self._put_back: list[bytes] = []

    @property
    def place(self) -> str:
        return f"line {self.line}, item {self.item}" if self.item else f"line {self.line}"

    def __iter__(self) -> Iterator[bytearray | Stretch]:
        while first := self._peek():
            self.item = 0
            self._begin()
            if first == b"[":
                yield from self._items(1)
            elif not (yield from self._offer(first, is_in_array=False)):
                yield from self._events_of(*self._line_or_object(), 0)

    def _offer(self, first: bytes, is_in_array: bool) -> Generator[Stretch, None, int]:
        """Offers the stretch that starts here, and returns the number of events read from it."""
        before = self.read_in_stretches
        if self._offers_stretches and first == b"{":
            yield Stretch(self._chunk, self._at, is_in_array, self._end_stretch)
            if self.read_in_stretches == before and self._join_next_chunk(is_in_array):
                yield Stretch(self._chunk, self._at, is_in_array, self._end_stretch)
        return self.read_in_stretches - before

    def _end_stretch(self, size: int, count: int, line_ends: int) -> None:
        self._at += size
        self._offset_here += size
        self._line_here += line_ends
        self.read_in_stretches += count

    def _join_next_chunk(self, is_in_array: bool) -> bool:
        """Lengthens the chunk if it may end inside the next event, and tells whether it did."""
        if len(self._chunk) - self._at > _LONGEST_JOINED:
            return False
        if not is_in_array and _LINE_END.search(self._chunk, self._at):
            return False
        following = self._next_chunk()
        self._chunk, self._at = self._chunk[self._at :] + following, 0
        return bool(following)

    def _line_or_object(self) -> tuple[bytearray, bool]:
        """Takes the next value, and tells whether its brackets were left open."""
        value = self._take(_before(_LINE_END), bytearray())
        brackets = _BracketMatcher()
        if not value.startswith(b"{") or brackets.find_end(value, 0) is not None:
            return value, False
        # An indented object goes on. A broken line is followed by the next event.
        self._take(_before(_NOT_SPACE), value)
        if self._next_byte() == b"{":
            return value, False
        return self._take(brackets.find_end, value), not brackets.is_closed

    def _items(self, level: int) -> Iterator[bytearray | Stretch]:
        self._advance(self._at + 1)
        while (first := self._peek()) != b"]":
            if first == b"[" and level < _MAX_LEVELS:
                yield from self._items(level + 1)
            elif count := (yield from self._offer(first, is_in_array=True)):
                self.item += count
            else:
                self._begin()
                yield from self._events_of(*self._item(first), level)
            self._pass_comma()
        self._advance(self._at + 1)

    def _item(self, first: bytes) -> tuple[bytearray, bool]:
        """Does what `_line_or_object` does, inside an array."""
        if first not in (b"{", b"[", b""):
            return self._take(_before(_ITEM_END), bytearray()), False
        brackets = _BracketMatcher()
        return self._take(brackets.find_end, bytearray()), not brackets.is_closed

    def _events_of(
        self, value: bytearray, is_open: bool, level: int
    ) -> Iterator[bytearray | Stretch]:
        """Yields the value that was just taken, or else the events that it wraps."""
        if level < _MAX_LEVELS and (start := _start_of_wrapped_events(value)) is not None:
            self._rewind(value, start)
            yield from self._items(level + 1)
            self._skip_rest_of_wrapper()
            return
        self.item += level > 0
        if len(value) > self._max_size:
            problem = f"is larger than max_frame_size ({self._max_size} bytes)"
            raise FrameTooLargeError(f"the event at {self.place} {problem}", offset=self.offset)
        if is_open and _START_OF_AN_EVENT.match(value):
            raise self._truncated()
        yield value.rstrip() if value[-1:].isspace() else value

    def _rewind(self, value: bytearray, start: int) -> None:
        """Goes back to `start` in the value that was just taken, and empties that value."""
        self._offset_here -= len(value) - start
        self._line_here -= value.count(b"\n", start)
        if rest := self._chunk[self._at :]:
            self._put_back.append(rest)
        for at in reversed(range(start, len(value), _WINDOW)):
            self._put_back.append(bytes(value[at:]))
            del value[at:]
        value.clear()
        self._chunk, self._at = self._put_back.pop(), 0

    def _skip_rest_of_wrapper(self) -> None:
        brackets = _BracketMatcher(depth=1)
        while not brackets.is_closed:
            if not self._has_more():
                self._begin()
                raise self._truncated()
            self._take(brackets.find_end, bytearray())

    def _pass_comma(self) -> None:
        found = self._peek()
        if found == b",":
            self._advance(self._at + 1)
        elif found not in (b"]", b""):
            problem = f"expected a comma or the end of the array, got {quote(found)}"
            raise DecodeError(f"line {self._line_here}: {problem}", offset=self._offset_here)

    def _truncated(self) -> TruncatedRunError:
        message = f"the input ended inside the JSON at {self.place}"
        return TruncatedRunError(message, offset=self.offset)

    def _begin(self) -> None:
        self.offset, self.line = self._offset_here, self._line_here

    def _peek(self) -> bytes:
        """Skips any space and returns the next byte, or no byte at the end of the input."""
        while self._has_more():
            found = _NOT_SPACE.search(self._chunk, self._at)
            self._advance(found.start() if found else len(self._chunk))
            if found:
                return found[0]
        return b""

    def _next_byte(self) -> bytes:
        return self._chunk[self._at : self._at + 1]

    def _take(self, find_end: _FindEnd, value: bytearray) -> bytearray:
        """Extends `value` to the end that `find_end` finds, or until it is too large."""
        end = None
        while end is None and len(value) <= self._max_size and self._has_more():
            end = find_end(self._chunk, self._at)
            value += self._chunk[self._at : end]
            self._advance(len(self._chunk) if end is None else end)
        return value

    def _has_more(self) -> bool:
        if self._at == len(self._chunk):
            self._chunk, self._at = self._next_chunk(), 0
        return bool(self._chunk)

    def _next_chunk(self) -> bytes:
        return self._put_back.pop() if self._put_back else next(self._chunks, b"")

    def _advance(self, end: int) -> None:
        self._line_here += self._chunk.count(b"\n", self._at, end)
        self._offset_here += end - self._at
        self._at = end


class _BracketMatcher:
    """Finds the bracket that closes the first one, across chunks."""

    def __init__(self, depth: int = 0) -> None:
        self.is_closed = False
        self._depth = depth
        self._in_string = self._is_escaped = False

    @property
    def is_among_own_members(self) -> bool:
        """Whether the bytes so far end within the first bracket, and within nothing else."""
        return self._depth == 1 and not self._in_string

    def find_end(self, chunk: bytes | bytearray, at: int, stop: int | None = None) -> int | None:
        """Reads on from `at`, up to `stop`, and returns the position after the bracket, if any."""
        stop = len(chunk) if stop is None else stop
        for start in range(at, stop, _WINDOW):
            if (end := self._end_in_window(chunk, start, min(start + _WINDOW, stop))) is not None:
                return end
        return None

    def _end_in_window(self, chunk: bytes | bytearray, at: int, stop: int) -> int | None:
        at, self._is_escaped = at + self._is_escaped, False
        while (at := self._next_mark(chunk, at, stop)) < stop:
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

    def _next_mark(self, chunk: bytes | bytearray, at: int, stop: int) -> int:
        found = (_TO_QUOTE if self._in_string else _TO_BRACKET).match(chunk, at, stop)
        return found.end() if found else at


def _start_of_wrapped_events(value: bytearray) -> int | None:
    """Returns the position of a wrapper's array of events, or None if the value is no wrapper."""
    if b'"events"' not in value or not value.startswith(b"{"):
        return None
    brackets, at, start = _BracketMatcher(), 0, None
    for key in _TYPE_OR_EVENTS.finditer(value):
        if brackets.find_end(value, at, key.start()) is not None:
            break
        at = key.start()
        if brackets.is_among_own_members:
            if key["type"]:
                return None
            start = start or key.end()
    return start


def _before(pattern: re.Pattern[bytes]) -> _FindEnd:
    return lambda chunk, at: found.start() if (found := pattern.search(chunk, at)) else None
