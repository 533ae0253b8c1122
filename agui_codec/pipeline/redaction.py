# cython: binding=True, nonecheck=True
"""`SecretRedactor`, a middleware that takes secrets out of a stream, wherever deltas cut them.

The redactor follows the text of each message, tool call and reasoning in a `RedactedText`, which
holds back an end that may become a secret. It gives that end out, as one more delta, before any
event that ends the text or repeats it. All the rest of an event goes through a `ValueRedactor`.

A middleware sees chunks as they were sent, so the redactor has a pipeline of its own. That says
which item a chunk belongs to and which items an event ends, and the rules stay in one place.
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
from agui_codec.pipeline.passthrough import without_raw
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
# A snapshot repeats the open texts, so what follows it must not repeat their ends.
_RELEASING_ALL = frozenset(["RUN_FINISHED", "RUN_ERROR", "MESSAGES_SNAPSHOT"])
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

    It finds a secret however its characters are escaped for JSON or a URL. Any number of streams
    may have one redactor in their `middleware`, and it then cleans their errors and warnings too.
    One that is called by other code serves a single stream.

    Args:
        secrets: The strings to find, each of at least six characters.
        prefixes: The starts of keys that are not known, such as `"sk-"`.
        min_length: The fewest letters, digits, `_`, `-` and inner dots that follow in such a key.
        keep_raw: Whether to keep RAW events and `rawEvent` fields. They repeat the deltas piece
            by piece, where no secret can be recognized.

    Raises:
        ConfigError: There is nothing to find, or a secret, a prefix or `min_length` is unusable.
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
        # These have each of the run's texts, and the ids of those that may hold some back.
        self._texts: dict[tuple[str, str], RedactedText] = {}
        self._open: dict[tuple[str, str], JsonObject] = {}
        # If the latest event had a delta, this is its text, and how the event named it.
        self._latest: RedactedText | None = None
        self._latest_kind = -1
        self._latest_id = self._latest_subagent = None
        self._has_changed_a_field = False

    @property
    def types(self) -> None:
        """The `types` that a `Relay` must show it: None, since any event may hold a secret."""
        return None

    def __call__(self, event: JsonObject) -> list[JsonObject]:
        return self._redact(event)

    def _for_one_stream(self) -> SecretRedactor:
        """Returns what a pipeline uses in its place. A subclass may have state of its own."""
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
        if not self._keep_raw and (event_type == "RAW" or "rawEvent" in event):
            event = without_raw(event)
            if not event:
                return output
        item = BY_DELTA_TYPE.get(checked[-1]["type"]) if checked and "delta" in event else None
        if item is not None:
            return output + self._with_delta_redacted(event, item, checked)
        output.append(self._in_event(event))
        return output

    def _redacted_delta(self, view: EventView) -> str | None:
        """Takes a clean event in the place of a call, if it only adds to the latest text.

        The result is what goes out in the place of its delta. That spares a relay the second
        pipeline, and mostly the encoding. For any other event the result is None.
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
        kept = self._values.in_event(event)
        # Later deltas may repeat the field, and must then be changed alike.
        if kept is not event and str(event["type"]).endswith(("_CHUNK", "_CONTENT", "_ARGS")):
            self._has_changed_a_field = True
        return kept

    # Streamed texts

    def _with_delta_redacted(self, event: Any, item: Item, checked: list[Any]) -> list[JsonObject]:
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
        identity = self._open.pop(key, None)
        if identity is None:
            return []
        # The text is kept, since its id may be opened again.
        text = self._texts[key]
        rest = text.release(secret_finder.MAYBE_CUT)
        kept = self._values.in_event({"type": event_type, **identity}) if rest else None
        return [] if kept is None else [{**kept, "delta": rest}]

    def _follow_texts_of(self, event: Any) -> None:
        """Deltas may continue what a snapshot has of the latest turn. None continues a past run."""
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
        text = RedactedText(self._finder)
        text.add(str.__str__(so_far))
        text.release(secret_finder.MAYBE_CUT)
        if key not in self._texts or text.may_be_in_secret():
            self._texts[key] = text

    # Errors and warnings, which the stream's pipeline passes to these methods

    def _hide_in_message(self, message: str) -> str:
        """A message may have clipped a secret, so a clipped text loses any start of one."""
        # A secret may itself hold three dots, so whole ones go first.
        pieces = re.split(
            _CLIPPED, redacted_text.redacted(self._finder, message, secret_finder.MAYBE_CUT)
        )
        for index in range(0, len(pieces) - 1, 2):
            text = RedactedText(self._finder)
            pieces[index] = text.add(pieces[index])
        return "".join(pieces)

    def _hide_in_error(self, error: Exception) -> Exception:
        """Changes an error of ours. Another that holds a secret gets a stand-in, with its text."""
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
    """The messages never quote a value, since it may be a secret."""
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
