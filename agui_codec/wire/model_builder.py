"""Turns plain dicts into pydantic models. In the Python engine, pydantic builds them all."""

from typing import TYPE_CHECKING, Any

from agui_codec.wire.decoders import EventDecoder

if TYPE_CHECKING:
    from pydantic import TypeAdapter


class ModelBuilder:
    """Builds the models of one class or union, exactly as its `TypeAdapter` does."""

    def __init__(self, adapter: "TypeAdapter[Any]") -> None:
        self._validate = adapter.validator.validate_python

    def build(self, plain: object) -> Any:
        """Returns the model of a dict, or raises pydantic's `ValidationError`."""
        return self._validate(plain)

    def build_continuations_of(self, decoder: EventDecoder) -> None:
        """Does nothing. The native form lets a decoder build a plain delta's model with no dict."""
