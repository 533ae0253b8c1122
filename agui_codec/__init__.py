"""A fast, exact codec for AG-UI event streams, as Server-Sent Events and as protobuf.

An event is a plain dict with the protocol's camelCase keys, and `agui_codec.events` has its type.
The names here work on bytes and events, and open no connection:

- `read_events` turns the chunks of a response body into checked events, and `EventReader` does the
  same for chunks that you push. `decode_events` gives the events unchecked, as they were sent.
- `Encoder`, `encode_sse` and `encode_protobuf` turn events into bytes.
- `Relay` checks a stream and passes its bytes on, for a gateway.

To hold a conversation with an agent, use `agui_codec.client`. To serve one, use `agui_codec.server`
or `agui_codec.starlette`. `agui_codec.sdk` works with the official SDK's models.

The package runs on a compiled engine where that is installed, and in pure Python elsewhere. Both
give the same results, and `ENGINE` says which is running.
"""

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
