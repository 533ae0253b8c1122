"""Works with the pydantic models of the official SDK, `ag-ui-protocol` 1.0 or 0.1.x.

The rest of this package takes official models wherever it takes dicts, but always returns dicts.
This module converts between the two, reads a stream as models, and has a replacement for the
official encoder. It imports the SDK only when it is asked to make a model.
"""

from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar, overload

from agui_codec._base.hints import Buffer, JsonObject, Model
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning
from agui_codec.events import (
    Context,
    Event,
    Interrupt,
    Message,
    ResumeEntry,
    RunAgentInput,
    Tool,
    ToolCall,
)
from agui_codec.pipeline.adapters import ClosingIterator, adrive, drive
from agui_codec.pipeline.model_reader import new_model_reader
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.schema.kinds import Kind
from agui_codec.schema.protocol import (
    CONTENT_PART,
    EVENT,
    MESSAGE,
    PART_SOURCE,
    RECORDS,
    RUN_AGENT_INPUT,
)
from agui_codec.wire.encoder import encode_sse_text
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.wire.model_builder import ModelBuilder
from agui_codec.wire.models import is_official
from agui_codec.wire.values import as_dict, plain_event

if TYPE_CHECKING:
    from ag_ui import core
    from ag_ui.core import Event as OfficialEvent

    # So that ours may be passed where the official one is expected.
    from ag_ui.encoder import EventEncoder as _OfficialEncoder
else:
    OfficialEvent, _OfficialEncoder = Model, object

__all__ = [
    "AGUI_MEDIA_TYPE",
    "EventEncoder",
    "aread_models",
    "from_model",
    "read_models",
    "to_model",
]

ModelT = TypeVar("ModelT", bound=Model)

# The protobuf media type, under the name that `ag_ui.encoder` gives it.
AGUI_MEDIA_TYPE = PROTOBUF_MEDIA_TYPE

_RECORDS_BY_NAME = {each.name: each for each in RECORDS if each not in EVENT.members.values()}
# Each class or union that `to_model` was given, with its builder. The key is its `id`, since
# hashing a union takes longer than building a model.
_given_classes: dict[int, tuple[object, ModelBuilder]] = {}
_MAX_GIVEN_CLASSES = 256


class EventEncoder(_OfficialEncoder):
    """A drop-in replacement for `ag_ui.encoder.EventEncoder`.

    Its output is the official encoder's, except that U+0085, U+2028, U+2029 and lone surrogates are
    escaped. It always writes SSE text, because SDKs pass it `*/*` and treat the result as text. To
    offer protobuf, use `agui_codec.Encoder` or an `EventStream`.

    As in the official encoder, `encode` calls `self._encode_sse`. A subclass or a patch that was
    written for that one works on this one. There is no `encode_binary`.

    On the native engine, a subclass of an official model is as fast as the model itself if its
    fields are scalars, enums, lists, open JSON or official models. Any other is dumped by pydantic,
    at about the official encoder's speed, and what it hides stays hidden.

    Args:
        accept: Is ignored, as it is by the official encoder.
    """

    def __init__(self, accept: str | None = None) -> None:
        pass

    def get_content_type(self) -> str:
        """Returns `text/event-stream`."""
        return SSE_MEDIA_TYPE

    def encode(self, event: object) -> str:
        """Returns an event as one SSE frame of text.

        Args:
            event: An official model, your own subclass of one, or a dict.

        Raises:
            EncodeError: The event has no type, or holds a value that has no JSON form.
        """
        return self._encode_sse(event)

    def _encode_sse(self, event: object) -> str:
        return encode_sse_text(event)


