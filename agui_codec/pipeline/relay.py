# cython: binding=True, nonecheck=True
"""`Relay`, which checks a stream for a gateway and passes its bytes on."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterable, Container, Iterable, Iterator
from contextlib import suppress
from time import monotonic
from typing import Any

from agui_codec._base import hints
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE, checked_frame_size
from agui_codec._base.reporting import OnWarning
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    EncodeError,
    TruncatedRunError,
)
from agui_codec.pipeline import reader as readers
from agui_codec.pipeline.adapters import ClosingIterator, EventIterator
from agui_codec.pipeline.async_iterator import AsyncEventIterator
from agui_codec.pipeline.compat import current_type
from agui_codec.pipeline.enforcement import Warn
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import EventReader
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import STREAMED
from agui_codec.wire import sse
from agui_codec.wire.encoder import encode_protobuf, encode_sse, sse_frame_and_event
from agui_codec.wire.incremental import owned_bytes
from agui_codec.wire.length_prefix import HEADER_SIZE, KEEP_ALIVE_FRAME
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, wire_of
from agui_codec.wire.values import fit_to_protobuf

# Each of these ends in an empty line. A CR and an LF together are only one line end.
_BLANK_LINE = re.compile(rb"\n\n|[\n\r]\r\n?")
_LAST_BLANK_LINE = re.compile(rb"(?s).*(?:\n\n|[\n\r]\r\n?)")
_BEFORE_A_FIELD = re.compile(rb"[\r\n][^:\r\n]")
_FIRST_LINE = re.compile(rb"(?:%b)?\s{0,256}(.{0,6})" % BOM_UTF8)
# These find a keep-alive, which on SSE is a comment or empty data. None is longer than the tail.
_SSE_KEEP_ALIVE = re.compile(rb"[\r\n](?::|data:? ?[\r\n])")
_PROTOBUF_KEEP_ALIVE = re.compile(re.escape(KEEP_ALIVE_FRAME))
_TAIL_SIZE = 8
# An upstream that is busy sends no keep-alives, even if all that it sends is dropped here.
_LONGEST_SILENCE = 10.0
# An SSE frame may have this much besides its payload, in field names, other fields and comments.
_SPARE_BYTES = 64 * 1024
# A chunk that has one of these keys may stand for an event of the type beside it.
_STANDS_FOR = {
    item.chunk: [(item.start, opening_key), (item.delta, "delta")]
    for item, opening_key in zip(STREAMED, ("messageId", "toolCallName", "messageId"), strict=True)
}


class Relay:
    """Relay(content_type="text/event-stream", *, to=None, types=None, middleware=(),
    max_frame_size=8388608, on_warning=None)
