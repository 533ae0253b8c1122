"""A fast, exact codec for AG-UI event streams."""

from typing import TYPE_CHECKING

# First, since it decides which form of the other modules is loaded.
from agui_codec._base.engine import ENGINE

# isort: split
from agui_codec._base.warning import StreamWarning
from agui_codec.codec.encode import encode_message, encode_protobuf, encode_sse
from agui_codec.codec.encoder import Encoder
from agui_codec.codec.event_decoder import EventDecoder, decode_message
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.codec.negotiation import negotiate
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
    TransportError,
    TruncatedRunError,
)
from agui_codec.framing.length_prefix import FrameDecoder
from agui_codec.pipeline.passthrough import CustomRouter, custom_event, raw_event
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.streams.adapters import (
    acheck_events,
    adecode_events,
    aread_events,
    check_events,
    decode_events,
    read_events,
)
from agui_codec.streams.reader import EventReader

if TYPE_CHECKING:
    from agui_codec.framing.sse_decoder import SseDecoder
    from agui_codec.framing.sse_frame import SseFrame
else:

    def __getattr__(name: str) -> object:
        # SseFrame needs `dataclasses`, which takes half as long to import as all the rest.
        if name not in ("SseDecoder", "SseFrame"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from agui_codec.framing import sse_decoder

        globals()[name] = getattr(sse_decoder, name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ENGINE",
    "PROTOBUF_MEDIA_TYPE",
    "SSE_MEDIA_TYPE",
    "CodecError",
    "ConfigError",
    "CustomRouter",
    "DecodeError",
    "EncodeError",
    "Encoder",
    "EventDecoder",
    "EventReader",
    "FrameDecoder",
    "FrameTooLargeError",
    "HttpStatusError",
    "InvalidEventError",
    "Pipeline",
    "ProtocolError",
    "RunFailedError",
    "SseDecoder",
    "SseFrame",
    "StreamWarning",
    "TransportError",
    "TruncatedRunError",
    "acheck_events",
    "adecode_events",
    "aread_events",
    "check_events",
    "custom_event",
    "decode_events",
    "decode_message",
    "encode_message",
    "encode_protobuf",
    "encode_sse",
    "negotiate",
    "raw_event",
    "read_events",
]
