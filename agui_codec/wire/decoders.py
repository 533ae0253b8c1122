"""The Python engine's decoders, which turn the chunks of a body into frames or events.

A decoder does not validate. It gives what was sent, and the pipeline judges that. Whether a stream
is accepted therefore depends on neither the engine nor where its chunks are cut.

`src/agui_codec/wire/decoders.pyx` replaces this module in the native engine. Readers, relays and
sessions are written once for both, so `EventDecoder` here also has the hooks by which they tell the
native decoder what it may skip. Most of those do nothing in this engine.
"""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast
from weakref import proxy

from agui_codec._base import hints
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.errors import InvalidEventError
from agui_codec.events import Event
from agui_codec.schema.event_kinds import EventView
from agui_codec.wire.incremental import Incremental, owned_bytes
from agui_codec.wire.json_payload import read_payload
from agui_codec.wire.length_prefix import PrefixFramer
from agui_codec.wire.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.wire.protobuf.message_reader import read_frame
from agui_codec.wire.sse import SseFramer
from agui_codec.wire.sse_frame import SseFrame

T = TypeVar("T")


class Decoder(Incremental, Generic[T]):
    """Queues chunks, and reads them only as far as items are asked for."""

    _framer: SseFramer | PrefixFramer

    if TYPE_CHECKING:

        def take(self) -> T | None: ...
        def finish(self) -> Iterator[T]: ...
        def __iter__(self) -> Iterator[T]: ...
        def __next__(self) -> T: ...

    def __init__(self, framer: SseFramer | PrefixFramer) -> None:
        self._start()
        self._framer = framer
        self._chunks: deque[bytes] = deque()
        self._payloads: Iterator[str | bytes] = iter(())
        self._is_flushed = False

    def _accept(self, chunk: object) -> None:
        self._chunks.append(chunk if type(chunk) is bytes else owned_bytes(chunk))

    def _produce(self) -> T | None:
        while True:
            for payload in self._payloads:
                if (item := self._convert(payload)) is not None:
                    return item
            if self._chunks:
                self._payloads = self._framer.read(self._chunks.popleft())
            elif self._is_finished and not self._is_flushed:
                self._is_flushed = True
                self._payloads = self._framer.read_end()
            else:
                return None

    def _fail(self, error: BaseException | None) -> None:
        super()._fail(error)
        self._chunks.clear()

    def _convert(self, payload: Any) -> T | None:
        """Returns the item in a payload, which is text on SSE, or None to pass over it."""
        raise NotImplementedError


class SseDecoder(Decoder[SseFrame]):
    """Turns the chunks of a `text/event-stream` body into `SseFrame`s, whatever they hold.

    Call `push` with each chunk, and then iterate for the frames that are complete. LF, CRLF and CR
    end a line, one leading BOM is skipped, and the last frame needs no blank line after it.
    Iterating raises `DecodeError` for invalid UTF-8, and `FrameTooLargeError`.

    Args:
        max_frame_size: The most bytes that one frame's `data` may have.

    Raises:
        ConfigError: `max_frame_size` is not a positive integer.
    """

    _framer: SseFramer

    def __init__(self, max_frame_size: int = DEFAULT_MAX_FRAME_SIZE) -> None:
        super().__init__(SseFramer(max_frame_size, keeps_fields=True))

    def next_frame(self) -> SseFrame | None:
        """Returns the next complete frame, or None if it has not arrived."""
        return self.take()

    def _convert(self, payload: str) -> SseFrame:
        return SseFrame(payload, self._framer.event, self._framer.id, self._framer.retry)


class FrameDecoder(Decoder[bytes]):
    """Turns the chunks of a length-prefixed body into the bytes of each frame.

    Call `push` with each chunk, and then iterate for the frames that are complete, each of which
    suits `decode_message`. Iterating raises `FrameTooLargeError`, and `TruncatedRunError` if the
    body ends inside a frame.

    Args:
        max_frame_size: The most bytes that one frame may have, without its prefix.

    Raises:
        ConfigError: `max_frame_size` is not a positive integer.
    """

    def __init__(self, max_frame_size: int = DEFAULT_MAX_FRAME_SIZE) -> None:
        super().__init__(PrefixFramer(max_frame_size))

    def next_frame(self) -> bytes | None:
        """Returns the next complete frame, or None if it has not arrived."""
        return self.take()

    def _convert(self, payload: bytes) -> bytes:
        return payload


