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
    """Encodes events on the wire that a request's `Accept` header asks for.

    The wire is chosen once, as by `negotiate`, so `content_type` always matches the bytes from
    `encode`. An encoder keeps no state, and does not check the order of events.

    Args:
        accept: The request's `Accept` header, or None if it has none, which gives SSE.
        wildcards: Whether `*/*` and `application/*` choose protobuf, as the specification asks.
            Pass False if your clients may send `*/*` and expect SSE.
    """

    __slots__ = ("_content_type", "encode")

    encode: Callable[[object], bytes]
    """Encodes an event on the chosen wire. It is `encode_sse` or `encode_protobuf` itself.

    Args:
        event: A dict with the protocol's camelCase keys, or an official model.

    Returns:
        One whole frame.

    Raises:
        EncodeError: The event cannot be written to this wire.
    """

    def __init__(self, accept: str | None = None, *, wildcards: bool = True) -> None:
        self._content_type = negotiate(accept, wildcards=wildcards)
        self.encode = encode_sse if self._content_type == SSE_MEDIA_TYPE else encode_protobuf

    @property
    def content_type(self) -> str:
        """The media type to send as the response's `Content-Type`."""
        return self._content_type
