"""Detects the form of a saved stream, and gives its events as sent, each with its place."""

from __future__ import annotations

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple, cast

from agui_codec._base.limits import checked_frame_size
from agui_codec._base.reporting import OnWarning, StreamWarning, quote
from agui_codec.errors import DecodeError, InvalidEventError, UnknownFormError
from agui_codec.pipeline.adapters import decode_events, decoder_behind
from agui_codec.saved.json_splitter import JsonSplitter, Stretch
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.json_payload import parse_event
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.wire.sse import is_field_or_comment

if TYPE_CHECKING:
    from agui_codec.client.transport import AsSent

WIRES = {"sse": SSE_MEDIA_TYPE, "protobuf": PROTOBUF_MEDIA_TYPE}

# How far to look for the end of HTTP headers, or for the first event below other text.
_SEARCH_LIMIT = 64 * 1024
# This matches a status line, or as much of the start of one as has arrived.
_STATUS_LINE = re.compile(rb"(?:\xef\xbb\xbf)?(?:HTTP/|(?:H|HT|HTT|HTTP)?\Z)|\xef\xbb?\Z")
_BLANK_LINE = re.compile(rb"\r?\n\r?\n")
_DATA_LINE = re.compile(rb"(?:^|[\r\n])([ \t]*)data:")
_EVENT_LINE = re.compile(rb'[\r\n][ \t]*data: *\{\s*"')
_JSON_EVENT = re.compile(rb'[\s\[]*\{\s*"')
_SSE_LINE = re.compile(rb"\s*(data|event|id|retry)?(:|$)")
_INDENTATION = re.compile(rb"(?<=[\r\n])[ \t]+")
_JSON_FORMS = {b"{": "json-lines", b"[": "json-array"}
_LENGTH_DELIMITED = 2
_SHOWN_OF_A_LINE = 40


class Place(NamedTuple):
    """A position in the input, as a byte offset and in the words that a message uses."""

    offset: int
    shown: str

    @classmethod
    def at_byte(cls, offset: int) -> Place:
        return cls(offset, f"byte {offset}")


AddWarning = Callable[[StreamWarning, Place], object]


def with_place(warn: OnWarning) -> AddWarning:
    """Returns a function that passes each warning on with its place in the message."""
    return lambda warning, place: warn(warning._replace(message=f"{place.shown}: {warning}"))


def _unknown_form(cause: str) -> UnknownFormError:
    return UnknownFormError(
        f"the input is in no known form (SSE, protobuf, JSON lines or a JSON array): {cause}"
    )


class WireRecording:
    """A response body in SSE or protobuf.

    `decode` returns what `decode_events` does for the body, given a warning handler. `add_warning`
    gets the warnings about lines that clients ignore.
    """

    _decoder: EventDecoder

    def __init__(
        self, form: str, decode: Callable[[OnWarning], Iterator[AsSent]], add_warning: AddWarning
    ) -> None:
        self.form = form
        self._decode = decode
        self._add_warning = add_warning

    @property
    def size(self) -> int:
        """The number of bytes in the latest event."""
        return self._decoder.frame_size

    def place(self) -> Place:
        """Returns the place of the latest event."""
        return Place.at_byte(self._decoder.frame_offset)

    def as_sent(self, on_warning: OnWarning) -> Iterator[AsSent]:
        sent = self._decode(on_warning)
        decoder = decoder_behind(sent)
        assert decoder is not None
        self._decoder = decoder
        warn_of_ignored_lines(decoder, self._add_warning)
        return sent


