"""Whether a tool call's arguments are whole, or were cut off."""

from agui_codec._base.objects import JsonObject
from agui_codec._base.payload import JSON_WHITESPACE, parse_value

# A key of a call's metadata. Its arguments were cut off, whether or not they show it.
CUT_OFF = "agui_codec.cutOff"

_LONGEST_BARE_VALUE = 64


class Scan:
    """Follows the brackets of a text that grows, and reads each character once."""

    def __init__(self) -> None:
        self._length = self._depth = 0
        self._in_string = self._is_escaped = self._has_opened = False

    def is_unclosed(self, text: str) -> bool:
        self._read(text)
        return self._depth > 0 or self._in_string

    def is_whole(self, text: str) -> bool:
        if self.is_unclosed(text):
            return False
        return self._has_opened or (len(text) <= _LONGEST_BARE_VALUE and _parsed(text) is not text)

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
    return not text.strip(JSON_WHITESPACE)


def are_alike(first: JsonObject, second: JsonObject) -> bool:
    """Two functions. A snapshot may spell the same arguments differently."""
    if first["name"] != second["name"]:
        return False
    return repr(_parsed(first["arguments"])) == repr(_parsed(second["arguments"]))


def _parsed(text: str) -> object:
    """The text itself if it is not JSON."""
    try:
        return parse_value(text)
    except ValueError:
        return text
