"""A fast, exact codec for AG-UI event streams."""

from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.codec.negotiation import negotiate
from agui_codec.encoder import Encoder
from agui_codec.engine import ENGINE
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
from agui_codec.passthrough import CustomRouter, custom_event, raw_event
from agui_codec.pipeline.stages import Pipeline
from agui_codec.selected import (
    EventDecoder,
    FrameDecoder,
    SseDecoder,
    SseFrame,
    decode_message,
    encode_message,
    encode_protobuf,
    encode_sse,
)
from agui_codec.streams import adecode_events, aread_events, decode_events, read_events
from agui_codec.warning import StreamWarning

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
    "adecode_events",
    "aread_events",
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
