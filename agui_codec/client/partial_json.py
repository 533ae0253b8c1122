"""Parses the arguments of a tool call while they are still arriving, for display.

Each character is read once, and the value so far can be had after any delta. An array or an object
that has ended never changes again, so all later values share it. Only those that are still open are
copied, and the value of one moment therefore stays as it was.
"""

import re
from typing import Any

from agui_codec._base.limits import MAX_DEPTH
from agui_codec.wire.json_payload import parse_value

# After any whitespace, the groups are a mark, a number or a literal, or the end of the text.
_TOKEN = re.compile(r'[ \t\n\r]*(?:([][{}:,"])|([^][{}:," \t\n\r]+)|\Z)')
# The groups are a string's whole characters, and its closing quote or an escape that has begun.
_STRING = re.compile(r'([^"\\]*(?:\\(?:u[0-9a-fA-F]{4}|[^u])[^"\\]*)*)("|(?:\\u?\w{0,3})?\Z)?')
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_ESCAPE_LENGTH = len(r"\ud83d")
# What may come next is a string of punctuation marks, in which these two letters stand for a value
# and a key.
_VALUE, _KEY = "v", "k"


class PartialJson:
    """An incremental parser for unfinished JSON. `length` counts the characters fed to it."""

    def __init__(self) -> None:
        self.length = 0
        # These are the open arrays and objects, after a list that receives the whole value. For
        # each object, `_keys` has the key of the member that is being read.
        self._open: list[Any] = [[]]
        self._keys = [""]
        self._expected = _VALUE
        # This is the string that is open, if one is.
        self._string: str | None = None
        # This is a number, a literal or an escape that the next delta may continue.
        self._unread = ""
        self._is_malformed = False

    def feed(self, delta: str) -> None:
        """Reads more of the text."""
        self.length += len(delta)
        text, self._unread, position = self._unread + delta, "", 0
        try:
            while position < len(text) and not self._is_malformed:
                read = self._read_token if self._string is None else self._read_string
                position = read(text, position)
        except ValueError:
            self._is_malformed = True

    def value(self) -> Any:
        """Returns the value so far, as if closed. Blank text gives `{}`, and malformed text None.

        A string, a number or a literal that has begun is kept. A key without a value is left out.
        """
        if self._is_malformed:
            return None
        try:
            inner = self._unfinished_value()
        except ValueError:
            return None
        for container, key in zip(reversed(self._open), reversed(self._keys), strict=True):
            copy = container.copy()
            for value in inner:
                _put(copy, key, value)
            inner = [copy]
        if inner[0]:
            return inner[0][0]
        return None if self._unread else {}

    def _unfinished_value(self) -> list[Any]:
        """Returns a list of the string, number or literal that has begun, or an empty one."""
        if self._string is not None:
            return [] if _KEY in self._expected else [self._string]
        if not self._unread:
            return []
        for literal in ("true", "false", "null"):
            if literal.startswith(self._unread):
                return [parse_value(literal)]
        number = _NUMBER.match(self._unread)
        return [parse_value(number[0])] if number else []

    def _read_token(self, text: str, position: int) -> int:
        token: Any = _TOKEN.match(text, position)
        mark, word = token.groups()
        if mark:
            self._take_mark(mark)
        elif word:
            self._expect(_VALUE)
            if token.end() == len(text):
                self._unread = word
            else:
                self._add(parse_value(word))
        return int(token.end())

    def _take_mark(self, mark: str) -> None:
        if mark == '"':
            self._expect(_KEY if _KEY in self._expected else _VALUE)
            self._string = ""
        elif mark in "[{":
            self._expect(_VALUE)
            if len(self._open) > MAX_DEPTH:
                raise ValueError("the value is nested too deeply")
            self._open.append([] if mark == "[" else {})
            self._keys.append("")
            self._expected = _VALUE + "]" if mark == "[" else _KEY + "}"
        elif mark in "]}":
            self._expect(mark)
            self._keys.pop()
            self._add(self._open.pop())
        else:
            self._expect(mark)
            self._expected = _KEY if "}" in self._expected else _VALUE

    def _read_string(self, text: str, position: int) -> int:
        found: Any = _STRING.match(text, position)
        characters, ending = found.groups()
        if ending is None:
            raise ValueError("the string has a malformed escape")
        added = parse_value(f'"{characters}"')
        if ending != '"':
            self._unread = ending
            # The first half of an emoji waits for the second, since no terminal would take it.
            if "\ud800" <= added[-1:] <= "\udbff":
                size = 1 if characters[-1] == added[-1] else _ESCAPE_LENGTH
                added, self._unread = added[:-1], characters[-size:] + ending
        # With no other reference to it, the string grows in place.
        string, self._string = self._string or "", None
        string += added
        if ending != '"':
            self._string = string
        elif _KEY in self._expected:
            self._keys[-1], self._expected = string, ":"
        else:
            self._add(string)
        return int(found.end())

    def _expect(self, kind: str) -> None:
        if kind not in self._expected:
            raise ValueError("the text is not JSON")

    def _add(self, value: Any) -> None:
        container = self._open[-1]
        _put(container, self._keys[-1], value)
        closer = "}" if type(container) is dict else "]"
        self._expected = "," + closer if len(self._open) > 1 else ""


def parse_so_far(text: str) -> Any:
    """Returns what `PartialJson` makes of a text, as a value that nothing else shares."""
    try:
        return parse_value(text)
    except ValueError:
        parser = PartialJson()
        parser.feed(text)
        return parser.value()


def _put(container: Any, key: str, value: object) -> None:
    if type(container) is dict:
        container[key] = value
    else:
        container.append(value)
