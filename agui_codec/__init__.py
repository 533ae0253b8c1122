"""A fast, exact codec for AG-UI event streams."""

from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.engine import ENGINE
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    FrameTooLargeError,
    InvalidEventError,
    TruncatedRunError,
)
from agui_codec.selected import EventDecoder, FrameDecoder, SseDecoder, SseFrame
from agui_codec.streams import adecode_events, decode_events

__all__ = [
    "ENGINE",
    "PROTOBUF_MEDIA_TYPE",
    "SSE_MEDIA_TYPE",
    "CodecError",
    "ConfigError",
    "DecodeError",
    "EventDecoder",
    "FrameDecoder",
    "FrameTooLargeError",
    "InvalidEventError",
    "SseDecoder",
    "SseFrame",
    "TruncatedRunError",
    "adecode_events",
    "decode_events",
]
