"""A fast, exact codec for AG-UI event streams."""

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
from agui_codec.framing.sse_decoder import SseDecoder, SseFrame
from agui_codec.pipeline.passthrough import CustomRouter, custom_event, raw_event
from agui_codec.pipeline.stages import Pipeline
from agui_codec.streams.adapters import adecode_events, aread_events, decode_events, read_events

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
