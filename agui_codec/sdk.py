"""Works with the models of the official SDK, `ag-ui-protocol`, which only `to_model` needs."""

from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, overload

from agui_codec._base.hints import JsonObject, Model
from agui_codec.events import Event, Message, RunAgentInput
from agui_codec.schema.protocol import MESSAGE, RUN_AGENT_INPUT
from agui_codec.wire.encoder import encode_sse_text
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.wire.values import as_dict, plain_event

if TYPE_CHECKING:
    from ag_ui import core

    # So that ours may be passed where the official one is expected.
    from ag_ui.encoder import EventEncoder as _OfficialEncoder
    from pydantic import TypeAdapter
else:
    _OfficialEncoder = object

__all__ = ["AGUI_MEDIA_TYPE", "EventEncoder", "from_model", "to_model"]

# The protobuf media type, under the name that `ag_ui.encoder` gives it.
AGUI_MEDIA_TYPE = PROTOBUF_MEDIA_TYPE


class EventEncoder(_OfficialEncoder):
    """A drop-in replacement for `ag_ui.encoder.EventEncoder`.

    It always writes SSE text, because SDKs pass it `*/*` and treat the result as text.
    `agui_codec.Encoder` is the one that negotiates.
    """

    def __init__(self, accept: str | None = None) -> None:
        pass

    def get_content_type(self) -> str:
        """Returns `text/event-stream`."""
        return SSE_MEDIA_TYPE

    if TYPE_CHECKING:

        def encode(self, event: object) -> str:
            """Returns an official model or a dict as one SSE frame of text."""

    else:
        encode = staticmethod(encode_sse_text)


@overload
def from_model(model: "core.BaseEvent") -> Event: ...
@overload
def from_model(model: "core.RunAgentInput") -> RunAgentInput: ...
@overload
def from_model(model: "core.Message") -> Message: ...
def from_model(model: object) -> Mapping[str, object]:
    """Returns an official event, message or run input as a plain dict."""
    if hasattr(model, "type") or not (hasattr(model, "role") or hasattr(model, "messages")):
        return plain_event(model)
    plain: JsonObject = as_dict(model, MESSAGE if hasattr(model, "role") else RUN_AGENT_INPUT)
    return plain


@overload
def to_model(event: Event) -> "core.Event": ...
@overload
def to_model(event: Message) -> "core.Message": ...
@overload
def to_model(event: RunAgentInput) -> "core.RunAgentInput": ...
@overload
def to_model(event: dict[str, Any]) -> "core.Event | core.Message | core.RunAgentInput": ...
def to_model(event: Mapping[str, object]) -> Model:
    """Returns a plain event, message or run input as an official model.

    Raises pydantic's `ValidationError` if it is none of them.
    """
    name = "Message" if "role" in event else "RunAgentInput" if "messages" in event else "Event"
    return _adapter("Event" if "type" in event else name).validate_python(event)


@cache
def _adapter(name: str) -> "TypeAdapter[Model]":
    try:
        from ag_ui import core
        from pydantic import TypeAdapter
    except ImportError as error:
        raise ImportError("to_model needs the official SDK: pip install ag-ui-protocol") from error
    return TypeAdapter(getattr(core, name))
