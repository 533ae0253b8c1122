"""The encoders. On the Python engine they are the general ones alone."""

from agui_codec.codec.general_encode import (
    encode_message,
    encode_protobuf,
    encode_sse,
    encode_sse_text,
    sse_frame_and_event,
)

__all__ = [
    "encode_message",
    "encode_protobuf",
    "encode_sse",
    "encode_sse_text",
    "sse_frame_and_event",
]
