"""Finds secrets in a text, however each of their characters is escaped.

Listing a secret's spellings cannot work, since each character may be escaped or not, and escaped
text may be escaped again. Nor can decoding the text first, since nothing says whether `%41` is an
escape or three characters of a secret. So the finder goes through the secret, and asks of each
character whether the text could stand for it at that place: as it is, or with up to four layers of
escapes removed. A layer removes those of JSON, URLs and JSON pointers alike.

The text may be the start of a longer one. The finder therefore also reports a place where a secret
has begun but the text has run out, which is how a stream knows what to hold back.
"""

from agui_codec.errors import ConfigError

# A text's extent says how to treat an end that is the start of a secret. In a GROWING text, more
# may come, so that end is undecided. A MAYBE_CUT text has ended, but perhaps inside a secret, so a
# long enough start counts as one. A WHOLE text, such as a name, must hold all of a secret.
GROWING, MAYBE_CUT, WHOLE = range(3)
_SHORTEST_SECRET = 6
# A MAYBE_CUT text that ends in this many characters of a secret gives too much away.
_TELLING_START = 8
_DEEPEST_ESCAPE = 4
# This many characters before a key decide whether it starts a word.
LOOKBEHIND = 12
NUMBER_CHARACTERS = "0123456789+-.eE"
_NO_CHARACTER = -1
_NO_CANDIDATES: list[tuple[str, bool]] = []
_SHORT_ESCAPES = dict(zip(b"\"'\\/bfnrt", b"\"'\\/\b\f\n\r\t", strict=True))


class Wanted:
    """The secrets and the prefixes to search for. It never changes, so streams can share it."""

    def __init__(self, secrets: list[str], prefixes: list[str], min_length: int) -> None:
        if not secrets and not prefixes:
            raise ConfigError("a SecretRedactor needs secrets or prefixes")
        if type(min_length) is not int or min_length < 1:
            raise ConfigError("min_length must be a positive integer")
        self.min_length = min_length
        # This lists the secrets and the prefixes by their first character. A prefix is marked True.
        self.by_initial: dict[int, list[tuple[str, bool]]] = {}
        self.has_number = False
        for secret in secrets:
            if len(secret) < _SHORTEST_SECRET:
                raise ConfigError(f"a secret must have at least {_SHORTEST_SECRET} characters")
            self.by_initial.setdefault(ord(secret[0]), []).append((secret, False))
            self.has_number = self.has_number or not secret.strip(NUMBER_CHARACTERS)
        for prefix in prefixes:
            self.by_initial.setdefault(ord(prefix[0]), []).append((prefix, True))
        self.may_start = _starts_table(secrets + prefixes)


