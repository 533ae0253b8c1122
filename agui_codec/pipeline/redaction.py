# cython: binding=True, nonecheck=True
"""`SecretRedactor`, a middleware that takes secrets out of a stream, wherever deltas cut them.

The redactor follows the text of each message, tool call and reasoning in a `RedactedText`, which
holds back an end that may become a secret. It gives that end out, as one more delta, before any
event that ends the text or repeats it. All the rest of an event goes through a `ValueRedactor`.
Both search with a `SecretFinder`.

A middleware sees chunks as they were sent, so the redactor has a pipeline of its own. That says
which item a chunk belongs to and which items an event ends, and the rules stay in one place.

All of that is the state of one stream. A pipeline therefore replaces a redactor in its middleware
with a copy, from `_for_one_stream`, which shares only the secrets. A relay whose only middleware is
a redactor shows it further deltas of one item through `_redacted_delta`, and copies the frames of
those that it leaves alone.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from agui_codec._base.hints import JsonObject
from agui_codec._base.objects import only, without
from agui_codec.errors import CodecError, ConfigError, ProtocolError
from agui_codec.pipeline import reader as readers
from agui_codec.pipeline import redacted_text, secret_finder
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.pipeline.redacted_text import RedactedText
from agui_codec.pipeline.redacted_values import ValueRedactor
from agui_codec.pipeline.secret_finder import SecretFinder, Wanted
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import (
    BY_DELTA_TYPE,
    REASONING_ITEM,
    STREAMED,
    TEXT_ITEM,
    TOOL_CALL_ITEM,
    EventView,
    Item,
)

_BY_END_TYPE = {item.end: item for item in STREAMED}
# These events release all text that is held back. A snapshot does, because it repeats the open
# texts, and a later delta would add their ends a second time.
_RELEASING_ALL = frozenset(["RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT"])
# A delta event with no other keys than these is of no use without its text.
_ONLY_FOR_TEXT = frozenset(
    ["type", "messageId", "toolCallId", "delta", "subagentRunId", "timestamp"]
)
# This is how an error or a warning marks a peer's text that it has clipped.
_CLIPPED = r"""(['"]?\.\.\.)"""


class SecretRedactor:
    """SecretRedactor(secrets=(), *, prefixes=(), min_length=20, keep_raw=False)
--

    A middleware that replaces secrets with `[redacted]` in every event, even where they are cut
    between deltas.

    Put it last in the `middleware` of a reader, a session or a `Relay`, since it rejects what the
    checks would. Any number of streams may have one redactor there, and it then cleans their
    errors, warnings and log lines too. One that your own function calls, or an instance of a
    subclass, serves a single stream.

    Each character of a secret may be escaped or not, in any way that JSON, a URL or a JSON pointer
    allows, up to four layers deep. What replaces it depends on where it stands:

    - In any string, it is `[redacted]`. Secrets that overlap are replaced together.
    - A number that holds one becomes the string `"[redacted]"`, also within JSON text such as a
      call's arguments, so that JSON stays JSON.
    - In an object's keys, it is `[redacted]`, then `[redacted][2]` and so on, so that no value is
      lost. Later patches use the same names.
    - The end of a string is replaced if it is the first eight or more characters of one of
      `secrets`, as in a state that grows by patches. Ids, names and keys keep such an end.
    - An exception of another library that holds one becomes a `RuntimeError` with the redacted
      traceback, as `relay.error`.
    - The protocol's own keys and constants, timestamps, token counts and `encryptedValue` fields
      are left as they are.

    Text is held back only while it could still become a secret. It is sent when the next delta
    settles the matter, or just before its message, call or run ends, or a snapshot repeats it. If a
    stream breaks with no RUN_ERROR that middleware sees, that text is lost.

    The redactor guards against accidents, and not against an agent that means to leak. It does not
    find a secret in another encoding, such as base64, or one that is spread over several messages
    or `metadata` fields. A client sends its thread back with the next run, so the agent then reads
    `[redacted]` too.

    Args:
        secrets: The strings to find anywhere, each of at least six characters.
        prefixes: The starts of keys that you do not know, such as `"sk-"`. A key is a prefix and
            then letters, digits, `_`, `-` and inner dots, as in a JWT. A prefix right behind a
            letter starts no key, so `task-` is safe from `sk-`.
        min_length: The fewest characters that follow the prefix in a key.
        keep_raw: Whether to keep RAW events and `rawEvent` fields. They are dropped by default,
            since frameworks repeat each token there, and such pieces cannot be recognized.

    Raises:
        ConfigError: There is nothing to find, `secrets` or `prefixes` is one string, a secret is
            too short, a secret or a prefix is empty or has a surrogate or a character over U+FFFF,
            or `min_length` is not a positive integer.
    """  # fmt: skip

    def __init__(
        self,
        secrets: Iterable[str] = (),
        *,
        prefixes: Iterable[str] = (),
        min_length: int = 20,
        keep_raw: bool = False,
    ) -> None:
        self._set_up(Wanted(_listed(secrets), _listed(prefixes), min_length), keep_raw)

    def _set_up(self, wanted: Wanted, keep_raw: bool) -> None:
        self._finder = SecretFinder(wanted)
        self._values = ValueRedactor(self._finder)
        self._keep_raw = keep_raw
        # The first event makes this, so a redactor that is only copied for streams has none.
        self._pipeline: Pipeline | None = None
        # Both are keyed by a delta's type and id. `_texts` has every text of the run. `_open` has
        # those that may be holding text back, each with the fields that its last delta will need.
        self._texts: dict[tuple[str, str], RedactedText] = {}
        self._open: dict[tuple[str, str], JsonObject] = {}
        # If the latest event had a delta, this is its text, and how the event named it.
        self._latest: RedactedText | None = None
        self._latest_kind = -1
        self._latest_id = self._latest_subagent = None
        self._has_changed_a_field = False

    @property
    def types(self) -> None:
        """The event types that a `Relay` must show it. This is always None, which means all.

        Any event may hold a secret, so a relay with a redactor must leave its own `types` out.
        """
        return None

    def __call__(self, event: JsonObject) -> list[JsonObject]:
        """Takes the next event of the stream, and returns the events to send in its place."""
        return self._redact(event)

    def _for_one_stream(self) -> SecretRedactor:
        """Returns a copy for one pipeline to use.

        An instance of a subclass is returned itself, since it may have state that a copy would
        lack.
        """
        if type(self) is not SecretRedactor:
            return self
        redactor = SecretRedactor.__new__(SecretRedactor)
        redactor._set_up(self._finder.wanted, self._keep_raw)
        return redactor

    def _redact(self, event: JsonObject) -> list[JsonObject]:
        self._latest = None
        checked = self._checked(event)
        event_type = event["type"]
        output = self._release_ended(checked, event_type) if self._open else []
        if event_type in _RELEASING_ALL:
            self._follow_texts_of(checked[-1])
        # Calling `passthrough.without_raw`, which is not compiled, would slow raw-heavy streams.
        if not self._keep_raw and event_type == "RAW":
            return output
        if not self._keep_raw and "rawEvent" in event:
            event = dict(event)
            del event["rawEvent"]
        item = BY_DELTA_TYPE.get(checked[-1]["type"]) if checked and "delta" in event else None
        if item is not None:
            return output + self._with_delta_redacted(event, item, checked)
        output.append(self._in_event(event))
        return output

    def _redacted_delta(self, view: EventView) -> str | None:
        """Returns the text to send for a clean delta that only adds to the latest text.

        A relay tries this before `_redact`, which spares it the redactor's pipeline and mostly the
        encoding. For any other event the result is None, and nothing has changed.
        """
        text, pipeline = self._latest, self._pipeline
        if text is None or pipeline is None or view.kind != self._latest_kind or view.delta is None:
            return None
        if view.item_id != self._latest_id or view.subagent != self._latest_subagent:
            return None
        if view.has_raw_event or self._has_changed_a_field:
            return None
        metadata = view.event["metadata"] if view.has_metadata else None
        if metadata is not None and self._values.in_open_json(metadata) is not metadata:
            return None
        pipeline.output.index += 1
        return text.add(view.delta)

    def _checked(self, event: JsonObject) -> list[Any]:
        """Returns what the redactor's own pipeline makes of an event, or raises its error."""
        pipeline = self._pipeline
        if pipeline is None:
            # `bool` discards the warnings, which the stream's own pipeline gives.
            pipeline = self._pipeline = readers.new_pipeline((), bool)
        if pipeline._failure is None:
            pipeline._put(event, pipeline.output.index + 1)
            pipeline._forget_event()
        if (error := pipeline._failure) is None:
            return pipeline.output.take_all()
        if isinstance(error, ProtocolError) and error.event_type == "RUN_STARTED":
            hint = "" if error.path else " (or one SecretRedactor was given two streams)"
            error.args = (str(error).removesuffix(hint) + hint,)
        raise self._hide_in_error(error).with_traceback(None)

    def _in_event(self, event: JsonObject) -> JsonObject:
        """Redacts the secrets that stand whole in an event's fields."""
        kept = self._values.in_event(event)
        # Later deltas may repeat the changed field, so this turns `_redacted_delta` off.
        if kept is not event and str(event["type"]).endswith(("_CHUNK", "_CONTENT", "_ARGS")):
            self._has_changed_a_field = True
        return kept

    # Streamed texts

    def _with_delta_redacted(self, event: Any, item: Item, checked: list[Any]) -> list[JsonObject]:
        """Adds an event's delta to its item's text, and returns the event with what may go out."""
        key, delta = (item.delta, checked[-1][item.id_key]), str.__str__(event["delta"])
        if key not in self._open:
            self._open[key] = only(checked[-1], item.id_key, "subagentRunId")
        text = self._texts.get(key)
        if text is None:
            text = self._texts[key] = RedactedText(self._finder)
        self._latest, self._latest_kind = text, kinds.KINDS[event["type"]]
        self._latest_id, self._latest_subagent = event.get(item.id_key), event.get("subagentRunId")
        kept = self._in_event({**event, "delta": ""})
        kept["delta"] = text.add(delta)
        is_needed = kept["delta"] or not delta or (len(checked) > 1 and kept["type"] == item.delta)
        return [kept] if is_needed else without_its_text(kept)

    def _release_ended(self, checked: list[Any], sent_type: object) -> list[JsonObject]:
        """Returns deltas with what was held back of the items that an event ends or repeats."""
        released: list[JsonObject] = []
        for each in checked:
            if item := _BY_END_TYPE.get(each["type"]):
                # An item that ends implicitly came as chunks, and only a chunk can add to it.
                event_type = item.delta if each is checked[-1] else item.chunk
                released += self._release((item.delta, each[item.id_key]), event_type)
        if sent_type in _RELEASING_ALL:
            for key in list(self._open):
                released += self._release(key, key[0])
        return released

    def _release(self, key: tuple[str, str], event_type: str) -> list[JsonObject]:
        """Returns an event of this type with what one text has held back, if there is any."""
        identity = self._open.pop(key, None)
        if identity is None:
            return []
        # The text is kept, since its id may be opened again.
        text = self._texts[key]
        rest = text.release(secret_finder.MAYBE_CUT)
        kept = self._values.in_event({"type": event_type, **identity}) if rest else None
        return [] if kept is None else [{**kept, "delta": rest}]

    def _follow_texts_of(self, event: Any) -> None:
        """Forgets all texts at a run's end, or takes up those of a snapshot's latest turn.

        Deltas may continue a snapshot's text, and so complete a secret that began in it.
        """
        if event["type"] != "MESSAGES_SNAPSHOT":
            self._texts.clear()
            return
        for message in reversed(event["messages"]):
            if message["role"] == "user":
                break
            if message["role"] in ("assistant", "reasoning"):
                item = TEXT_ITEM if message["role"] == "assistant" else REASONING_ITEM
                self._follow((item.delta, message["id"]), message.get("content", ""))
            for call in message.get("toolCalls", ()):
                self._follow((TOOL_CALL_ITEM.delta, call["id"]), call["function"]["arguments"])

    def _follow(self, key: tuple[str, str], so_far: str) -> None:
        """Goes on from a snapshot's text if the item is new, or may be inside a secret."""
        text = RedactedText(self._finder)
        text.add(str.__str__(so_far))
        text.release(secret_finder.MAYBE_CUT)
        if key not in self._texts or text.may_be_in_secret():
            self._texts[key] = text

    # Errors and warnings, which the stream's pipeline passes to these methods

    def _hide_in_message(self, message: str) -> str:
        """Redacts the text of an error or a warning.

        A message clips what it quotes, perhaps inside a secret. So any start of a secret that
        stands right before a clipping mark is removed too.
        """
        # A secret may itself hold three dots, so whole ones go first.
        pieces = re.split(
            _CLIPPED, redacted_text.redacted(self._finder, message, secret_finder.MAYBE_CUT)
        )
        for index in range(0, len(pieces) - 1, 2):
            text = RedactedText(self._finder)
            pieces[index] = text.add(pieces[index])
        return "".join(pieces)

    def _hide_in_error(self, error: Exception) -> Exception:
        """Returns an error with no secret in its text, its attributes or its traceback.

        A `CodecError` is changed in place. Any other that holds a secret is replaced by a
        `RuntimeError` with its redacted traceback.
        """
        from traceback import format_exception  # Slow to import.

        if isinstance(error, CodecError):
            error.args = tuple([self._hide_in_message(str(each)) for each in error.args])
            for name, value in vars(error).items():
                if type(value) is str:
                    setattr(error, name, self._hide_in_message(value))
                elif isinstance(value, dict):
                    setattr(error, name, self._values.in_open_json(value))
        report = f"{error!r}\n{''.join(format_exception(error))}"
        if redacted_text.redacted(self._finder, report, secret_finder.WHOLE) is report:
            return error
        if not isinstance(error, CodecError):
            return RuntimeError(self._hide_in_message(report))
        error.__cause__ = error.__context__ = None
        return error.with_traceback(None)


def without_its_text(event: JsonObject) -> list[JsonObject]:
    """Returns what is left of an event whose whole delta is held back or secret.

    Older clients refuse an empty delta, so that is sent only if it has something else to carry.
    """
    if str(event["type"]).endswith("_CHUNK"):
        return [without(event, "delta")]
    return [] if _ONLY_FOR_TEXT.issuperset(event) else [event]


def _listed(texts: Iterable[str]) -> list[str]:
    """Checks secrets or prefixes, and returns them as a list. No error quotes one of them."""
    if isinstance(texts, str):
        raise ConfigError("secrets and prefixes must be collections of strings, not one string")
    listed = []
    for text in texts:
        if not (isinstance(text, str) and text):
            raise ConfigError("each secret and prefix must be a string that is not empty")
        # A JavaScript producer may cut such a character in two, and the halves are joined later.
        if not text.isascii() and re.search("[\ud800-\udfff\U00010000-\U0010ffff]", text):
            raise ConfigError(
                "a secret or a prefix cannot hold a surrogate or a character over U+FFFF"
            )
        listed.append(str.__str__(text))
    return listed
