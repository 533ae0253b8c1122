"""A bridge to the official SDK, `ag-ui-protocol`, which only `to_model` needs installed."""

from functools import cache
from typing import Any, cast

from agui_codec.codec.encode import encode_sse_text
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.codec.plain import plain_event
from agui_codec.codec.unwritable import Unwritable
from agui_codec.events import Event

__all__ = ["AGUI_MEDIA_TYPE", "EventEncoder", "from_model", "to_model"]

AGUI_MEDIA_TYPE = PROTOBUF_MEDIA_TYPE


class EventEncoder:
    """A drop-in for `ag_ui.encoder.EventEncoder`.

    It always writes SSE text, because SDKs pass it `*/*` and treat the result as text.
    `agui_codec.Encoder` is the one that negotiates.
    """

    def __init__(self, accept: str | None = None) -> None:
        pass

    def get_content_type(self) -> str:
        return SSE_MEDIA_TYPE

    encode = staticmethod(encode_sse_text)


def from_model(model: object) -> Event:
    """An official event model as a plain event."""
    try:
        return cast(Event, plain_event(model))
    except Unwritable as error:
        raise error.as_error() from None


def to_model(event: Event) -> Any:
    """A plain event as an official model. Raises pydantic's `ValidationError` if it is not one."""
    return _event_adapter().validate_python(event)


@cache
def _event_adapter() -> Any:
    try:
        from ag_ui import core
        from pydantic import TypeAdapter
    except ImportError as error:
        raise ImportError("to_model needs the official SDK: pip install ag-ui-protocol") from error
    return TypeAdapter(core.Event)
