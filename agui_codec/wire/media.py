"""The media types of the two wires, as `Content-Type` names one and as `Accept` asks for one."""

import re
from collections.abc import Iterator

from agui_codec._base.reporting import quote
from agui_codec.errors import DecodeError

# The content type of a body of Server-Sent Events.
SSE_MEDIA_TYPE = "text/event-stream"
# The content type of a body of length-prefixed protobuf messages.
PROTOBUF_MEDIA_TYPE = "application/vnd.ag-ui.event+proto"

_SSE_AS_STARLETTE_SENDS_IT = f"{SSE_MEDIA_TYPE}; charset=utf-8"
_EXPECTED = f"expected {SSE_MEDIA_TYPE} or {PROTOBUF_MEDIA_TYPE}"
# Servers and proxies send these when nobody has set a type, so they say nothing about the body.
_GENERIC = {"", "*/*", "text/plain", "application/octet-stream", "binary/octet-stream"}

# A comma or a semicolon inside quotes separates nothing.
_QUOTED = re.compile(r'"((?:[^"\\]|\\.?)*)"?')
_SEPARATOR = re.compile("[,;=]")
_QUALITY = re.compile(r"[0-9]+(\.[0-9]*)?|\.[0-9]+")
_SPECIFICITY = {PROTOBUF_MEDIA_TYPE: 2, "application/*": 1, "*/*": 0}


def wire_of(content_type: str | None) -> str:
    """Returns the media type of the wire that a response with this `Content-Type` is read as.

    That is the wire that the header names, or SSE if the header is missing or generic. Any other
    header raises `DecodeError`.
    """
    if content_type in (SSE_MEDIA_TYPE, _SSE_AS_STARLETTE_SENDS_IT) or not content_type:
        return SSE_MEDIA_TYPE
    # A proxy may add its own header to the agent's, and clients join the two with a comma.
    named = {media_type for media_type, _ in _entries(content_type)} - _GENERIC
    if SSE_MEDIA_TYPE in named and PROTOBUF_MEDIA_TYPE in named:
        raise DecodeError(f"content type {quote(content_type)} names both wires; {_EXPECTED}")
    if PROTOBUF_MEDIA_TYPE in named:
        return PROTOBUF_MEDIA_TYPE
    if SSE_MEDIA_TYPE in named or not named:
        return SSE_MEDIA_TYPE
    raise DecodeError(f"content type {quote(content_type)} is not an event stream; {_EXPECTED}")


def names_one_wire(content_type: str) -> bool:
    """Tells whether a media type is exactly one of the two wires', apart from its parameters."""
    named = [media_type for media_type, _ in _entries(content_type)]
    return named in ([SSE_MEDIA_TYPE], [PROTOBUF_MEDIA_TYPE])


def negotiate(accept: str | None, *, wildcards: bool = True) -> str:
    """Chooses the wire to answer a request with, from its `Accept` header.

    As the specification asks, protobuf is chosen whenever the header admits it with a quality above
    zero, even if SSE has a higher one. The most specific media range decides. Any other header
    gives SSE, and so does one that is malformed.

    Args:
        accept: The request's `Accept` header, or None if it has none, which gives SSE.
        wildcards: Whether `*/*` and `application/*` admit protobuf. Pass False if your clients may
            send `*/*` and expect SSE.

    Returns:
        `PROTOBUF_MEDIA_TYPE` or `SSE_MEDIA_TYPE`, to send as the response's `Content-Type`.
    """
    verdicts = [
        (_SPECIFICITY[media_range], admits)
        for media_range, admits in _ranges(accept or "")
        if media_range == PROTOBUF_MEDIA_TYPE or (wildcards and media_range in _SPECIFICITY)
    ]
    return PROTOBUF_MEDIA_TYPE if verdicts and max(verdicts)[1] else SSE_MEDIA_TYPE


def _ranges(accept: str) -> Iterator[tuple[str, bool]]:
    """Yields each media range that applies, and whether its quality is above zero."""
    for media_range, parameters in _entries(accept):
        admits = _admits(parameters)
        if admits is not None:
            yield media_range, admits


def _entries(header: str) -> Iterator[tuple[str, list[str]]]:
    """Yields each media type in a header's list, in lower case, with its parameters."""
    unquoted = _QUOTED.sub(lambda found: _SEPARATOR.sub("_", found[1]), header.lower())
    for entry in unquoted.split(","):
        media_type, *parameters = entry.split(";")
        yield media_type.strip(), parameters


def _admits(parameters: list[str]) -> bool | None:
    """Tells whether a range's quality is above zero.

    The result is None for a range that asks for a parameter, such as a charset. It does not apply
    to the protobuf type, which has none.
    """
    for parameter in parameters:
        name, _, value = (part.strip() for part in parameter.partition("="))
        if name == "q":
            return bool(_QUALITY.fullmatch(value)) and float(value) > 0
        if value not in ("", "*"):
            return None
    return True
