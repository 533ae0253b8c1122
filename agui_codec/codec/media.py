"""The media types of the two wires."""

from agui_codec._base.display import quote
from agui_codec.errors import DecodeError

SSE_MEDIA_TYPE = "text/event-stream"
PROTOBUF_MEDIA_TYPE = "application/vnd.ag-ui.event+proto"

_SSE_AS_STARLETTE_SENDS_IT = f"{SSE_MEDIA_TYPE}; charset=utf-8"
_EXPECTED = f"expected {SSE_MEDIA_TYPE} or {PROTOBUF_MEDIA_TYPE}"


def wire_of(content_type: str | None) -> str:
    """The media type that a `Content-Type` header names, if it is one that carries events."""
    if content_type in (SSE_MEDIA_TYPE, _SSE_AS_STARLETTE_SENDS_IT):
        return SSE_MEDIA_TYPE
    if not content_type:
        raise DecodeError(f"the response has no content type; {_EXPECTED}")
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type not in (SSE_MEDIA_TYPE, PROTOBUF_MEDIA_TYPE):
        raise DecodeError(f"content type {quote(content_type)} is not an event stream; {_EXPECTED}")
    return media_type
