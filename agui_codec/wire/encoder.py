"""The encoders of the running engine, and `Encoder`, which picks one for an `Accept` header."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from agui_codec._base.engine import ENGINE
from agui_codec.wire.media import SSE_MEDIA_TYPE, negotiate

if TYPE_CHECKING or ENGINE == "python":
    from agui_codec.wire.general_encoders import (
        encode_continuations_of,
        encode_message,
        encode_protobuf,
        encode_sse,
        encode_sse_text,
        sse_frame_and_event,
    )
else:
    from agui_codec.wire.json_writer import encode_sse, encode_sse_text, sse_frame_and_event
    from agui_codec.wire.protobuf.proto_writer import (
        encode_continuations_of,
        encode_message,
        encode_protobuf,
    )

__all__ = [
    "Encoder",
    "encode_continuations_of",
    "encode_message",
    "encode_protobuf",
    "encode_sse",
    "encode_sse_text",
    "sse_frame_and_event",
]


class Encoder:
    """Encodes events in the format that a request's `Accept` header asks for.

    The format is chosen once, so `content_type` always matches the bytes from `encode`.
    """

    __slots__ = ("_content_type", "encode")

    encode: Callable[[object], bytes]
    """Returns one whole frame for an event, which is a dict or an official model."""

    def __init__(self, accept: str | None = None, *, wildcards: bool = True) -> None:
        self._content_type = negotiate(accept, wildcards=wildcards)
        self.encode = encode_sse if self._content_type == SSE_MEDIA_TYPE else encode_protobuf

    @property
    def content_type(self) -> str:
        """The media type to send as the response's `Content-Type`."""
        return self._content_type
