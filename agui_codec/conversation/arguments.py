"""Reads the arguments of a tool call, which are JSON text that may be unfinished or malformed."""

import json
import re

from agui_codec._base.hints import Json
from agui_codec.wire.json_payload import JSON_WHITESPACE, parse_value

# Longer arguments without brackets or quotes are not parsed to see whether they are complete.
_LONGEST_BARE_VALUE = 64

# The groups are a string as far as its last whole character, its closing quote, a bracket or a
# separator, and a number or a literal.
_TOKEN = re.compile(
    r'("[^"\\]*(?:\\(?:u[0-9a-fA-F]{4}|[^u])[^"\\]*)*)(")?|([][{}:,])|([^][{}:,"\s]+)'
)
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_CLOSERS = {"{": "}", "[": "]"}


class BracketScanner:
    """Follows the brackets and quotes of JSON text that grows, and reads each character once."""

    def __init__(self) -> None:
        self._length = self._depth = 0
        self._in_string = self._is_escaped = self._has_opened = False

    def is_unclosed(self, text: str) -> bool:
        """Tells whether the text ends inside a string, an array or an object."""
        self._read(text)
        return self._depth > 0 or self._in_string

    def is_in_string(self, text: str) -> bool:
        """Tells whether the text ends inside a string."""
        self._read(text)
        return self._in_string

    def is_whole(self, text: str) -> bool:
        """Tells whether the text holds a value that has ended."""
        if self.is_unclosed(text):
            return False
        return self._has_opened or (len(text) <= _LONGEST_BARE_VALUE and _is_json(text))

    def _read(self, text: str) -> None:
        unread = text[self._length :]
        self._length = len(text)
        for character in unread:
            if self._is_escaped:
                self._is_escaped = False
            elif self._in_string:
                self._in_string, self._is_escaped = character != '"', character == "\\"
            elif character == '"':
                self._in_string = self._has_opened = True
            elif character in "{[":
                self._depth += 1
                self._has_opened = True
            elif character in "}]":
                self._depth -= 1


def is_blank(text: str) -> bool:
    """Tells whether the text is empty or only JSON's whitespace."""
    return not text.strip(JSON_WHITESPACE)


def canonical(text: str) -> str:
    """Returns the same text for any two spellings of one JSON value. No arguments count as `{}`."""
    try:
        value = {} if is_blank(text) else parse_value(text)
    except ValueError:
        return text
    return json.dumps(_with_integers(value), sort_keys=True)


def parse_so_far(text: str) -> Json:
    """Closes unfinished JSON and parses it. Blank text gives `{}`, and malformed text None.

    A string, a number or a literal that has begun is kept. A key without a value is left out.
    """
    if is_blank(text):
        return {}
    try:
        value: Json = parse_value(text)
    except ValueError:
        try:
            value = parse_value(_closed(text))
        except ValueError:
            return None
    return value


def _closed(text: str) -> str:
    closers: list[str] = []
    # The text up to `end` needs only `tail` and the closing brackets.
    end, tail, is_key = 0, "", False
    for token in _TOKEN.finditer(text):
        string, quote, mark, word = token.groups()
        if string and not quote:
            if not is_key:
                end, tail = token.start(), _closed_string(string)
            break
        if word and token.end() == len(text):
            if not is_key and (tail := _finished_word(word)):
                end = token.start()
        elif mark in (",", ":"):
            is_key = mark == "," and closers[-1:] == ["}"]
        elif mark:
            end, is_key = token.end(), mark == "{"
            if mark in _CLOSERS:
                closers.append(_CLOSERS[mark])
            else:
                del closers[-1:]
        elif word or not is_key:
            end = token.end()
    return text[:end] + tail + "".join(reversed(closers))


def _closed_string(start: str) -> str:
    """Leaves out the first half of an escaped emoji, which no terminal or encoder would take."""
    value = parse_value(start + '"')
    return json.dumps(value[:-1] if "\ud800" <= value[-1:] <= "\udbff" else value)


def _finished_word(start: str) -> str:
    for literal in ("true", "false", "null"):
        if literal.startswith(start):
            return literal
    number = _NUMBER.match(start)
    return number[0] if number else ""


def _is_json(text: str) -> bool:
    try:
        parse_value(text)
    except ValueError:
        return False
    return True


def _with_integers(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _with_integers(member) for key, member in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