def read_models(
    chunks: Iterable[Buffer] | bytes,
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    types: Iterable[str] | None = None,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[OfficialEvent]:
    """Reads and checks a response body as `read_events` does, but gives official models.

    Args:
        chunks: The body, as bytes or as pieces that may be cut anywhere.
        content_type: The response's `Content-Type`, which selects the wire.
        types: The event types to give. By default it gives all. The others are still checked.
        middleware: Functions that change, drop or add events before the checks. They see dicts.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: `False` drops RAW events and `rawEvent` fields.

    Returns:
        An iterator over each event's model from `ag_ui.core`. It closes `chunks` when it ends.

    Raises:
        ImportError: `ag-ui-protocol` is not installed.
        CodecError: Any error that `read_events` raises for an option or for the stream.
        pydantic.ValidationError: The installed SDK refuses an event, as 0.1.x does with a newer
            type. This ends the iteration. Upgrade the SDK, or pass `types`.
    """
    options = content_type, types, middleware, max_frame_size, on_warning, keep_raw
    return drive(chunks, lambda: new_model_reader(_official_builder("Event"), *options))


def aread_models(
    chunks: AsyncIterable[Buffer],
    content_type: str | None = SSE_MEDIA_TYPE,
    *,
    types: Iterable[str] | None = None,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> AsyncGenerator[OfficialEvent, None]:
    """Does what `read_models` does, for an async source. It raises the same errors as it iterates.

    Args:
        chunks: The body, as pieces that may be cut anywhere.
        content_type: The response's `Content-Type`, which selects the wire.
        types: The event types to give. By default it gives all. The others are still checked.
        middleware: Functions that change, drop or add events before the checks. They see dicts.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: `False` drops RAW events and `rawEvent` fields.

    Returns:
        An async generator of each event's model. It closes `chunks` when it ends or is closed.
    """
    options = content_type, types, middleware, max_frame_size, on_warning, keep_raw
    return adrive(chunks, lambda: new_model_reader(_official_builder("Event"), *options))


@overload
def from_model(model: "core.BaseEvent") -> Event: ...
@overload
def from_model(model: "core.RunAgentInput") -> RunAgentInput: ...
@overload
def from_model(model: "core.Message") -> Message: ...
@overload
def from_model(model: "core.ToolCall") -> ToolCall: ...
@overload
def from_model(model: "core.Tool") -> Tool: ...
@overload
def from_model(model: "core.Context") -> Context: ...
@overload
def from_model(model: "core.Interrupt") -> Interrupt: ...
@overload
def from_model(model: "core.ResumeEntry") -> ResumeEntry: ...
@overload
def from_model(model: Model) -> Mapping[str, object]: ...
def from_model(model: object) -> Mapping[str, object]:
    """Converts an official model to a plain dict.

    Args:
        model: The model of an event, a message, a run's input or any other record of the protocol.

    Returns:
        A new dict of plain JSON with camelCase keys, without the optional fields that are None.

    Raises:
        EncodeError: The model holds a value that has no JSON form.
    """
    kind = _kind_of(model)
    plain: JsonObject = plain_event(model) if kind is EVENT else as_dict(model, kind)
    return plain


@overload
def to_model(plain: Event) -> "core.Event": ...
@overload
def to_model(plain: Message) -> "core.Message": ...
@overload
def to_model(plain: RunAgentInput) -> "core.RunAgentInput": ...
@overload
def to_model(plain: dict[str, Any]) -> "core.Event | core.Message | core.RunAgentInput": ...
@overload
def to_model(plain: Mapping[str, object], cls: type[ModelT]) -> ModelT: ...
@overload
def to_model(plain: Mapping[str, object], cls: object) -> Any: ...
def to_model(plain: Mapping[str, object], cls: object = None) -> Any:
    """Converts a plain dict to an official model.

    Args:
        plain: An event, a message, a run's input or any other record of the protocol.
        cls: A model class such as `core.Interrupt` or your own subclass, or a union such as
            `core.ContentPart`. It may be left out for an event, a message or a run's input.

    Returns:
        The model that pydantic would make of the dict, down to its `model_fields_set`.

    Raises:
        ImportError: `ag-ui-protocol` is not installed.
        pydantic.ValidationError: The installed model refuses the dict.
    """
    if cls is not None:
        return (_given_classes.get(id(cls)) or _remember(cls))[1].build(plain)
    if "type" in plain:
        return _official_builder("Event").build(plain)
    name = "Message" if "role" in plain else "RunAgentInput" if "messages" in plain else "Event"
    return _official_builder(name).build(plain)


def _kind_of(model: object) -> Kind:
    """Finds the record or union of the protocol that a model stands for."""
    for each in type(model).__mro__:
        if each.__name__ in _RECORDS_BY_NAME and is_official(each):
            return _RECORDS_BY_NAME[each.__name__]
    if hasattr(model, "type"):
        # Before 1.0, the classes of content parts and their sources had other names.
        unions = (each for each in (CONTENT_PART, PART_SOURCE) if model.type in [*each.members])
        return next(unions, EVENT)
    if hasattr(model, "role"):
        return MESSAGE
    return RUN_AGENT_INPUT if hasattr(model, "messages") else EVENT


@cache
def _official_builder(name: str) -> ModelBuilder:
    """Returns the builder for the class or union of this name in `ag_ui.core`."""
    try:
        from ag_ui import core
    except ImportError as error:
        raise ImportError("models need the official SDK: pip install ag-ui-protocol") from error
    return _remember(getattr(core, name))[1]


def _remember(cls: Any) -> tuple[object, ModelBuilder]:
    """Makes the builder for a class or union, and caches it under the `id` of `cls`.

    The entry holds `cls` too, so that no other object can get that `id`.
    """
    from pydantic import TypeAdapter

    if len(_given_classes) >= _MAX_GIVEN_CLASSES:
        _given_classes.clear()
    entry = _given_classes[id(cls)] = cls, ModelBuilder(TypeAdapter(cls))
    return entry
