"""Replaces the secrets in one text, which may arrive in pieces, and keeps JSON text valid.

`RedactedText` gives out each piece at once, except for an end that more text could turn into a
secret. A key that is known only by its prefix may be of any length, so it is replaced as soon as it
is long enough, and its rest is dropped as it arrives. The search goes on inside each match, so that
secrets which overlap are replaced together, by one marker.

A tool call's arguments are JSON text, and so are many results. A plain replacement would break such
a text in two places: inside an escape, and in a number. So while a text looks like JSON, a small
lexer follows it, and a replacement takes in the whole escape or number that the secret is part of.
"""

from agui_codec.pipeline import secret_finder
from agui_codec.pipeline.secret_finder import SecretFinder

REDACTED = "[redacted]"
# No more of a number is held back, so that endless digits take linear time.
_LONGEST_NUMBER = 64
_DEEPEST_STRING = 8
_CONTAINER_BITS = 2**30 - 1


class JsonLexer:
    """Tracks whether a text's current place is in a string, an escape, a number or an object's key.

    A text counts as JSON if it starts with a bracket or a brace. So does the text inside one of its
    strings, since tools often put JSON into a string of other JSON. The lexer validates nothing.
    """

    def __init__(self) -> None:
        # This many strings are open. Bit n says that the text inside n strings is JSON.
        self.depth = self._json_depths = 0
        # This many characters of an unfinished escape or number have been read.
        self.token_size = 0
        self.is_in_number = self.is_in_object_key = self._expects_object_key = False
        # Each open container has a bit, which is set for an object. The innermost is the lowest.
        self._containers = 0
        self._is_at_start = True
        self._backslashes = self._digits_to_come = 0

    def is_between_strings(self) -> bool:
        """Tells whether the current place is in JSON, but outside that JSON's strings."""
        return self._json_depths >> self.depth & 1 != 0

    def read(self, text: str, start: int, end: int) -> None:
        for at in range(start, end):
            if not (self._json_depths or self._is_at_start):
                break
            character = text[at]
            if self._digits_to_come and character in "0123456789abcdefABCDEF":
                self._digits_to_come -= 1
                self.token_size = self.token_size + 1 if self._digits_to_come else 0
            elif character == "\\":
                self._read_backslash()
            else:
                self._read_other(character)

    def _read_backslash(self) -> None:
        self._backslashes += 1
        self._digits_to_come, self.is_in_number = 0, False
        # Each string around it doubles the backslashes that make up a whole one.
        self.token_size = self._backslashes % (1 << self.depth)

    def _read_other(self, character: str) -> None:
        self._digits_to_come = 0
        if character == '"':
            self._read_quote()
        elif self._is_at_start and character not in " \t\r\n" and not self.token_size:
            self._is_at_start = False
            self._json_depths |= (character in "[{") << self.depth
        if character in "{[,:]}" and self.is_between_strings():
            self._read_punctuation(character)
        self._read_token(character)
        self._backslashes = 0

    def _read_punctuation(self, character: str) -> None:
        if character in "{[":
            self._containers = (self._containers << 1 | (character == "{")) & _CONTAINER_BITS
        elif character in "]}":
            self._containers >>= 1
        self._expects_object_key = character in "{," and self._containers & 1 != 0

    def _read_token(self, character: str) -> None:
        """Updates `token_size` and `is_in_number` for a character that is not a backslash."""
        was_in_number = self.is_in_number
        is_escaped = self._backslashes > 0 and self.token_size > 0
        self.is_in_number = self.is_between_strings() and (
            character in "0123456789-" or (was_in_number and character in "+.eE")
        )
        if is_escaped and character == "u":
            self.token_size, self._digits_to_come = self.token_size + 1, 4
        elif self.is_in_number:
            self.token_size = self.token_size + 1 if was_in_number else 1
        else:
            self.token_size = 0

    def _read_quote(self) -> None:
        """Opens a string, or closes as many as the backslashes before the quote say."""
        # A quote that stands inside n strings has 2^n - 1 backslashes of its own.
        inside = 0
        while inside <= self.depth and self._backslashes >> inside & 1:
            inside += 1
        self._is_at_start = inside == self.depth < _DEEPEST_STRING and self.is_between_strings()
        self.depth = self.depth + 1 if self._is_at_start else min(inside, self.depth)
        self.is_in_object_key = self._is_at_start and self._expects_object_key
        self._json_depths &= (2 << self.depth) - 1