--

    Takes the bytes of an upstream's response, and returns the checked bytes to send on.

    It does no I/O. If the upstream ends early or breaks the protocol, the output is all that came
    before the fault, and then one RUN_ERROR. `to` names another wire for the output. `middleware`
    sees the events that `types` names, or all of them, and only those are written again.
    """  # fmt: skip

    def __init__(
        self,
        content_type: str | None = SSE_MEDIA_TYPE,
        *,
        to: str | None = None,
        types: Iterable[str] | None = None,
        middleware: Iterable[Middleware] = (),
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        on_warning: OnWarning | None = None,
    ) -> None:
        self._reader = _new_reader(content_type, to, types, middleware, max_frame_size, on_warning)

    @property
    def content_type(self) -> str:
        """The media type of the output."""
        return SSE_MEDIA_TYPE if self._reader.writes_sse else PROTOBUF_MEDIA_TYPE

    @property
    def error(self) -> Exception | None:
        """Why the relay ended the stream itself, or None if it did not."""
        return self._reader.error

    def feed(self, chunk: hints.Buffer) -> bytes:
        """Takes the next piece of the body, and returns the frames that are whole and have passed.

        Once `error` is set, it returns nothing more.
        """
        if self._reader.error is not None:
            return b""
        self._reader.push(chunk)
        return self._take()

    def finish(self, cause: Exception | None = None) -> bytes:
        """Marks the end of the body, and returns the rest. `cause` says why it broke off."""
        self._reader._cause = cause
        self._reader.finish()
        return self._take()

    def stream(self, chunks: Iterable[hints.Buffer] | bytes) -> ClosingIterator[bytes]:
        """Relays a whole source, and closes it at the end, at a fault, or when the loop is left."""
        # The iterator is the reader's only caller from now on.
        self._reader._claim()
        return EventIterator(chunks, self._reader)

    def astream(self, chunks: AsyncIterable[hints.Buffer]) -> AsyncGenerator[bytes, None]:
        """Does what `stream` does, for an async source."""
        self._reader._claim()
        return AsyncEventIterator(chunks, self._reader)

    def _take(self) -> bytes:
        output = self._reader.take()
        return output if isinstance(output, bytes) else b""


class _RelayReader(EventReader):
    """A reader whose items are not events, but all the bytes that are ready to be sent.

    On the same wire it keeps the input until that has passed, and copies it to the output around
    the frames that a middleware has replaced. On another wire it encodes every checked event.
    """

    def _set_up_relay(
        self,
        to: str | None,
        types: Iterable[str] | None,
        middleware: tuple[Middleware, ...],
        max_frame_size: int,
    ) -> None:
        self.error: Exception | None = None
        self.writes_sse = self.is_sse if to is None else _is_sse(to)
        self._copies = self.writes_sse == self.is_sse
        self._writer = _FrameWriter(self.writes_sse, self._pipeline.output.warn)
        self._middleware = middleware
        self._types = types if types is None or isinstance(types, str) else frozenset(types)
        seen_kinds = kinds.ALL_KINDS if self._types is None else kinds.kinds_named(self._types)
        _check_shown_enough(middleware, self._types)
        self._watched_kinds = readers.with_their_chunks(seen_kinds) if middleware else 0
        if self._copies:
            self._choose(0, self._watched_kinds)
        # A middleware that sees every event is in charge of all the text that goes out.
        self._hides_other_bytes = bool(middleware) and types is None
        self._cause: Exception | None = None
        self._has_ended = self._looks_like_sse = False
        # This holds the input from `_unsent_offset` on. It is mostly just the latest chunk.
        self._unsent: bytes | bytearray = b""
        self._unsent_offset = self._copied_offset = self._searched_offset = 0
        self._most_unsent = max_frame_size + _SPARE_BYTES
        self._max_frame_size = max_frame_size
        # For another wire, these hold the latest chunk, and the end of the input before it.
        self._latest, self._tail = b"", b"\n"
        self._has_new_input = False
        self._silent_since: float | None = None

    def _accept(self, chunk: object) -> None:
        data = chunk if type(chunk) is bytes else owned_bytes(chunk)
        self._has_new_input = True
        if not self._copies:
            self._latest = data
        elif not self._unsent:
            self._unsent = data
        else:
            self._unsent = (
                self._unsent if type(self._unsent) is bytearray else bytearray(self._unsent)
            )
            self._unsent += data
        EventReader._accept(self, data)

    def _lose_source(self, error: Exception) -> None:
        self._cause = error

    def _produce(self) -> Any:
        if self._has_ended:
            return None
        earlier_index = self.event_index
        try:
            while (event := EventReader._produce(self)) is not None:
                self._writer.write_checked(event)
            if self._copies:
                self._copy_whole_frames()
            if self._has_new_input and (self._middleware or not self._copies):
                self._keep_output_alive()
        except Exception as error:
            self._end_with(error, self.event_index > earlier_index)
        self._has_ended = self._is_finished
        return self._writer.take()

    def _check(self, sent: object) -> object:
        chain = self._chain_for(sent) if self._middleware else ()
        self._pipeline._middleware = chain
        if chain and self._copies:
            self._leave_frame_out()
        event = EventReader._check(self, sent)
        if self._copies and not chain:
            self._writer.ends_in_error = self._pipeline._verifier.has_failed()
        return event

    def _chain_for(self, sent: object) -> tuple[Middleware, ...]:
        """Returns what the event goes through: the middleware, and then the writing."""
        if not isinstance(sent, dict):
            return ()
        event_type = current_type(sent["type"])
        is_seen = self._types is None or _is_chosen(sent, event_type, self._types)
        chain = self._middleware if is_seen else ()
        # The translations of retired events share made-up ids, so all or none of them are written.
        if self._copies and (is_seen or event_type != sent["type"]):
            return (*chain, self._writer.write_once_checked)
        return chain

    # Keep-alives

    def _keep_output_alive(self) -> None:
        """Writes a keep-alive if a chunk gave no output, and held one or ended a long silence."""
        latest, tail = self._latest, self._tail
        self._has_new_input = False
        if latest:
            self._latest = b""
            self._tail = (latest if len(latest) >= _TAIL_SIZE else tail + latest)[-_TAIL_SIZE:]
        if self._writer.frames:
            self._silent_since = None
        elif self._ends_a_keep_alive(tail, latest) or self._has_been_silent_for_long():
            self._writer.write_keep_alive()
            self._silent_since = None

    def _ends_a_keep_alive(self, tail: bytes, chunk: bytes) -> bool:
        pattern = _SSE_KEEP_ALIVE if self.is_sse else _PROTOBUF_KEEP_ALIVE
        return any(found.end() > len(tail) for found in pattern.finditer(tail + chunk))

    def _has_been_silent_for_long(self) -> bool:
        now = monotonic()
        if self._silent_since is None:
            self._silent_since = now
        # Nothing may go ahead of the start of a body that is copied, which could be a BOM.
        return now - self._silent_since >= _LONGEST_SILENCE and self.event_index >= 0

    # Copying the input

    def _copy_whole_frames(self) -> None:
        end = self._unsent_offset + len(self._unsent)
        if self._is_finished:
            self._copy_rest(end)
        elif self.is_sse:
            self._copy_up_to(self._end_of_sse_frames(end))
        elif self.frame_size:
            self._copy_up_to(self.frame_offset + HEADER_SIZE + self.frame_size)
        self._forget_copied()
        if len(self._unsent) > self._most_unsent:
            raise sse.frame_too_large(self._unsent_offset, self._max_frame_size)

    def _copy_rest(self, end: int) -> None:
        """Where the connection broke, the last frame gets the blank line that it may have lost."""
        is_unended = self._cause is not None and self.is_sse and end > self._copied_offset
        self._copy_up_to(end)
        if is_unended:
            self._writer.frames.append(b"\n\n")

    def _end_of_sse_frames(self, end: int) -> int:
        """Returns where the last whole frame or keep-alive before the offset `end` ends."""
        unsent, base = self._unsent, self._unsent_offset
        # The text of an error page is not passed on.
        if not (self._looks_like_sse or self._starts_like_sse()):
            return self._copied_offset
        if type(unsent) is bytes and end - base == len(unsent):
            chunk = unsent
            if chunk.endswith(b"\n\n"):
                return end
        # What earlier chunks brought has been searched, which keeps tiny chunks linear.
        first = max(min(self._searched_offset, end) - 1, self._copied_offset) - base
        self._searched_offset = end
        if unsent.find(b"\n", first, end - base) < 0 and unsent.find(b"\r", first, end - base) < 0:
            return self._copied_offset
        found = _LAST_BLANK_LINE.match(unsent, first, end - base)
        boundary = self._copied_offset - base if found is None else found.end()
        return base + _end_of_comments(unsent, boundary, end - base)

    def _starts_like_sse(self) -> bool:
        head = _FIRST_LINE.match(self._unsent) if self.event_index < 0 else None
        self._looks_like_sse = head is None or (
            b":" in head[1] and sse.is_field_or_comment(head[1])
        )
        return self._looks_like_sse

    def _leave_frame_out(self) -> None:
        """Copies all before the latest frame, and skips the frame, whose event is written anew."""
        start = self.frame_offset
        if self.is_sse:
            # The frame's other fields go with it, or they would join the next frame.
            self._searched_offset = 0
            self._copy_up_to(self._end_of_sse_frames(start))
            found = _BLANK_LINE.search(self._unsent, start - self._unsent_offset)
            size = len(self._unsent) if found is None else found.end()
            self._copied_offset = self._unsent_offset + size
        else:
            self._copy_up_to(start)
            self._copied_offset = start + HEADER_SIZE + self.frame_size

    def _copy_up_to(self, end: int) -> None:
        if end > self._copied_offset:
            start, stop = self._copied_offset - self._unsent_offset, end - self._unsent_offset
            is_all = stop - start == len(self._unsent)
            piece = self._unsent if is_all else self._unsent[start:stop]
            if not self._hides_other_bytes:
                self._writer.frames.append(piece)
            elif piece.strip() if self.is_sse else KEEP_ALIVE_FRAME in piece:
                self._writer.write_keep_alive()
            self._copied_offset = end

    def _forget_copied(self) -> None:
        if count := self._copied_offset - self._unsent_offset:
            self._unsent = self._unsent[count:] if count < len(self._unsent) else b""
            self._unsent_offset = self._copied_offset

    # Faults

    def _end_with(self, error: Exception, has_read_a_frame: bool) -> None:
        """Sends all that came before the fault, and then a RUN_ERROR without the peer's text."""
        is_cut = isinstance(error, TruncatedRunError)
        self.error = self._cause if is_cut and self._cause is not None else error
        if self._copies:
            self._copy_frames_before(error, has_read_a_frame)
        # A second RUN_ERROR would make the client reject the first.
        if not self._writer.ends_in_error:
            self._write_run_error(_run_error_for(error))
        self._is_finished, self._unsent = True, b""
        self._fail(None)

    def _write_run_error(self, run_error: hints.JsonObject) -> None:
        """While the checks still run, a middleware sees it, and can give up what it holds back."""
        pipeline = self._pipeline
        if self._middleware and pipeline._failure is None:
            pipeline._middleware = self._chain_for(run_error)
            if pipeline._middleware:
                pipeline._put(dict(run_error), self.event_index + 1)
                with suppress(Exception):
                    while (event := pipeline._take()) is not None:
                        self._writer.write_checked(event)
        if not self._writer.ends_in_error:
            self._writer.write_checked(run_error)

    def _copy_frames_before(self, error: Exception, has_read_a_frame: bool) -> None:
        end = self._unsent_offset + len(self._unsent)
        # The fault is in the latest frame, unless the decoder says where, or the run never ended.
        fault = self.frame_offset
        if self._pipeline._failure is None and isinstance(error, (DecodeError, TruncatedRunError)):
            fault = end if error.offset is None else error.offset
        self._searched_offset = 0
        self._copy_up_to(self._end_of_sse_frames(fault) if self.is_sse else fault)
        # The body's last frame may have passed without a blank line to end it.
        if fault == end and has_read_a_frame and self.frame_offset >= self._copied_offset:
            self._copy_up_to(end)
            self._writer.frames.append(b"\n\n")


