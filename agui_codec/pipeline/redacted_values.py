"""Replaces the secrets that stand whole in an event: in its strings, its numbers and its keys.

The protocol's table directs the walk, so that the protocol's own keys, names and counts are never
taken for secrets. Whatever holds no secret is returned as the same object, and nothing is changed
in place.
"""

from functools import cache
from itertools import islice
from typing import Any

from agui_codec._base.hints import JsonObject
from agui_codec.pipeline import redacted_text, secret_finder
from agui_codec.pipeline.secret_finder import SecretFinder
from agui_codec.schema.kinds import Basic, Choice, Kind, ListOf, Record, TextOr, Union
from agui_codec.schema.protocol import BASE_EVENT, EVENT
from agui_codec.wire.values import Unwritable, plain_value

# Compiled, nothing else would stop at a cycle.
_DEEPEST_VALUE = 400


class _Place:
    """Says how to redact the value at one place in an event, from what the protocol has there.

    A value that does not fit its place is treated as open JSON, in which everything is searched.
    """

    def __init__(self, kind: Kind | None) -> None:
        kind = kind.parts if isinstance(kind, TextOr) else kind
        self.is_pointer, self.is_ciphertext = kind is Basic.POINTER, False
        self.extent = secret_finder.MAYBE_CUT
        self.is_integer = kind in (Basic.INTEGER, Basic.COUNT)
        self.choices = kind.values if isinstance(kind, Choice) else ()
        self.item: _Place | None = _place_of(kind.item) if isinstance(kind, ListOf) else None
        # A union has the fields of each member by its tag. `fields` is then for an unknown tag.
        self.tag = kind.tag if isinstance(kind, Union) else None
        members = kind.members if isinstance(kind, Union) else {}
        self.fields_by_tag = {tag: _fields_of(record) for tag, record in members.items()}
        self.fields = _fields_of(BASE_EVENT if kind is EVENT else kind)


def _fields_of(kind: Kind | None) -> dict[str, _Place]:
    fields = kind.fields if isinstance(kind, Record) else {}
    return {name: _place_of_field(name, field.kind) for name, field in fields.items()}


def _place_of_field(name: str, kind: Kind) -> _Place:
    if name == "encryptedValue":
        return _CIPHERTEXT
    is_name = name.lower().endswith(("id", "ids", "name", "activitytype"))
    return _NAME if is_name else _place_of(kind)


_place_of = cache(_Place)
_OPEN_JSON = _Place(None)
# Ciphertext may look like a key by chance, and is of no use once it is changed.
_CIPHERTEXT = _Place(None)
_CIPHERTEXT.is_ciphertext = True
# An id or a name is always whole, so it is not redacted for merely ending in the start of a secret.
# The tool "query_postgres" keeps its name if a secret starts with "postgres://".
_NAME = _Place(None)
_NAME.extent, _NAME.item = secret_finder.WHOLE, _NAME


class ValueRedactor:
    """Redacts the events of one stream. It remembers only the names that it gave to secret keys."""

    def __init__(self, finder: SecretFinder) -> None:
        self._finder = finder
        self._event = _place_of(EVENT)
        # A patch must find a key under the name that an earlier state gave it.
        self._new_names: dict[str, str] = {}
        self._times_used: dict[str, int] = {}

    def in_event(self, event: JsonObject) -> JsonObject:
        kept: JsonObject = self._in_value(event, self._event, _DEEPEST_VALUE)
        return kept

    def in_open_json(self, value: Any) -> Any:
        return self._in_value(value, _OPEN_JSON, _DEEPEST_VALUE)

    def _in_value(self, value: Any, place: _Place, levels: int) -> Any:
        if type(value) is str:
            if place.is_ciphertext or (place.choices and value in place.choices):
                return value
            if place.is_pointer:
                return self._in_pointer(value)
            return redacted_text.redacted(self._finder, value, place.extent)
        if type(value) is dict:
            return self._in_object(value, place, _one_less(levels))
        if type(value) is list:
            return self._in_list(value, place.item or _OPEN_JSON, _one_less(levels))
        if type(value) is int or type(value) is float:
            may_be_secret = self._finder.wanted.has_number and not place.is_integer
            is_secret = may_be_secret and self._holds_secret(repr(value))
            return redacted_text.REDACTED if is_secret else value
        if value is None or type(value) is bool:
            return value
        return self._in_other(value, place, levels)

    def _in_other(self, value: Any, place: _Place, levels: int) -> Any:
        """Redacts a value that is not plain JSON, such as a model that an earlier middleware put
        in.
        """
        try:
            plain = dict(value) if isinstance(value, dict) else plain_value(value)
        except Unwritable:
            return value
        kept = self._in_value(plain, place, levels)
        return value if kept is plain else kept

    def _in_list(self, items: list[Any], place: _Place, levels: int) -> list[Any]:
        changed = None
        for index, item in enumerate(items):
            kept = self._in_value(item, place, levels)
            if kept is not item:
                changed = changed or list(items)
                changed[index] = kept
        return changed or items

    def _in_object(self, members: dict[Any, Any], place: _Place, levels: int) -> dict[Any, Any]:
        tag = None if place.tag is None else members.get(place.tag)
        fields = place.fields_by_tag.get(tag, place.fields) if type(tag) is str else place.fields
        changed, count = None, 0
        for key, value in members.items():
            inner = fields.get(key) if fields else None
            name = self._in_key(key, members) if inner is None else key
            kept = self._in_value(value, _OPEN_JSON if inner is None else inner, levels)
            if changed is None and (name is not key or kept is not value):
                changed = dict(islice(members.items(), count))
            if changed is not None:
                changed[name] = kept
            count += 1  # noqa: SIM113 - Compiled, `enumerate` would make a tuple of each member.
        return members if changed is None else changed

    def _in_key(self, key: object, beside: dict[Any, Any]) -> object:
        """Gives each key that holds a secret a name of its own, so that no value is lost."""
        text = key if type(key) is str else f"{getattr(key, 'value', key)}"
        first_choice = redacted_text.redacted(self._finder, text, secret_finder.WHOLE)
        if first_choice is text:
            return key
        name = self._new_names.get(text)
        while name is None or name in beside:
            number = self._times_used[first_choice] = self._times_used.get(first_choice, 0) + 1
            name = first_choice if number == 1 else f"{first_choice}[{number}]"
        self._new_names[text] = name
        return name

    def _in_pointer(self, pointer: str) -> str:
        """Redacts a JSON pointer, so that each step has the name that its key was given."""
        steps = pointer.split("/")
        for index, step in enumerate(steps):
            key = step.replace("~1", "/").replace("~0", "~")
            name = self._in_key(key, {})
            if name is not key:
                steps[index] = str(name).replace("~", "~0").replace("/", "~1")
        joined = "/".join(steps)
        # A secret with a slash that was not escaped spans several steps.
        kept = redacted_text.redacted(self._finder, joined, secret_finder.WHOLE)
        return pointer if kept == pointer else kept

    def _holds_secret(self, text: str) -> bool:
        return self._finder.find(text, 0, secret_finder.MAYBE_CUT) < len(text)


def _one_less(levels: int) -> int:
    if not levels:
        raise RecursionError("the value contains itself, or is nested far too deeply")
    return levels - 1
