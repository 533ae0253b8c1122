"""RAW and CUSTOM: constructors for producers, and routing by name for consumers."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from agui_codec._base import hints
from agui_codec._base.reporting import quote
from agui_codec.errors import ConfigError
from agui_codec.wire.values import as_dict

Handler = TypeVar("Handler", bound="Callable[[hints.CustomEvent], object]")

_PREFIXED = re.compile(r"[^.:/]+[.:/].", re.DOTALL)


def raw_event(event: object, *, source: str | None = None) -> hints.RawEvent:
    """Makes a RAW event, which passes on an event of another system untranslated."""
    raw: hints.RawEvent = {"type": "RAW", "event": event}
    if source is not None:
        raw["source"] = source
    return raw


def custom_event(name: str, value: object) -> hints.CustomEvent:
    """Makes a CUSTOM event. It warns about a name that has no vendor prefix."""
    if not _PREFIXED.match(name):
        warnings.warn(
            f"the CUSTOM name {quote(name)} has no vendor prefix, and such names are reserved "
            "for the protocol; use one like 'acme.progress'",
            stacklevel=2,
        )
    return {"type": "CUSTOM", "name": name, "value": value}


class CustomRouter:
    """Calls the handler of a CUSTOM event's name, and ignores every other event."""

    def __init__(self) -> None:
        self._handlers: dict[str, Callable[[hints.CustomEvent], object]] = {}

    def on(self, name: str) -> Callable[[Handler], Handler]:
        """Returns a decorator that registers the handler of `name`."""

        def register(handler: Handler) -> Handler:
            if name in self._handlers:
                raise ConfigError(f"{quote(name)} already has a handler")
            self._handlers[name] = handler
            return handler

        return register

    def dispatch(self, event: hints.ObjectLike) -> Any:
        """Calls the event's handler and returns its result, or returns None if there is none."""
        members: Any = event if type(event) is dict else as_dict(event)
        if members["type"] != "CUSTOM":
            return None
        name = members.get("name")
        handler = self._handlers.get(name) if isinstance(name, str) else None
        return handler(members) if handler else None


def without_raw(event: hints.JsonObject) -> hints.JsonObject:
    """Returns the event less its `rawEvent`, or an empty dict for a RAW event."""
    kept = {} if event.get("type") == "RAW" else {**event}
    kept.pop("rawEvent", None)
    return kept