class _FrameWriter:
    """Gathers the frames that are ready to be sent."""

    def __init__(self, writes_sse: bool, warn: Warn) -> None:
        self.frames: list[bytes | bytearray] = []
        self.ends_in_error = False
        self._writes_sse = writes_sse
        self._warn = warn

    def take(self) -> bytes | None:
        if not self.frames:
            return None
        output = b"".join(self.frames)
        self.frames.clear()
        return output

    def write_checked(self, event: hints.JsonObject) -> None:
        self._keep(encode_sse(event) if self._writes_sse else self._as_protobuf(event), event)

    def write_keep_alive(self) -> None:
        self.frames.append(b":\n\n" if self._writes_sse else KEEP_ALIVE_FRAME)

    def write_once_checked(self, event: object) -> Iterator[object]:
        """This is the last middleware. The checks see what it wrote, before that is kept."""
        frame, plain = sse_frame_and_event(event)
        yield plain
        self._keep(frame if self._writes_sse else self._as_protobuf(plain), plain)

    def _keep(self, frame: bytes, event: hints.JsonObject) -> None:
        self.frames.append(frame)
        if event["type"] in ("RUN_STARTED", "RUN_ERROR"):
            self.ends_in_error = event["type"] == "RUN_ERROR"

    def _as_protobuf(self, event: hints.Json) -> bytes:
        try:
            return encode_protobuf(event)
        except EncodeError as error:
            frame = encode_protobuf(fit_to_protobuf(event))
            self._warn("unportable", (), f"sent the nearest value that protobuf has: {error}")
            return frame


