"""Tells from its first bytes which form a saved stream has."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from itertools import chain

from agui_codec._base.display import quote
from agui_codec.errors import CodecError

# How far to look for the end of HTTP headers, or for the first event below other text.
_SEARCHED = 64 * 1024
_STATUS_LINES = (b"HTTP/", BOM_UTF8 + b"HTTP/")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA_LINE = re.compile(rb"(?:^|[\r\n])([ \t]*)data:")
_EVENT_LINE = re.compile(rb'[\r\n][ \t]*data: *\{\s*"')
_JSON_EVENT = re.compile(rb'\s*(\[\s*)?\{\s*"')
_SSE_LINE = re.compile(rb"\s*(data|event|id|retry)?(:|$)")
_INDENTATION = re.compile(rb"(?<=[\r\n])[ \t]+")
_JSON_FORMS = {b"{": "json-lines", b"[": "json-array"}
_LENGTH_DELIMITED = 2


class UnknownFormError(CodecError):
    """The input is no stream of events, so there is nothing to judge."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"the input is in no known form (SSE, protobuf, JSON lines or a JSON array): {cause}"
        )


def recognise(chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """The form and the body. It waits for no more than the first event."""
    head = _after_http_headers(chunks)
    while (form := _certain_form(head)) is None:
        if len(head) >= _SEARCHED or not (chunk := next(chunks, b"")):
            form = _form_without_events(head)
            break
        head += chunk
    body = chain([head], chunks)
    data_line = _DATA_LINE.search(head.removeprefix(BOM_UTF8)) if form == "sse" else None
    if data_line and data_line[1]:
        return form, _unindented(chain([head.removeprefix(BOM_UTF8)], chunks))
    return form, body


def _after_http_headers(chunks: Iterator[bytes]) -> bytes:
    """The first bytes of the body. `curl -i` puts one or more blocks of headers above it."""
    start = headers = b""
    while any(line.startswith(start[: len(line)]) for line in _STATUS_LINES):
        if blank_line := _BLANK_LINE.search(start):
            headers, start = start[: blank_line.end()], start[blank_line.end() :]
        elif len(start) < _SEARCHED and (chunk := next(chunks, b"")):
            start += chunk
        else:
            break
    # With no body, the status line is the best explanation there is.
    return start or headers


def _certain_form(head: bytes) -> str | None:
    if _starts_with_length(head):
        # Behind the length, an event is a field that holds a message.
        is_frame = len(head) > 4 and (head[4] & 7 == _LENGTH_DELIMITED or not any(head[:4]))
        return "protobuf" if is_frame else None
    text = head.removeprefix(BOM_UTF8)
    if _JSON_EVENT.match(text):
        return _JSON_FORMS[text.lstrip()[:1]]
    # Scripts and YAML have `data:` lines too, so one below other text must look like an event.
    data_line = _DATA_LINE.search(text)
    if data_line and (_are_sse(text[: data_line.start()].splitlines()) or _EVENT_LINE.search(text)):
        return "sse"
    return None


def _are_sse(lines: list[bytes]) -> bool:
    return all(map(_SSE_LINE.match, lines))


def _form_without_events(head: bytes) -> str:
    """A stream may be cut inside its first length, or hold nothing but keep-alives."""
    if _starts_with_length(head) and len(head) <= 4:
        return "protobuf"
    text = head.removeprefix(BOM_UTF8)
    if form := _JSON_FORMS.get(text.lstrip()[:1]):
        return form
    lines = text.splitlines()
    if len(head) >= _SEARCHED and len(lines) > 1:
        lines.pop()
    if _are_sse(lines):
        return "sse"
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise UnknownFormError("it is UTF-16; save it as UTF-8")
    raise UnknownFormError(f"it starts with {quote(head)}")


def _starts_with_length(head: bytes) -> bool:
    """No text starts below a tab, and every length under 144 MiB does."""
    return b"" < head[:1] < b"\t"


def _unindented(chunks: Iterator[bytes]) -> Iterator[bytes]:
    last = b"\n"
    for chunk in chunks:
        text = _INDENTATION.sub(b"", last + chunk)
        last = text[-1:]
        yield text[1:]
