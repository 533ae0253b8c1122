"""`read_saved_run`, which gives the checked events of a file in any of the four forms."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from os import PathLike
from typing import Protocol, TypeVar

from agui_codec._base import hints
from agui_codec._base.engine import ENGINE
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.pipeline.adapters import ClosingIterator, EventIterator
from agui_codec.pipeline.passthrough import without_raw
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import EventReader
from agui_codec.saved.recording import WIRES, JsonRecording, body_and_form, with_place
from agui_codec.wire.media import SSE_MEDIA_TYPE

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
    """Returns an iterator over the checked events of a path or a binary file, which may hold SSE,
    protobuf, JSON lines or a JSON array.

    It takes the options of `read_events`. It closes a file that it opened when the loop ends,
    however that ends, and leaves the caller's own file open.
    """
    types = types if types is None or isinstance(types, str) else frozenset(types)
    warn = handler_or_log(on_warning)
    # A reader refuses unusable options, before any file is opened.
    EventReader(types=types, max_frame_size=max_frame_size)
    with ExitStack() as opened:
        if isinstance(file, (str, PathLike)):
            file = opened.enter_context(open(file, "rb"))
        body, form = body_and_form(chunks_of(file), with_place(warn))
        reader = EventReader(
            WIRES.get(form, SSE_MEDIA_TYPE),
            types=types,
            middleware=middleware,
            max_frame_size=max_frame_size,
            on_warning=warn,
            keep_raw=keep_raw,
        )
        if form not in WIRES:
            recording = JsonRecording(form, body, max_frame_size, has_stretches=ENGINE == "native")
            sent = recording.events_and_stretches()
            reader._read_saved(sent if keep_raw else map(_unless_raw, sent))
        return EventIterator(_WithClose(body, opened.pop_all().close), reader)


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