class SecretFinder:
    """Searches the texts of one stream.

    Its methods leave their further results in attributes, since compiled code would otherwise make
    a tuple for each character. `ran_out` is set by any read beyond the end of the text.
    """

    def __init__(self, wanted: Wanted) -> None:
        self.wanted = wanted
        self.end = self._code = _NO_CHARACTER
        self.is_key = self.ran_out = False
        self._longest_start = self._dots = 0

    def find(self, text: str, start: int, extent: int) -> int:
        """Returns where the first secret from `start` on begins, and sets `end` and `is_key`.

        Of a key it finds only the prefix and `min_length` characters. If `end` is negative, there
        is no secret: the result is the text's length, or in a `GROWING` text the place where more
        text could complete one.
        """
        may_start, last = self.wanted.may_start, len(text) - 1
        for begin in range(start, len(text)):
            bits = may_start[ord(text[begin]) & 255]
            if bits and (begin == last or bits & may_start[256 + (ord(text[begin + 1]) & 255)]):
                self._match_any(text, begin)
                if self.ran_out and extent == GROWING:
                    self.end = -1
                    return begin
                if self._longest_start >= _TELLING_START and extent == MAYBE_CUT:
                    self.end, self.is_key = len(text), False
                if self.end >= 0:
                    return begin
        self.end = -1
        return len(text)

    def end_of_key(self, text: str, at: int) -> int:
        """Returns where a key that goes on at `at` ends. `ran_out` says that it may yet go on."""
        self.ran_out = False
        while (after := self._after_key_character(text, at)) >= 0:
            at = after
        return at

    # Matching

    def _match_any(self, text: str, begin: int) -> None:
        """Tries every secret and prefix at one place, for each reading of the character there."""
        self.end, self.is_key, self.ran_out, self._longest_start = -1, False, False, 0
        initial, at, layer = ord(text[begin]), begin + 1, 0
        self._match_from(text, begin, initial)
        while _opens_escape(initial) and layer < _DEEPEST_ESCAPE:
            at = self._unescape(text, initial, at, layer)
            layer += 1
            if self._code != initial:
                initial = self._code
                self._match_from(text, begin, initial)

    def _match_from(self, text: str, begin: int, initial: int) -> None:
        """Tries all that start with the character `initial`. The longest match sets `end`."""
        candidates = self.wanted.by_initial.get(initial, _NO_CANDIDATES)
        for wanted, is_prefix in candidates:
            had_run_out, self.ran_out = self.ran_out, False
            if is_prefix:
                end = self._match_key(text, begin, wanted)
                self.is_key = self.is_key or end >= 0
            else:
                end = self._match(text, begin, wanted)
            self.end, self.ran_out = max(self.end, end), self.ran_out or had_run_out

    def _match_key(self, text: str, begin: int, prefix: str) -> int:
        """Returns where a prefix and `min_length` more characters end, or -1 if no key is here."""
        longest_start = self._longest_start
        at = self._match(text, begin, prefix)
        # A prefix is no secret, so a text that ends inside one gives nothing away.
        self._longest_start = longest_start
        if (at < 0 and not self.ran_out) or not self._starts_word(text, begin):
            self.ran_out = False
            return -1
        length = 0
        while at >= 0 and length < self.wanted.min_length:
            at = self._after_key_character(text, at)
            length += 1 + self._dots
        return at

    def _match(self, text: str, at: int, wanted: str) -> int:
        """Returns where `wanted` ends, if the text spells it from `at` on, or else -1."""
        count = 0
        while count < len(wanted) and at < len(text) and not _opens_escape(ord(text[at])):
            if text[at] != wanted[count]:
                return -1
            at, count = at + 1, count + 1
        if count == len(wanted):
            return at
        if at < len(text):
            return self._match_escaped(text, at, wanted, count)
        self.ran_out, self._longest_start = True, max(self._longest_start, count)
        return -1

    def _match_escaped(self, text: str, at: int, wanted: str, count: int) -> int:
        """Goes on with `_match` from an escape, when `count` characters have matched.

        It follows every reading at once, since a backslash of the secret may take one place in the
        text or several.
        """
        ends, has_run_out = {at}, False
        while ends and count < len(wanted):
            self.ran_out = False
            starts, ends = ends, set()
            for at in starts:
                self._add_ends(ends, text, at, ord(wanted[count]))
            if self.ran_out:
                has_run_out, self._longest_start = True, max(self._longest_start, count)
            count += 1
        self.ran_out = has_run_out
        return max(ends) if ends else -1

    def _add_ends(self, ends: set[int], text: str, start: int, wanted: int) -> None:
        """Adds to `ends` the end of each reading of the text at `start` that gives `wanted`."""
        for layers in range(_DEEPEST_ESCAPE + 1):
            end = self._read(text, start, layers)
            if self._code == wanted:
                ends.add(end)
            if not _opens_escape(self._code):
                break

    def _after_key_character(self, text: str, at: int) -> int:
        """Returns the place after a key's next character, or -1. It counts `_dots` before that.

        A dot belongs to a key only if more follows. An encrypted JWT may have two in a row.
        """
        for dots in range(3):
            self._dots = dots
            at = self._read(text, at, _DEEPEST_ESCAPE)
            if self._code != ord("."):
                break
        is_in_key = _is_letter(self._code) or _is_digit(self._code) or _is_dash(self._code)
        return at if is_in_key else -1

    def _starts_word(self, text: str, at: int) -> bool:
        """Tells whether a key may start here, and not inside a word as "sk-" does in "task-"."""
        if at == 0 or not _is_letter(ord(text[at - 1])):
            return True
        # The letter may end an escape instead: a terminal's, JSON's or a URL's.
        if at > 1 and ends_terminal_escape(text[at - 2], text[at - 1]):
            return True
        ran_out, ends_escape = self.ran_out, False
        for start in range(max(at - LOOKBEHIND, 0), at - 1):
            if text[start] in "\\%":
                ends_escape = ends_escape or self._read(text, start, _DEEPEST_ESCAPE) == at
        self.ran_out = ran_out
        return ends_escape

    # Reading one character. Each of these leaves it in `_code`, and returns the place after it.

    def _read(self, text: str, at: int, layers: int) -> int:
        """Reads the character at `at`, with up to `layers` layers of escapes removed."""
        if at >= len(text):
            self._code, self.ran_out = _NO_CHARACTER, True
            return at
        self._code, at = ord(text[at]), at + 1
        for layer in range(layers):
            if not _opens_escape(self._code):
                break
            at = self._unescape(text, self._code, at, layer)
        return at

    def _unescape(self, text: str, opener: int, at: int, layers: int) -> int:
        """Reads the escape that `opener` starts. If there is none, the character is `opener`."""
        if opener == ord("\\"):
            end = self._read(text, at, layers)
            if self._code == ord("u"):
                end = self._read_hex(text, end, layers, 4)
            elif self._code == ord("x"):  # Python quotes a character this way in an error.
                end = self._read_hex(text, end, layers, 2)
            else:
                self._code = _SHORT_ESCAPES.get(self._code, _NO_CHARACTER)
        elif opener == ord("%"):
            end = self._read_utf8(text, at, layers)
        elif opener == ord("~"):
            end = self._read(text, at, layers)
            self._code = {ord("0"): ord("~"), ord("1"): ord("/")}.get(self._code, _NO_CHARACTER)
        else:
            end, self._code = at, ord(" ")
        if self._code == _NO_CHARACTER:
            end, self._code = at, opener
        return end

    def _read_utf8(self, text: str, at: int, layers: int) -> int:
        """Reads a URL's escape from after its first percent sign. No secret needs four bytes."""
        at = self._read_hex(text, at, layers, 2)
        if self._code < 0xC0:
            return at
        following = 1 if self._code < 0xE0 else 2
        code = self._code & (0x3F >> following)
        for _ in range(following):
            at = self._read(text, at, layers)
            if self._code == ord("%"):
                at = self._read_hex(text, at, layers, 2)
            if not 0x80 <= self._code < 0xC0:
                self._code = _NO_CHARACTER
                return at
            code = code << 6 | self._code & 0x3F
        self._code = code
        return at

    def _read_hex(self, text: str, at: int, layers: int, digits: int) -> int:
        code = 0
        for _ in range(digits):
            at = self._read(text, at, layers)
            if _is_digit(self._code):
                code = code << 4 | self._code - ord("0")
            elif ord("a") <= self._code | 32 <= ord("f"):
                code = code << 4 | (self._code | 32) - ord("a") + 10
            else:
                self._code = _NO_CHARACTER
                return at
        self._code = code
        return at


