"""A fast, exact codec for AG-UI event streams."""

from importlib import import_module
from typing import TYPE_CHECKING

# This comes first, since it decides which form of the other modules is loaded.
from agui_codec._base.engine import ENGINE

# isort: split
from agui_codec._base.hints import ObjectLike
from agui_codec._base.reporting import OnWarning, StreamWarning
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    EncodeError,
    FrameTooLargeError,
    HttpStatusError,
    InvalidEventError,
    ProtocolError,
    RunFailedError,
    RunInputError,
    TransportError,
    TruncatedRunError,
    UnknownFormError,
)
from agui_codec.pipeline.adapters import (
    ClosingIterator,
    acheck_events,
    adecode_events,
    aread_events,
    check_events,
    decode_events,
    read_events,
)
from agui_codec.pipeline.nulls import omit_nulls
from agui_codec.pipeline.passthrough import CustomRouter, custom_event, raw_event
from agui_codec.pipeline.pipeline import Middleware, Pipeline
from agui_codec.pipeline.reader import EventReader
from agui_codec.pipeline.redaction import SecretRedactor
from agui_codec.pipeline.relay import Relay
from agui_codec.wire.decoders import EventDecoder, FrameDecoder, SseDecoder, decode_message
from agui_codec.wire.encoder import Encoder, encode_message, encode_protobuf, encode_sse
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, negotiate

# Few programs use these, and each is slow to import.
_LOADED_WHEN_ASKED_FOR = {
    "Event": "events",
    "SseFrame": "wire.sse_frame",
    "compact_events": "conversation.compaction",
    "read_saved_run": "saved.reading",
}

if TYPE_CHECKING:
    from agui_codec.conversation.compaction import compact_events
    from agui_codec.events import Event
    from agui_codec.saved.reading import read_saved_run
    from agui_codec.wire.sse_frame import SseFrame
else:

    def __getattr__(name: str) -> object:
        if name not in _LOADED_WHEN_ASKED_FOR:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_LOADED_WHEN_ASKED_FOR[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ENGINE",
    "PROTOBUF_MEDIA_TYPE",
    "SSE_MEDIA_TYPE",
    "ClosingIterator",
    "CodecError",
    "ConfigError",
    "CustomRouter",
    "DecodeError",
    "EncodeError",
    "Encoder",
    "Event",
    "EventDecoder",
    "EventReader",
    "FrameDecoder",
    "FrameTooLargeError",
    "HttpStatusError",
    "InvalidEventError",
    "Middleware",
    "ObjectLike",
    "OnWarning",
    "Pipeline",
    "ProtocolError",
    "Relay",
    "RunFailedError",
    "RunInputError",
    "SecretRedactor",
    "SseDecoder",
    "SseFrame",
    "StreamWarning",
    "TransportError",
    "TruncatedRunError",
    "UnknownFormError",
    "acheck_events",
    "adecode_events",
    "aread_events",
    "check_events",
    "compact_events",
    "custom_event",
    "decode_events",
    "decode_message",
    "encode_message",
    "encode_protobuf",
    "encode_sse",
    "negotiate",
    "omit_nulls",
    "raw_event",
    "read_events",
    "read_saved_run",
]
