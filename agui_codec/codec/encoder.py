"""A producer's choice of wire."""

from collections.abc import Callable

from agui_codec.codec.encode import encode_protobuf, encode_sse
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.codec.negotiation import negotiate


class Encoder:
    """Negotiates once, so that `content_type` and the bytes from `encode` always match."""

    __slots__ = ("_content_type", "encode")

    encode: Callable[[object], bytes]
    """One whole frame, from a dict or an official model."""

    def __init__(self, accept: str | None = None, *, wildcards: bool = True) -> None:
        self._content_type = negotiate(accept, wildcards=wildcards)
        self.encode = encode_sse if self._content_type == SSE_MEDIA_TYPE else encode_protobuf

    @property
    def content_type(self) -> str:
        """The media type to answer with."""
        return self._content_type
