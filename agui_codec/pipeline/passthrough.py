"""RAW and CUSTOM: constructors for producers, and routing by name for consumers."""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from agui_codec._base import hints
from agui_codec._base.objects import without
from agui_codec._base.reporting import quote
from agui_codec.errors import ConfigError
from agui_codec.wire.values import as_dict

Handler = TypeVar("Handler", bound="Callable[[hints.CustomEvent], object]")

_PREFIXED = re.compile(r"[^.:/]+[.:/].", re.DOTALL)


def raw_event(event: object, *, source: str | None = None) -> hints.RawEvent:
    """Makes a RAW event, which passes on an event of another system untranslated.

    Args:
        event: The other system's event, as any value that can be encoded.
        source: The name of that system, or None to leave it out.

    Returns:
        The event as a dict, which holds `event` itself and not a copy.
    """
    raw: hints.RawEvent = {"type": "RAW", "event": event}
    if source is not None:
        raw["source"] = source
    return raw


def custom_event(name: str, value: object) -> hints.CustomEvent:
    """Makes a CUSTOM event, which carries an application's own data.

    Args:
        name: The event's name, with a vendor prefix that ends in `.`, `:` or `/`, as in
            `acme.progress`.
        value: The data, as any value that can be encoded. None is sent as null.

    Returns:
        The event as a dict, which holds `value` itself and not a copy.

    Warns:
        UserWarning: The name has no vendor prefix. Such names are reserved for the protocol.
    """
    if not _PREFIXED.match(name):
        warnings.warn(
            f"the CUSTOM name {quote(name)} has no vendor prefix, and such names are reserved "
            "for the protocol; use one like 'acme.progress'",
            stacklevel=2,
        )
    return {"type": "CUSTOM", "name": name, "value": value}


class CustomRouter:
    """Routes CUSTOM events to handlers by their names.

    Register each handler with `on`, and then give every event of a stream to `dispatch`. A CUSTOM
    event's `value` arrives as the agent sent it, so a handler should treat it as untrusted.
    """

    def __init__(self) -> None:
        self._handlers: dict[str, Callable[[hints.CustomEvent], object]] = {}

    def on(self, name: str) -> Callable[[Handler], Handler]:
        """Registers the function that it decorates as the handler of a name.

        Args:
            name: The exact `name` of the CUSTOM events to handle.

        Returns:
            A decorator, which returns its function unchanged. The function is called with the whole
            event, as a dict.

        Raises:
            ConfigError: The decorator is applied, and the name already has a handler.
        """

        def register(handler: Handler) -> Handler:
            if name in self._handlers:
                raise ConfigError(f"{quote(name)} already has a handler")
            self._handlers[name] = handler
            return handler

        return register

    def dispatch(self, event: hints.ObjectLike) -> Any:
        """Calls the handler of a CUSTOM event, and ignores every other event.

        Args:
            event: Any event, as a dict or an official model.

        Returns:
            What the handler returns, so async code can await an async handler's result. It is None
            if the event is not CUSTOM, or if its name has no handler.
        """
        members: Any = event if type(event) is dict else as_dict(event)
        if members["type"] != "CUSTOM":
            return None
        name = members.get("name")
        handler = self._handlers.get(name) if isinstance(name, str) else None
        return handler(members) if handler else None


def without_raw(event: hints.JsonObject) -> hints.JsonObject:
    """Returns the event less its `rawEvent`, or an empty dict for a RAW event."""
    return {} if event.get("type") == "RAW" else without(event, "rawEvent")