class EventDecoder(Decoder[Event | InvalidEventError]):
    """Turns the chunks of a response body into events, exactly as they were sent.

    Call `push` with each chunk, and then iterate for the events that are complete. It gives and
    raises what the iterator of `decode_events` does.

    Args:
        content_type: The response's `Content-Type`, which selects the wire as in `read_events`.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
        keep_raw: False drops RAW events and `rawEvent` fields.

    Raises:
        DecodeError: `content_type` is not that of an event stream.
        ConfigError: `max_frame_size` is not a positive integer.
    """

    chunk: bytes  # This is the chunk that the native engine is reading. Only C code can see it.

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        on_warning: OnWarning | None = None,
        keep_raw: bool = True,
    ) -> None:
        self._set_up(content_type, max_frame_size, on_warning, keep_raw)

    def _set_up(
        self,
        content_type: str | None,
        max_frame_size: int,
        on_warning: OnWarning | None,
        keep_raw: bool,
    ) -> None:
        self.is_sse = is_sse = wire_of(content_type) == SSE_MEDIA_TYPE
        super().__init__(SseFramer(max_frame_size) if is_sse else PrefixFramer(max_frame_size))
        self.on_warning = handler_or_log(on_warning)
        self._keep_raw = keep_raw
        # This is the latest item's place in the stream. Events that were dropped count too.
        self.event_index = -1
        # A pipeline sets this. The native engine shows it each clean event there.
        self.view: EventView | None = None
        self._reports_skipped = False
        self._latest: str | bytes = b""
        self._saved: Iterator[Any] | None = None

    @property
    def frame_offset(self) -> int:
        """Where in the body the frame starts that the latest item, warning or error came from."""
        return self._framer.frame_offset

    @property
    def frame_size(self) -> int:
        """The number of bytes in the payload of that same frame."""
        return self._framer.frame_size

    def _read_saved(self, items: Iterator[Any]) -> None:
        """Has the decoder take all its events from saved JSON, and none from chunks.

        An item is an event as sent, or False for one that is dropped. On the native engine it may
        also be a `Stretch` of `saved/json_splitter.py`, whose events the decoder reads itself.
        """
        self._saved, self._is_finished = items, True

    def _produce(self) -> Event | InvalidEventError | None:
        if self._saved is None:
            return super()._produce()
        for item in self._saved:
            self.event_index += 1
            if item is not False:
                return cast("Event | InvalidEventError", item)
        return None

    def _leave_out(self, unwanted_kinds: int, unbuilt_kinds: int) -> None:
        """Lets the native engine skip the open JSON of some clean events, and all of others.

        It shows one of the latter in the view alone, and gives True in its place.
        """

    def _prefetch_for_checks(self, place: int, stage: object) -> None:
        """Names one of five objects that the native engine fetches while it reads an event."""

    # A continuation is a clean delta or chunk that only adds text to the item that came last. The
    # native engine gives those without the pipeline. This engine never does.

    def _expect_continuations(self, kind: int, item_id: str, first: object, second: object) -> None:
        """Takes the item's id, and for chunks the values of the two fields that the first fixed."""

    def _expect_no_continuation(self) -> None:
        """Has the decoder give whole events, and so also undoes `_skip_fields`."""

    def _gave_continuation(self) -> bool:
        """Tells whether the latest item was a continuation. A chunk gives only its delta then."""
        return False

    # An event may be clean but for unknown fields of its own, or a null `rawEvent`. The native
    # engine can skip those, and show the rest as a clean event. This engine never does.

    def _skip_fields(self, skipping_kinds: int, quiet_keys: tuple[str, ...] | None) -> None:
        """Allows that for some kinds of event. A continuation may skip only `quiet_keys`."""

    def _take_skipped_keys(self) -> tuple[str, ...] | None:
        """Returns the keys that the event in the view was read without, once."""
        return None

    # A relay needs the bytes of each frame, and what lies between the frames. A reader of saved
    # runs needs the lines that clients ignore.

    def _report_ignored_lines(self, report: Callable[[bytes, int], None]) -> None:
        """Has `report` called with lines of SSE that are no data, and with the offset of each.

        Lines above the first event are left out. The native engine leaves out some fields too.
        """
        self._on_ignored_line = report
        self._report_what_is_skipped()

    def _report_what_is_skipped(self) -> None:
        """Has the decoder call `_skip_line` and `_skip_payload`, which a relay overrides."""
        self._reports_skipped = True
        if isinstance(self._framer, SseFramer):
            # A bound method would make a cycle, which keeps the stream's buffers for the collector.
            decoder = proxy(self)
            self._framer.on_skipped_line = lambda line: decoder._skip_line(line)

    def _skip_line(self, line: bytes) -> None:
        """Takes each line of SSE that is neither `data` nor the blank line after a payload."""
        framer = cast("SseFramer", self._framer)
        if self.event_index >= 0 or framer.has_open_frame:
            self._on_ignored_line(line, framer.line_offset)

    def _skip_payload(self, payload: bytes) -> None:
        """Takes each payload that gives no item: a keep-alive, or an event that is dropped."""

    def _payload(self) -> bytes:
        """Returns the payload of the latest frame, until the next is read."""
        return self._latest.encode() if isinstance(self._latest, str) else self._latest

    def _plain_frame_start(self) -> int:
        """Returns where the latest frame starts in `chunk`, if it is whole there, and plain.

        Otherwise the result is -1, as it always is on this engine.
        """
        return -1

    def _plain_frame_size(self) -> int:
        raise NotImplementedError

    def _convert(self, payload: str | bytes) -> Event | InvalidEventError | None:
        offset = self._framer.frame_offset
        if isinstance(payload, str):
            item = read_payload(payload, offset, self._keep_raw, self._is_flushed)
        else:
            item = read_frame(payload, offset, self._keep_raw, self.on_warning)
        self.event_index += item is not None
        if self._reports_skipped:
            self._latest = payload
            if item is None or item is False:
                self._skip_payload(self._payload())
        return None if item is False else item


def decode_message(data: hints.Buffer, *, on_warning: OnWarning | None = None) -> Event | None:
    """Returns the event in one protobuf message, with no checks.

    Args:
        data: The message, without its length prefix.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Returns:
        The event, or None for a keep-alive. An event type that is newer than this package gives
        None too, with a warning.

    Raises:
        DecodeError: The bytes are no AG-UI event.
    """
    return read_frame(owned_bytes(data), None, True, handler_or_log(on_warning)) or None


def read_json_object(document: bytes) -> hints.JsonObject | None:
    """Returns the object in a JSON document, or None to leave the document to `json`.

    Only the native engine has a reader of its own, so here the answer is always None.
    """
    return None
