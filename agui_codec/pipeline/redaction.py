"""`SecretRedactor`, a middleware that takes secrets out of a stream, wherever deltas cut them."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote

from agui_codec._base.hints import Json, JsonObject
from agui_codec._base.objects import without
from agui_codec.errors import ConfigError, ProtocolError
from agui_codec.pipeline.passthrough import without_raw
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.schema.event_kinds import BY_DELTA_TYPE, STREAMED, Item

_REDACTED = "[redacted]"
_SHORTEST_SECRET = 6
_KEY_CHARACTER = "[A-Za-z0-9_-]"
_REST_OF_KEY = re.compile(f"{_KEY_CHARACTER}*")
# A key does not start inside a word, as "sk-" does in "task-". But a letter may also be the end
# of an escape: JSON's, a URL's or a terminal's.
_WORD_START = r"(?:(?<![A-Za-z])|(?<=\\[a-z])|(?<=\\u\w{4})|(?<=%\w\w)|(?<=[\d\[]m))"
_LOOKBEHIND = len(r"\u0000")
# A JavaScript producer may cut such a character in two, and the halves are joined only later.
_SURROGATE_OR_PAIR = re.compile("[\ud800-\udfff\U00010000-\U0010ffff]")
_BY_END_TYPE = {item.end: item for item in STREAMED}


class SecretRedactor:
    """A middleware that replaces secrets with `[redacted]` in every event, even where they are cut
    between deltas. Make one for each stream.

    It finds each of `secrets`, and each word that has one of `prefixes` and then at least
    `min_length` letters, digits, `_` or `-`. It drops RAW events and `rawEvent` fields, which
    repeat the deltas piece by piece, unless `keep_raw` is true.
    """

    def __init__(
        self,
        secrets: Iterable[str] = (),
        *,
        prefixes: Iterable[str] = (),
        min_length: int = 20,
        keep_raw: bool = False,
    ) -> None:
        self._finder = _SecretFinder(_listed(secrets), _listed(prefixes), min_length)
        self._keep_raw = keep_raw
        # A middleware sees chunks as they were sent. This pipeline says which item each belongs
        # to, and which items an event ends. The stream's own pipeline gives the warnings.
        self._pipeline = Pipeline(on_warning=lambda warning: None)
        self._texts: dict[tuple[Item, object], _StreamedText] = {}

    @property
    def types(self) -> None:
        """The `types` that a `Relay` must show it: None, since any event may hold a secret."""
        return None

    def __call__(self, event: JsonObject) -> list[JsonObject]:
        checked = self._checked(event)
        released = self._release_ended(checked, event["type"])
        if not self._keep_raw and not (event := without_raw(event)):
            return released
        item = BY_DELTA_TYPE.get(str(checked[-1]["type"])) if checked else None
        delta = event.get("delta")
        if item is None or not isinstance(delta, str):
            return [*released, self._in_object(event)]
        text = self._text_of(item, checked[-1])
        event = self._in_object({**event, "delta": ""})
        event["delta"] = text.add(delta)
        if event["delta"] or not delta:
            return [*released, event]
        # All of the delta is held back or secret. Older clients refuse an empty one.
        if event["type"] == item.chunk:
            return [*released, without(event, "delta")]
        has_more = without(event, "type", item.id_key, "delta", "subagentRunId", "timestamp")
        return [*released, event] if has_more or len(checked) > 1 else released

    def _checked(self, event: JsonObject) -> Sequence[Mapping[str, object]]:
        try:
            return list(self._pipeline.feed(event))
        except ProtocolError as error:
            if error.event_type == "RUN_STARTED" and not error.path:
                error.args = (f"{error} (or one SecretRedactor was given two streams)",)
            raise

    def _text_of(self, item: Item, delta: Mapping[str, object]) -> _StreamedText:
        key = item, delta[item.id_key]
        if key not in self._texts:
            self._texts[key] = _StreamedText(self._finder, _identity(item, delta))
        return self._texts[key]

    def _release_ended(
        self, checked: Sequence[Mapping[str, object]], sent_type: Json
    ) -> list[JsonObject]:
        """Returns deltas with what was held back of the items that the event ends."""
        released: list[JsonObject] = []
        for each in checked:
            if item := _BY_END_TYPE.get(str(each["type"])):
                # An item that ends implicitly came as chunks, and only a chunk can add to it.
                event_type = item.delta if each is checked[-1] else item.chunk
                released += self._release(item, event_type, _identity(item, each))
        if sent_type in ("RUN_FINISHED", "RUN_ERROR"):
            for (item, _), text in list(self._texts.items()):
                released += self._release(item, item.delta, text.identity)
            self._texts.clear()
        return released

    def _release(self, item: Item, event_type: str, identity: JsonObject) -> list[JsonObject]:
        key = item, identity[item.id_key]
        text = self._texts.get(key)
        rest = "" if text is None else text.release()
        # An id may be opened again, and its text then goes on.
        if text is not None and not text.may_be_in_secret():
            del self._texts[key]
        return [{"type": event_type, **self._in_object(identity), "delta": rest}] if rest else []

    def _in_object(self, members: JsonObject) -> JsonObject:
        # Ciphertext may look like a key by chance, and is of no use once it is changed.
        return {
            self._finder.redact(name): (
                value if name == "encryptedValue" and type(value) is str else self._in_value(value)
            )
            for name, value in members.items()
        }

    def _in_value(self, value: Json) -> Json:
        if isinstance(value, str):
            return self._finder.redact(value)
        if isinstance(value, dict):
            return self._in_object(value)
        if isinstance(value, (list, tuple)):
            return [self._in_value(each) for each in value]
        return value


class _SecretFinder:
    """Finds whole secrets in a text, and the end of a text that may yet become one."""

    def __init__(self, secrets: list[str], prefixes: list[str], min_length: int) -> None:
        if not secrets and not prefixes:
            raise ConfigError("a SecretRedactor needs secrets or prefixes")
        if any(len(secret) < _SHORTEST_SECRET for secret in secrets):
            raise ConfigError(f"a secret must have at least {_SHORTEST_SECRET} characters")
        if type(min_length) is not int or min_length < 1:
            raise ConfigError("min_length must be a positive integer")
        # Of two secrets that start at one place, the longer wins.
        self._spellings = sorted(set().union(*map(_spellings_of, secrets)), key=len, reverse=True)
        whole, begun = list(map(re.escape, self._spellings)), []
        if prefixes:
            key = f"(?:{'|'.join(map(re.escape, prefixes))}){_KEY_CHARACTER}"
            whole.append(f"(?P<key>{_WORD_START}{key}{{{min_length},}})")
            begun = [re.escape(each[:size]) for each in prefixes for size in range(1, len(each))]
            begun.append(f"{key}{{0,{min_length - 1}}}")
        self.whole = re.compile("|".join(whole))
        self._begun_key = re.compile(f"{_WORD_START}(?:{'|'.join(begun) or '(?!)'})")
        initials = "".join(sorted({each[0] for each in self._spellings + prefixes}))
        self._initial = re.compile(f"[{re.escape(initials)}]")
        self._longest = max([*map(len, self._spellings), *(len(p) + min_length for p in prefixes)])

    def redact(self, text: str) -> str:
        # A dict that was made in Python may have keys of other types.
        return self.whole.sub(_REDACTED, text) if isinstance(text, str) else text

    def undecided_from(self, text: str, start: int) -> int:
        """Returns the first place from `start` on where more text could complete a secret."""
        for initial in self._initial.finditer(text, max(start, len(text) - self._longest)):
            tail = text[initial.start() :]
            if self._begun_key.fullmatch(text, initial.start()) or any(
                each.startswith(tail) and each != tail for each in self._spellings
            ):
                return initial.start()
        return len(text)


class _StreamedText:
    """Redacts the text of one message or tool call as it arrives, and keeps only its end."""

    def __init__(self, finder: _SecretFinder, identity: JsonObject) -> None:
        self.identity = identity
        self._finder = finder
        # The search goes on from `_start`. What lies before `_sent` has been dealt with.
        self._text = ""
        self._start = self._sent = 0
        # A key is replaced as soon as it is long enough, and the rest of it is then skipped.
        self._is_in_key = False

    def add(self, delta: str) -> str:
        """Returns as much as is now known to be no part of a secret, and any replacements."""
        self._text += delta
        if self._is_in_key and (rest := _REST_OF_KEY.match(self._text, self._start)):
            self._start = self._sent = rest.end()
            self._is_in_key = rest.end() == len(self._text)
        output, undecided = "", self._finder.undecided_from(self._text, self._start)
        for found in self._finder.whole.finditer(self._text, self._start):
            if found.start() >= undecided:
                break
            output += self._send_through(found)
            self._is_in_key = found.lastgroup == "key" and found.end() == len(self._text)
            if undecided < found.end():
                undecided = self._finder.undecided_from(self._text, found.end())
        output += self._text[self._sent : undecided]
        cut = max(undecided - _LOOKBEHIND, 0)
        self._text = self._text[cut:]
        self._start, self._sent = undecided - cut, max(self._sent, undecided) - cut
        return output

    def release(self) -> str:
        """Returns what was held back, which may hold a secret that a longer one starts with."""
        secrets = self._finder.whole.finditer(self._text, self._start)
        output = "".join(map(self._send_through, secrets)) + self._text[self._sent :]
        self._sent = len(self._text)
        return output

    def may_be_in_secret(self) -> bool:
        return self._is_in_key or self._start < len(self._text)

    def _send_through(self, secret: re.Match[str]) -> str:
        """Returns the unsent text before a secret, and then the secret's replacement."""
        sent, self._sent = self._sent, max(self._sent, secret.end())
        return self._text[sent : secret.start()] + _REDACTED if sent < secret.end() else ""


def _identity(item: Item, event: Mapping[str, object]) -> JsonObject:
    return {key: str(event[key]) for key in (item.id_key, "subagentRunId") if key in event}


def _listed(texts: Iterable[str]) -> list[str]:
    """The messages never quote a value, since it may be a secret."""
    if isinstance(texts, str):
        raise ConfigError("secrets and prefixes must be collections of strings, not one string")
    listed = list(texts)
    if not all(isinstance(each, str) and each for each in listed):
        raise ConfigError("each secret and prefix must be a string that is not empty")
    if any(map(_SURROGATE_OR_PAIR.search, listed)):
        raise ConfigError("a secret or a prefix cannot hold a surrogate or a character over U+FFFF")
    return listed


def _spellings_of(secret: str) -> set[str]:
    """Returns a secret as it is, and as JSON text, a JSON pointer and a URL have it."""
    in_json = {json.dumps(secret, ensure_ascii=is_ascii)[1:-1] for is_ascii in (True, False)}
    in_json |= {each.replace("/", r"\/") for each in in_json}
    return {secret, *in_json, secret.replace("~", "~0").replace("/", "~1"), quote(secret, safe="")}
