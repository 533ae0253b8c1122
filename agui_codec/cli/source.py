"""The saved stream that a command reads, in any form."""

import argparse
import sys
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE, checked_frame_size
from agui_codec._base.payload import parse_event
from agui_codec._base.warning import OnWarning, StreamWarning
from agui_codec.cli.forms import UnknownFormError, recognise
from agui_codec.cli.ignored_lines import noting_ignored_lines
from agui_codec.cli.json_values import JsonValues
from agui_codec.cli.output import warnings_on_stderr
from agui_codec.client.transport import AsSent
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.errors import DecodeError, InvalidEventError
from agui_codec.events import Event
from agui_codec.streams.adapters import check_events
from agui_codec.streams.pump import Pump
from agui_codec.streams.reader import EventReader

WIRES = {"sse": SSE_MEDIA_TYPE, "protobuf": PROTOBUF_MEDIA_TYPE}
FILE_HELP = "SSE, protobuf, JSON lines or a JSON array; - for standard input"

_CHUNK_SIZE = 64 * 1024

# Is given the type and the size in bytes of each event as it was sent.
OnSent = Callable[[str, int], object]


class Place(NamedTuple):
    offset: int
    shown: str

    @classmethod
    def at_byte(cls, offset: int) -> "Place":
        return cls(offset, f"byte {offset}")


AddWarning = Callable[[StreamWarning, Place], object]


def add_size_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-frame-size",
        type=int,
        default=DEFAULT_MAX_FRAME_SIZE,
        metavar="BYTES",
        help="refuse a larger event (default: %(default)s)",
    )


def add_stream_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=FILE_HELP)
    add_size_argument(parser)


def open_stream(
    path: str, max_frame_size: int, add_warning: AddWarning | None = None
) -> "WireStream | JsonStream":
    """Warnings about the file's own lines go to `add_warning`, or else to stderr."""
    max_frame_size = checked_frame_size(max_frame_size)
    form, chunks = recognise(_read_chunks(path))
    if form == "sse":
        add = add_warning or _on_stderr()
        chunks = noting_ignored_lines(chunks, lambda each, at: add(each, Place.at_byte(at)))
    return (WireStream if form in WIRES else JsonStream)(form, chunks, max_frame_size)


def _on_stderr() -> AddWarning:
    warn = warnings_on_stderr()
    return lambda warning, place: warn(warning._replace(message=f"{place.shown}: {warning}"))


def _read_chunks(path: str) -> Iterator[bytes]:
    """Whatever has arrived, without waiting for a full chunk."""
    with open(0 if path == "-" else path, "rb", buffering=0, closefd=path != "-") as file:
        while chunk := file.read(_CHUNK_SIZE):
            yield chunk
            # The next read may block, so what this chunk produced is shown first.
            sys.stdout.flush()


class WireStream:
    """A response body."""

    _reading: EventDecoder | EventReader

    def __init__(self, form: str, chunks: Iterator[bytes], max_frame_size: int) -> None:
        self.form = form
        self._chunks = chunks
        self._max_frame_size = max_frame_size

    def place(self) -> Place:
        """Of the latest event."""
        return Place.at_byte(self._reading.frame_offset)

    def sent(self, on_warning: OnWarning) -> Iterator[AsSent]:
        self._reading = EventDecoder(
            WIRES[self.form], max_frame_size=self._max_frame_size, on_warning=on_warning
        )
        return Pump(self._chunks, self._reading)

    def checked(self, on_warning: OnWarning, on_sent: OnSent) -> Iterator[Event]:
        self._reading = reader = EventReader(
            WIRES[self.form], max_frame_size=self._max_frame_size, on_warning=on_warning
        )
        reader._on_decoded = lambda sent: on_sent(sent["type"], reader.frame_size)
        return Pump(self._chunks, reader)


class JsonStream:
    """JSON lines or a JSON array."""

    def __init__(self, form: str, chunks: Iterator[bytes], max_frame_size: int) -> None:
        self.form = form
        self._values = JsonValues(chunks, max_frame_size)
        self._size = 0

    def place(self) -> Place:
        """Of the latest event."""
        return Place(self._values.offset, self._values.place)

    def sent(self, on_warning: OnWarning) -> Iterator[AsSent]:
        for index, value in enumerate(self._values):
            item = self._parsed(value)
            if index == 0 and isinstance(item, InvalidEventError):
                raise UnknownFormError(str(item))
            self._size = len(value)
            yield item

    def checked(self, on_warning: OnWarning, on_sent: OnSent) -> Iterator[Event]:
        def counted(sent: Any) -> Any:
            on_sent(sent["type"], self._size)
            return sent

        return check_events(map(counted, self.sent(on_warning)), on_warning=on_warning)

    def _parsed(self, value: bytes) -> AsSent:
        offset = self._values.offset
        try:
            item = parse_event(value.decode())
        except UnicodeDecodeError:
            raise DecodeError(f"{self._values.place} is not UTF-8", offset=offset) from None
        if isinstance(item, InvalidEventError):
            message = f"{self._values.place}: {item}"
            return InvalidEventError(message, payload=item.payload, offset=offset)
        return item