def _is_chosen(sent: hints.JsonObject, event_type: str, types: Container[str]) -> bool:
    """A guard on some type must not be passed by a producer that sends the same as chunks."""
    if event_type in types:
        return True
    return any(name in types and key in sent for name, key in _STANDS_FOR.get(event_type, ()))


def _end_of_comments(data: bytes | bytearray, start: int, stop: int) -> int:
    """Returns where the whole comment lines and empty lines from `start` on end."""
    if data[start : start + 1] not in (b":", b"\r", b"\n"):
        return start
    if field := _BEFORE_A_FIELD.search(data, start, stop):
        return field.start() + 1
    return max(start, data.rfind(b"\n", start, stop) + 1, data.rfind(b"\r", start, stop) + 1)


def _new_reader(
    content_type: str | None,
    to: str | None,
    types: Iterable[str] | None,
    middleware: Iterable[Middleware],
    max_frame_size: int,
    on_warning: OnWarning | None,
) -> _RelayReader:
    reader = _RelayReader.__new__(_RelayReader)
    reader._set_up_reader(content_type, None, (), max_frame_size, on_warning, True)
    reader._set_up_relay(to, types, tuple(middleware), checked_frame_size(max_frame_size))
    return reader


def _check_shown_enough(middleware: tuple[Middleware, ...], types: Iterable[str] | None) -> None:
    """A middleware may say which types it needs. One that missed some could let a secret by."""
    for each in middleware if types is not None else ():
        needed = getattr(each, "types", ())
        if needed is None or not frozenset(needed).issubset(types or ()):
            raise ConfigError(f"types leaves out events that a {type(each).__name__} must see")


def _is_sse(media_type: str) -> bool:
    try:
        return wire_of(media_type) == SSE_MEDIA_TYPE
    except DecodeError as error:
        raise ConfigError(f"`to` must name a wire: {error}") from None


def _run_error_for(error: Exception) -> hints.JsonObject:
    if isinstance(error, TruncatedRunError):
        message, code = "The agent's stream ended early.", "truncated"
    elif isinstance(error, CodecError):
        message, code = "The agent's stream was not valid.", "upstream_invalid"
    else:
        import logging  # Slow to import.

        # A middleware or a callback has failed, which nobody else would notice.
        logging.getLogger("agui_codec").error("the relay failed", exc_info=error)
        message, code = "The gateway failed.", "relay_failed"
    return {"type": "RUN_ERROR", "message": message, "code": code}