def ends_terminal_escape(before: str, character: str) -> bool:
    """Tells whether two characters could end a sequence that sets a colour or moves the cursor."""
    return before in "0123456789;[" and character in "mABCDGHJK"


def _starts_table(wanted: list[str]) -> bytes:
    """Returns a table that rules out nearly every place by its first two characters.

    It has 256 entries for the low byte of a first character, and 256 for that of a second. Each
    text sets one of seven bits in both halves. The eighth is for the first character of an escape,
    which anything may follow.
    """
    table = bytearray(256) + b"\x80" * 256
    for number, text in enumerate(wanted):
        bit = 1 << number % 7
        table[ord(text[0]) & 255] |= bit
        for second in (ord(text[1]) & 255,) if len(text) > 1 else range(256):
            table[256 + second] |= bit
    for opener in b"\\%+~":
        table[opener] = table[256 + opener] = 255
    return bytes(table)


def _opens_escape(code: int) -> bool:
    return code in (ord("\\"), ord("%"), ord("+"), ord("~"))


def _is_letter(code: int) -> bool:
    return ord("a") <= code | 32 <= ord("z")


def _is_digit(code: int) -> bool:
    return ord("0") <= code <= ord("9")


def _is_dash(code: int) -> bool:
    return code in (ord("-"), ord("_"))
