"""`read_saved_run`, which gives the checked events of a file in any of the four forms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import Protocol, TypeVar

from agui_codec._base import hints
from agui_codec._base.engine import ENGINE
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.errors import UnknownFormError
from agui_codec.pipeline.adapters import ClosingIterator, EventIterator
from agui_codec.pipeline.passthrough import without_raw
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import new_reader
from agui_codec.saved.recording import JsonRecording, detect_form, warn_of_ignored_lines, with_place
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE

T = TypeVar("T")
_CHUNK_SIZE = 64 * 1024


class BinaryFile(Protocol):
    """A file that is open for reading bytes."""

    def read(self, size: int, /) -> bytes: ...


def read_saved_run(
    file: str | PathLike[str] | BinaryFile,
    *,
    types: Iterable[str] | None = None,
    middleware: Iterable[Middleware] = (),
    max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
    on_warning: OnWarning | None = None,
    keep_raw: bool = True,
) -> ClosingIterator[hints.Event]:
    """Returns an iterator over the checked events of a run that was saved to a file.

    The content shows whether the file is SSE, protobuf, JSON lines or a JSON array. It may have a
    BOM, any line ends, indentation, and the headers that `curl -i` saves. JSON may nest its events,
    as an array of runs or under an `events` key. One event is held at a time, and up to
    `max_frame_size` bytes of an object that wraps the events.

    Args:
        file: A path, or a file in binary mode. A path is closed when the loop ends, however that
            ends, or by the iterator's `close()`. The caller's own file stays open.
        types: The event types to give, as for `read_events`. By default it gives all.
        middleware: Functions that change, drop or add events before they are checked.
        max_frame_size: The most bytes that one event may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Returns:
        An iterator of events. It raises what that of `read_events` raises.

    Raises:
        UnknownFormError: The file is in none of the four forms. For JSON that holds no events,
            the iterator raises this.
        ConfigError: An option cannot be used.
        OSError: The file cannot be opened or read.
        TypeError: `file` is in text mode.
    """
    types = types if types is None or isinstance(types, str) else frozenset(types)
    warn = handler_or_log(on_warning)
    options = types, tuple(middleware), max_frame_size, warn, keep_raw
    # A reader refuses unusable options, before any file is opened.
    reader = new_reader(SSE_MEDIA_TYPE, *options)
    opened = None
    if isinstance(file, (str, PathLike)):
        file = opened = open(file, "rb")  # noqa: SIM115
    try:
        form, body = detect_form(chunks_of(file))
        if form == "sse":
            warn_of_ignored_lines(reader, with_place(reader._pipeline_output().report))
        elif form == "protobuf":
            reader = new_reader(PROTOBUF_MEDIA_TYPE, *options)
        else:
            recording = JsonRecording(form, body, max_frame_size, has_stretches=ENGINE == "native")
            sent = recording.events_and_stretches()
            reader._read_saved(sent if keep_raw else map(_unless_raw, sent))
        return EventIterator(body if opened is None else _WithClose(body, opened.close), reader)
    except BaseException as error:
        if opened is not None:
            opened.close()
        if isinstance(error, UnknownFormError):
            reader._pipeline_output().without_secrets(error)  # It quotes the file's start.
        raise


def _unless_raw(item: object) -> object:
    return (without_raw(item) or False) if isinstance(item, dict) else item


def chunks_of(file: BinaryFile) -> Iterator[bytes]:
    """Yields whatever has arrived, without waiting for a full chunk."""
    if not hasattr(file, "read") or isinstance(file.read(0), str):
        raise TypeError(f"expected a path or a file in binary mode, got {type(file).__name__}")
    read = getattr(file, "read1", file.read)
    while chunk := read(_CHUNK_SIZE):
        yield chunk


class _WithClose(Iterator[T]):
    """Gives an iterator a `close` that works even before its first step."""

    def __init__(self, items: Iterator[T], close: Callable[[], None]) -> None:
        self._items = items
        self._close = close

    def __next__(self) -> T:
        return next(self._items)

    def close(self) -> None:
        self._close()