class JsonRecording:
    """Events saved as JSON lines or as a JSON array. It has the interface of a `WireRecording`."""

    def __init__(
        self, form: str, chunks: Iterator[bytes], max_frame_size: int, has_stretches: bool = False
    ) -> None:
        self.form = form
        self._values = JsonSplitter(chunks, max_frame_size, has_stretches)
        self.size = 0

    def place(self) -> Place:
        return Place(self._values.offset, self._values.place)

    def as_sent(self, on_warning: OnWarning) -> Iterator[AsSent]:
        return cast("Iterator[AsSent]", self.events_and_stretches())

    def events_and_stretches(self) -> Iterator[AsSent | Stretch]:
        """Yields what `as_sent` does, and stretches too if the recording was made with them."""
        has_parsed = False
        for value in self._values:
            if isinstance(value, Stretch):
                yield value
                continue
            self.size = len(value)
            item = self._parsed(value)
            is_first = not (has_parsed or self._values.read_in_stretches)
            if is_first and isinstance(item, InvalidEventError):
                raise _unknown_form(str(item))
            has_parsed = True
            yield item

    def _parsed(self, value: bytearray) -> AsSent:
        offset = self._values.offset
        try:
            text = value.decode()
        except UnicodeDecodeError:
            raise DecodeError(f"{self._values.place} is not UTF-8", offset=offset) from None
        # A large event would otherwise be held three times over: as bytes, as text and as values.
        value.clear()
        item = parse_event(text)
        if isinstance(item, InvalidEventError):
            message = f"{self._values.place}: {item}"
            return InvalidEventError(message, payload=item.payload, offset=offset)
        return item


Recording = WireRecording | JsonRecording


def recording_in(
    chunks: Iterator[bytes], max_frame_size: int, add_warning: AddWarning
) -> Recording:
    """Returns the recording that the chunks of a file hold, in whichever form it has."""
    max_frame_size = checked_frame_size(max_frame_size)
    form, body = detect_form(chunks)
    if form not in WIRES:
        return JsonRecording(form, body, max_frame_size)
    decode = partial(decode_events, body, WIRES[form], max_frame_size=max_frame_size)
    return WireRecording(form, lambda on_warning: decode(on_warning=on_warning), add_warning)


def detect_form(chunks: Iterator[bytes]) -> tuple[str, Iterator[bytes]]:
    """Returns the name of a file's form, and its body. It waits only for the first event."""
    head = _after_http_headers(chunks)
    while (form := _certain_form(head)) is None:
        if len(head) >= _SEARCH_LIMIT or not (chunk := next(chunks, b"")):
            form = _form_without_events(head)
            break
        head += chunk
    data_line = _DATA_LINE.search(head.removeprefix(BOM_UTF8)) if form == "sse" else None
    if data_line and data_line[1]:
        return form, _unindented(chain([head.removeprefix(BOM_UTF8)], chunks))
    return form, chain([head], chunks)


def _after_http_headers(chunks: Iterator[bytes]) -> bytes:
    """Returns the first bytes of the body, below any blocks of headers that `curl -i` saved."""
    start = headers = b""
    while _STATUS_LINE.match(start):
        if blank_line := _BLANK_LINE.search(start):
            headers, start = start[: blank_line.end()], start[blank_line.end() :]
        elif len(start) < _SEARCH_LIMIT and (chunk := next(chunks, b"")):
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
    if len(head) >= _SEARCH_LIMIT and len(lines) > 1:
        lines.pop()
    if _are_sse(lines):
        return "sse"
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise _unknown_form("it is UTF-16; save it as UTF-8")
    raise _unknown_form(f"it starts with {quote(head)}")


def _starts_with_length(head: bytes) -> bool:
    """No text starts below a tab, and every length under 144 MiB does."""
    return b"" < head[:1] < b"\t"


def _unindented(chunks: Iterator[bytes]) -> Iterator[bytes]:
    last = b"\n"
    for chunk in chunks:
        text = _INDENTATION.sub(b"", last + chunk)
        last = text[-1:]
        yield text[1:]


def warn_of_ignored_lines(decoder: EventDecoder, add_warning: AddWarning) -> None:
    """Has the decoder warn of each line of SSE below the first event that is no field.

    Clients skip such a line, and so lose any event that is on it.
    """

    def judge(line: bytes, offset: int) -> None:
        if line.strip() and not is_field_or_comment(line):
            head = line[:_SHOWN_OF_A_LINE].partition(b":")[0]
            # The dots tell a redactor that the quotation may end inside a secret.
            name = quote(head) + ("..." if len(head) == _SHOWN_OF_A_LINE < len(line) else "")
            note = f"clients ignore this line, since {name} is no SSE field"
            add_warning(StreamWarning("ignored-line", "", note), Place.at_byte(offset))

    decoder._report_ignored_lines(judge)
