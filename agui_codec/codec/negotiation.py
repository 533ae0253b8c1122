"""Picks the wire from a request's `Accept` header."""

import re
from collections.abc import Iterator

from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE

# A comma or a semicolon inside quotes separates nothing.
_QUOTED = re.compile(r'"((?:[^"\\]|\\.?)*)"?')
_SEPARATOR = re.compile("[,;=]")
_QUALITY = re.compile(r"[0-9]+(\.[0-9]*)?|\.[0-9]+")
_SPECIFICITY = {PROTOBUF_MEDIA_TYPE: 2, "application/*": 1, "*/*": 0}


def negotiate(accept: str | None, *, wildcards: bool = True) -> str:
    """Protobuf whenever `accept` admits it, however SSE ranks; otherwise SSE.

    With `wildcards=False`, only naming the protobuf type admits it.
    """
    verdicts = [
        (_SPECIFICITY[media_range], admits)
        for media_range, admits in _ranges(accept or "")
        if media_range == PROTOBUF_MEDIA_TYPE or (wildcards and media_range in _SPECIFICITY)
    ]
    return PROTOBUF_MEDIA_TYPE if verdicts and max(verdicts)[1] else SSE_MEDIA_TYPE


def _ranges(accept: str) -> Iterator[tuple[str, bool]]:
    """Each range that can match a type without parameters, and whether its quality is positive."""
    unquoted = _QUOTED.sub(lambda found: _SEPARATOR.sub("_", found[1]), accept.lower())
    for entry in unquoted.split(","):
        media_range, *parameters = entry.split(";")
        admits = _admits(parameters)
        if admits is not None:
            yield media_range.strip(), admits


def _admits(parameters: list[str]) -> bool | None:
    for parameter in parameters:
        name, _, value = (part.strip() for part in parameter.partition("="))
        if name == "q":
            return bool(_QUALITY.fullmatch(value)) and float(value) > 0
        if value not in ("", "*"):
            return None
    return True