class RedactedText:
    """Redacts a text as it arrives. It stores only the end that the search still needs."""

    def __init__(self, finder: SecretFinder) -> None:
        self._finder = finder
        self._lexer = JsonLexer()
        self._text = ""
        # These are places in `_text`. The search goes on from `_start`, and all that lies before
        # `_sent` has been given out or replaced. The lexer has read up to `_lexed`.
        self._start = self._sent = self._lexed = 0
        # A key or a number is replaced as soon as it is known, and its rest is then skipped.
        self._is_in_key = self._is_in_number = False
        # The latest key has been skipped up to this place.
        self._key_end = 0
        # If a replacement was the last thing given out, a secret that overlaps it needs no other.
        self._ends_in_marker = False
        self._object_key_count = 0

    def add(self, delta: str) -> str:
        """Takes the next piece, and returns the text that can now go out, with secrets replaced."""
        if self._lets_through(delta):
            return delta
        self._text += delta
        pieces: list[str] = []
        undecided = self._replace_secrets(pieces, secret_finder.GROWING)
        if undecided > self._sent:
            self._send_up_to(self._start_of_token(undecided), pieces)
        self._forget_sent()
        return "".join(pieces)

    def _lets_through(self, delta: str) -> bool:
        """Adds a delta and returns True if all of it can go out unchanged, as nearly all can."""
        if self.may_be_in_secret() or self._sent < len(self._text) or not delta:
            return False
        # The search below does not see the earlier text. If the delta's first letter ends a
        # terminal's escape, it would miss a key that starts right behind that letter.
        if self._text and secret_finder.ends_terminal_escape(self._text[-1], delta[0]):
            return False
        if self._finder.wanted.has_number and delta[-1] in secret_finder.NUMBER_CHARACTERS:
            return False
        if self._finder.find(delta, 0, secret_finder.GROWING) < len(delta):
            return False
        self._lexer.read(delta, 0, len(delta))
        self._text = delta[-secret_finder.LOOKBEHIND :]
        self._start = self._sent = self._lexed = len(self._text)
        self._key_end = 0
        return True

    def release(self, extent: int) -> str:
        """Returns what was held back, as if the text had ended. It may still go on afterwards.

        `extent` is `MAYBE_CUT` or `WHOLE`, as for `SecretFinder.find`.
        """
        start, is_in_key, key_end = self._start, self._is_in_key, self._key_end
        pieces: list[str] = []
        self._is_in_key = False
        self._replace_secrets(pieces, extent)
        self._send_up_to(len(self._text), pieces)
        self._start, self._is_in_key, self._key_end = start, is_in_key, key_end
        return "".join(pieces)

    def may_be_in_secret(self) -> bool:
        """Tells whether more text could turn the end of this one into part of a secret."""
        return self._is_in_key or self._is_in_number or self._start < len(self._text)

    def _replace_secrets(self, pieces: list[str], extent: int) -> int:
        """Adds the text up to the last secret to `pieces`. Returns where undecided text starts."""
        finder = self._finder
        while True:
            self._skip_rest_of_secret()
            self._start = finder.find(self._text, self._start, extent)
            if finder.end < 0:
                return self._first_undecided()
            if finder.end > self._sent:
                self._replace(self._start, finder.end, pieces)
            if finder.is_key and finder.end > self._key_end:
                self._is_in_key, self._key_end = True, finder.end
            # Another secret may begin inside this one, and reach beyond it.
            self._start += 1

    def _first_undecided(self) -> int:
        return min(self._start, self._key_end) if self._is_in_key else self._start

    def _replace(self, begin: int, end: int, pieces: list[str]) -> None:
        """Adds the text before a secret to `pieces`, and then the marker that replaces it.

        The secret is widened to the start of the escape or number that it begins in. Its own start
        may have been given out already, by `release`, or replaced as part of another secret.
        """
        is_cut = begin < self._sent
        shares_marker = is_cut and self._ends_in_marker
        begin = max(begin, self._sent)
        self._lex_up_to(begin)
        lexer, secret = self._lexer, self._text[begin:end]
        is_number = lexer.is_between_strings() and not secret.strip(secret_finder.NUMBER_CHARACTERS)
        if is_number or not lexer.is_in_number:
            is_cut = is_cut or begin - lexer.token_size < self._sent
            begin = max(begin - lexer.token_size, self._sent)
        pieces.append(self._text[self._sent : begin])
        # Where the start of a number has gone out, leaving out its rest keeps it a number.
        if not (shares_marker or (is_number and is_cut)):
            pieces.append(self._marker(is_number or secret[0] in "{["))
        self._lex_up_to(end)
        if not (is_number or lexer.is_in_number) and secret[-1] == "\\":
            pieces.append("\\" * lexer.token_size)  # What follows needs the start of its escape.
        self._sent, self._is_in_number, self._ends_in_marker = end, is_number, True

    def _marker(self, is_json_value: bool) -> str:
        """Returns the replacement, which is quoted for a JSON value, and numbered in a key."""
        lexer = self._lexer
        if is_json_value and lexer.is_between_strings():
            quote = "\\" * ((1 << lexer.depth) - 1) + '"'
            return quote + REDACTED + quote
        if not lexer.is_in_object_key:
            return REDACTED
        # Two keys that became equal would lose one of their values.
        self._object_key_count += 1
        return REDACTED if self._object_key_count == 1 else f"{REDACTED}[{self._object_key_count}]"

    def _skip_rest_of_secret(self) -> None:
        """Passes over as much of the rest of a replaced key or number as has arrived."""
        text = self._text
        if self._is_in_key:
            self._key_end = self._finder.end_of_key(text, self._key_end)
            self._sent = max(self._sent, self._key_end)
            self._is_in_key = self._finder.ran_out
        if self._is_in_number and not self._is_in_key:
            while self._sent < len(text) and text[self._sent] in secret_finder.NUMBER_CHARACTERS:
                self._sent += 1
            self._is_in_number = self._sent == len(text)

    def _start_of_token(self, at: int) -> int:
        """Returns from where to hold back, if a secret may begin at `at` or in what follows."""
        self._lex_up_to(at)
        size = self._lexer.token_size
        if self._lexer.is_in_number and (
            size > _LONGEST_NUMBER or not self._finder.wanted.has_number
        ):
            return at
        return max(at - size, self._sent)

    def _send_up_to(self, end: int, pieces: list[str]) -> None:
        pieces.append(self._text[self._sent : end])
        self._ends_in_marker = self._ends_in_marker and end == self._sent
        self._sent = end
        self._lex_up_to(end)

    def _lex_up_to(self, end: int) -> None:
        self._lexer.read(self._text, self._lexed, end)
        self._lexed = max(self._lexed, end)

    def _forget_sent(self) -> None:
        """Drops the text that has gone out, but for the end that the finder looks back at."""
        self._lex_up_to(self._sent)
        count = max(min(self._first_undecided(), self._sent) - secret_finder.LOOKBEHIND, 0)
        self._text = self._text[count:]
        self._start, self._sent = self._start - count, self._sent - count
        self._lexed, self._key_end = self._lexed - count, max(self._key_end - count, 0)


def redacted(finder: SecretFinder, text: str, extent: int) -> str:
    """Returns a whole text without its secrets. If it has none, that is the same object."""
    if finder.find(text, 0, extent) == len(text):
        return text
    whole = RedactedText(finder)
    return whole.add(text) + whole.release(extent)
