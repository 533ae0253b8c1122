"""The byte-level classes and functions of the engine in use."""

from typing import TYPE_CHECKING

from agui_codec.engine import NATIVE

if NATIVE and not TYPE_CHECKING:
    try:
        from agui_codec._native.checked import Checker
        from agui_codec._native.encode import (
            encode_message,
            encode_protobuf,
            encode_sse,
            encode_sse_text,
        )
        from agui_codec._native.event_decoder import EventDecoder, decode_message
        from agui_codec._native.length_prefix import FrameDecoder
        from agui_codec._native.pump import Pump
        from agui_codec._native.sse_decoder import SseDecoder, SseFrame
    except Exception as error:
        raise ImportError(
            f"agui_codec's native engine is installed but does not load ({error}). "
            "Reinstall the package, or set AGUI_CODEC_PURE=1 to run the Python engine."
        ) from error
else:
    from agui_codec.codec.decoder import EventDecoder, decode_message
    from agui_codec.codec.encode import encode_message, encode_protobuf, encode_sse, encode_sse_text
    from agui_codec.framing.length_prefix import FrameDecoder
    from agui_codec.framing.sse_decoder import SseDecoder, SseFrame
    from agui_codec.pipeline.checked import Checker
    from agui_codec.pump import Pump

__all__ = [
    "Checker",
    "EventDecoder",
    "FrameDecoder",
    "Pump",
    "SseDecoder",
    "SseFrame",
    "decode_message",
    "encode_message",
    "encode_protobuf",
    "encode_sse",
    "encode_sse_text",
]
