"""Works with the models of the official SDK, `ag-ui-protocol`. Only making one needs it."""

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

    It always writes SSE text, because SDKs pass it `*/*` and treat the result as text.
    `agui_codec.Encoder` is the one that negotiates.

    It has the same methods as the official encoder, `_encode_sse` included, and they call each
    other in the same way. A subclass or a patch that was written for that one works on this one.
    """

    def __init__(self, accept: str | None = None) -> None:
        pass

    def get_content_type(self) -> str:
        """Returns `text/event-stream`."""
        return SSE_MEDIA_TYPE

    def encode(self, event: object) -> str:
        """Returns an official model or a dict as one SSE frame of text."""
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
    """Does what `read_events` does, but gives each event as its model from `ag_ui.core`.

    Middleware still sees dicts. An event that the installed SDK refuses, as an old one does with a
    newer type, ends the iteration with pydantic's `ValidationError`.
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
    """Does what `read_models` does, for an async source."""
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
    """Returns the official model of an event, a message or any other record as a plain dict."""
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
    """Returns a plain dict as an official model, or raises pydantic's `ValidationError`.

    `cls` is a model class such as `core.Interrupt`, or a union such as `core.ContentPart`. It may
    be left out for an event, a message or a run's input.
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
    try:
        from ag_ui import core
    except ImportError as error:
        raise ImportError("models need the official SDK: pip install ag-ui-protocol") from error
    return _remember(getattr(core, name))[1]


def _remember(cls: Any) -> tuple[object, ModelBuilder]:
    """The entry holds the class, so that no other object can get its `id`."""
    from pydantic import TypeAdapter

    if len(_given_classes) >= _MAX_GIVEN_CLASSES:
        _given_classes.clear()
    entry = _given_classes[id(cls)] = cls, ModelBuilder(TypeAdapter(cls))
    return entry
