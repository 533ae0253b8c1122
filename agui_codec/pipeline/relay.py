# cython: binding=True, nonecheck=True
"""`Relay`, which checks a stream for a gateway and passes it on.

One rule governs it: every client must read what a relay sends as the events that were checked. So
a relay never copies input that it has not understood. It takes the frames from its decoder one at
a time, and each goes one of three ways:

- A frame that no middleware needs is checked, mostly without its event being built. It is then
  copied if it is in plain form (see `wire/plain_form.py`), and put into that form otherwise.
- A frame that a middleware needs is built. Each event that the middleware returns is encoded, and
  kept once the checks have accepted it.
- For another wire, the pipeline's own output is encoded.

So a plain relay is an `EventReader` that wants only a run's first and last events. On the way from
SSE to protobuf, the native decoder encodes a continuation itself, and no dict is made. If a
`SecretRedactor` is the only middleware, the relay shows it further deltas of one item directly, and
copies those that it leaves alone.

The decoder reports separately what lies between the frames, such as comments and keep-alives.
`relay_output.py` gathers all the output, and joins neighbouring frames into one slice of the chunk.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Container, Iterable
from contextlib import suppress
from typing import Any

from agui_codec._base import hints
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning
from agui_codec.errors import CodecError, ConfigError, TruncatedRunError
from agui_codec.pipeline import reader as readers
from agui_codec.pipeline import redaction
from agui_codec.pipeline.adapters import ClosingIterator, EventIterator
from agui_codec.pipeline.async_iterator import AsyncEventIterator
from agui_codec.pipeline.compat import current_type
from agui_codec.pipeline.enforcement import Violation, enforce
from agui_codec.pipeline.ordering import Ending, RunStatus, ending_of
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.portability import without_unknown_choices
from agui_codec.pipeline.reader import EventReader
from agui_codec.pipeline.redaction import SecretRedactor
from agui_codec.pipeline.relay_output import RelayOutput
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import STREAMED
from agui_codec.schema.protocol import TOKEN_USAGE
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.encoder import encode_continuations_of
from agui_codec.wire.length_prefix import KEEP_ALIVE_MESSAGE
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, names_one_wire, wire_of
from agui_codec.wire.plain_form import is_plain_message, plain_frame, repeats_a_key
from agui_codec.wire.sse import is_field_or_comment
from agui_codec.wire.values import Unwritable, plain_value

_RUN_ENDS = kinds.kinds_named(["RUN_FINISHED", "RUN_ERROR"])
_RUN_BOUNDS = _RUN_ENDS | kinds.kinds_named(["RUN_STARTED"])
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

    A relay serves one response, and does no I/O. It does not raise for a fault of the stream: the
    output is then all that came before the fault and one RUN_ERROR, and `error` has the cause.

    On the same wire, a frame is copied, unless a middleware sees it. It is then written again, and
    loses its other SSE lines, such as `id`. With middleware and no `types`, protobuf frames of an
    unknown type are left out. On another wire, the client gets the pipeline's output: chunks are
    expanded, pre-1.0 events are translated, and unknown material and comments are left out.

    The upstream's keep-alives reach the client whatever the options, in the form of the output's
    wire. A relay that has dropped all of a busy upstream's events for 10 seconds sends one too.

    Middleware sees the relay's own RUN_ERROR, unless an event failed the checks or a middleware
    raised. If the upstream's latest event was a RUN_ERROR, the relay adds no second one.

    Args:
        content_type: The upstream's `Content-Type`.
        to: The media type of the output. By default it is the input's.
        types: The event types that `middleware` sees. By default it sees all.
        middleware: Functions that change, drop or add events. Their results are checked too. One
            may list the event types that it needs in a `types` attribute, where None means all.
        max_frame_size: The most bytes that one frame's payload may have.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Raises:
        DecodeError: `content_type` is not that of an event stream.
        ConfigError: An option cannot be used, or `types` hides events that a middleware needs.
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
        self._reader = _RelayReader.__new__(_RelayReader)
        self._reader._set_up_reader(
            content_type, None, middleware, max_frame_size, on_warning, True
        )
        self._reader._set_up_relay(to, types)

    @property
    def content_type(self) -> str:
        """The media type of the output."""
        return SSE_MEDIA_TYPE if self._reader.output.is_sse else PROTOBUF_MEDIA_TYPE

    @property
    def error(self) -> Exception | None:
        """Why the relay ended the stream itself, or None if it did not.

        It may quote the upstream, whose text is never sent. A middleware's exception is kept here,
        and also goes to the `agui_codec` logger.
        """
        return self._reader.error

    @property
    def status(self) -> RunStatus | None:
        """How the run ended, as a session's run would say, or None until the stream has ended."""
        return self._reader.status

    @property
    def usage(self) -> list[hints.TokenUsage]:
        """The token counts that the upstream reported for its latest run, before any middleware."""
        return self._reader.usage or []

    @property
    def event_count(self) -> int:
        """The number of events that the upstream has sent. Keep-alives are not events."""
        return self._reader.event_index + 1

    def feed(self, chunk: hints.Buffer) -> bytes:
        """Takes the next piece of the body, and returns the frames that are whole and have passed.

        Args:
            chunk: Any bytes-like object, which may end anywhere.

        Returns:
            The bytes to send. They may be empty, and always are once `error` is set.

        Raises:
            RuntimeError: `finish` has been called, or the relay is in use elsewhere.
        """
        if self._reader.error is not None:
            return b""
        self._reader.push(chunk)
        return self._take()

    def finish(self, cause: Exception | None = None) -> bytes:
        """Marks the end of the body, and returns the rest of the output.

        Args:
            cause: Why the body broke off, if it did. It becomes `error` unless the run was whole.

        Returns:
            The last bytes to send. If the run had not ended, they end with a RUN_ERROR.
        """
        self._reader._cause = cause
        self._reader.finish()
        return self._take()

    def stream(self, chunks: Iterable[hints.Buffer] | bytes) -> ClosingIterator[bytes]:
        """Relays a whole source, and returns an iterator over the pieces of the output.

        Args:
            chunks: The upstream's body. It is closed at its end, at a fault, or when the loop is
                left. An exception that it raises ends the output as `finish(cause)` does.

        Returns:
            An iterator of the bytes to send, none of them empty, that can be closed.
        """
        # The iterator is the reader's only caller from now on.
        self._reader._claim()
        return EventIterator(chunks, self._reader)

    def astream(self, chunks: AsyncIterable[hints.Buffer]) -> AsyncGenerator[bytes, None]:
        """Does what `stream` does, for an async source.

        Args:
            chunks: The upstream's body, which is closed when the loop ends.

        Returns:
            An async iterator of the bytes to send.
        """
        self._reader._claim()
        return AsyncEventIterator(chunks, self._reader)

    def _end_unanswered(self, error: Exception) -> None:
        """Records why a gateway got no stream. After a timeout, the agent may have the run."""
        self._reader.error = self._reader._pipeline.output.without_secrets(error)
        self._reader.status = "truncated" if isinstance(error, TruncatedRunError) else "unsent"

    def _take(self) -> bytes:
        output = self._reader.take()
        return output if isinstance(output, bytes) else b""


class _RelayReader(EventReader):
    """A reader whose items are not events, but all the bytes that are ready to be sent."""

    def _set_up_relay(self, to: str | None, types: Iterable[str] | None) -> None:
        writes_sse = self.is_sse if to is None else _is_sse(to)
        self._copies = writes_sse == self.is_sse
        self._middleware = middleware = self._pipeline._middleware
        self._types = types if types is None or isinstance(types, str) else frozenset(types)
        seen_kinds = kinds.ALL_KINDS if self._types is None else kinds.kinds_named(self._types)
        _check_shown_enough(middleware, self._types)
        self._watched_kinds = readers.with_their_chunks(seen_kinds) if middleware else 0
        if self._copies:
            self._choose(_RUN_BOUNDS, self._watched_kinds | _RUN_ENDS)
        elif not writes_sse:
            encode_continuations_of(self)
        # A middleware that sees every event is in charge of all the text that goes out.
        self._passes_unseen = self._copies and not (middleware and types is None)
        keeps_lines = self._passes_unseen and writes_sse
        self.output = RelayOutput(writes_sse, keeps_lines, self._pipeline.output.warn)
        self._report_what_is_skipped()
        is_only_redacted = len(middleware) == 1 and type(middleware[0]) is SecretRedactor
        self._redactor: Any = middleware[0] if is_only_redacted else None
        self.error: Exception | None = None
        self.status: RunStatus | None = None
        self.usage: list[Any] | None = None
        self._ending: Ending | None = None
        self._cause: Exception | None = None

    def _lose_source(self, error: Exception) -> None:
        self._cause = error

    def _produce(self) -> Any:
        if self.status is not None:
            return None
        earlier_index = self.event_index
        try:
            while (sent := EventDecoder._produce(self)) is not None:
                if self._gave_continuation():
                    self._forward_continuation(sent)
                else:
                    self._forward(sent)
            if self._is_finished:
                self._end_stream()
                self.status = self._ending
        except Exception as error:
            self._end_with(error)
        output = self.output.take()
        if output is None and self.event_index > earlier_index:
            self.output.note_silence()
            output = self.output.take()
        return output

    # Frames

    def _forward(self, sent: Any) -> None:
        # The native engine shows only clean events in the view, and those repeat no key. It may
        # have skipped fields of one, but never where a middleware such as a redactor watches.
        is_clean = self._pipeline.view.event is sent
        kind = self._pipeline.view.kind
        if not is_clean or kind in (kinds.RUN_FINISHED, kinds.RUN_ERROR):
            self._note_usage(sent)
        # The pipeline looks at a run's start before any middleware does.
        if is_clean and self._redactor is not None and kind != kinds.RUN_STARTED:
            self._forward_redacted(sent)
        else:
            self._forward_through(self._chain_for(sent) if self._middleware else (), sent, is_clean)

    def _forward_through(self, chain: tuple[Middleware, ...], sent: Any, is_clean: bool) -> None:
        if chain:
            self.output.drop_fields()
        self._pipeline._middleware = chain
        self._pass_on(self._check(sent))
        if self._copies and not chain:
            self._copy_frame(sent, is_clean)

    def _forward_redacted(self, sent: Any) -> None:
        """Runs a redactor that is the only middleware, without the pipeline's general call.

        What a redactor makes of a clean event is plain JSON, and can be encoded after its check.
        """
        view = self._pipeline.view
        delta = self._redactor._redacted_delta(view)
        if delta is None:
            self._check_and_write(self._redactor._redact(sent))
        elif delta == view.delta and self.is_sse and not view.has_metadata:
            # Only such a frame can hold no text but what the redactor has seen.
            self._forward_through((), sent, True)
        else:
            is_held = delta != view.delta and not delta
            sent["delta"] = view.delta = delta
            self._check_and_write(redaction.without_its_text(sent) if is_held else [sent])

    def _check_and_write(self, events: list[Any]) -> None:
        self._pipeline._middleware = ()
        for event in events:
            self._pass_on(self._check(event))
            if self._copies:
                self.output.write_event(event)
        self._pipeline._forget_event()

    def _forward_continuation(self, sent: Any) -> None:
        if self._copies:
            self._copy_frame(sent, True)
        elif type(sent) is bytes:
            self.output.write_frame(sent)
        else:
            # The encoder may warn, and the pipeline has not seen this event.
            self._pipeline.output.index = self.event_index
            chunked = self._chunked
            self.output.write_event(sent if chunked is None else chunked.delta_event(sent))

    def _chain_for(self, sent: object) -> tuple[Middleware, ...]:
        """Returns what the event goes through: the middleware, and then the writing."""
        if not isinstance(sent, dict):
            return ()
        event_type = current_type(sent["type"])
        is_seen = self._types is None or _is_chosen(sent, event_type, self._types)
        chain = self._middleware if is_seen else ()
        # The translations of retired events share made-up ids, so all or none of them are written.
        if self._copies and (is_seen or event_type != sent["type"]):
            return (*chain, self.output.write_once_checked)
        return chain

    def _pass_on(self, event: Any) -> None:
        """Takes the pipeline's output, from `event` on. A failed check is raised here."""
        while event is not None:
            if not self._copies:
                self.output.write_event(event)
            self._observe(event)
            event = self._take_checked() if self._has_more else None

    def _observe(self, event: Any) -> None:
        event_type = event["type"]
        if event_type == "RUN_STARTED":
            self._ending = self.usage = None
        elif event_type in ("RUN_FINISHED", "RUN_ERROR"):
            self._ending = ending_of(event)

    def _note_usage(self, sent: Any) -> None:
        """Keeps the upstream's token counts, even if a middleware or a check then drops them."""
        is_end = isinstance(sent, dict) and sent["type"] in ("RUN_FINISHED", "RUN_ERROR")
        if is_end and isinstance(usage := sent.get("usage"), list):
            with suppress(Violation, Unwritable):
                # This copies each entry, less the nulls that some producers write.
                entries = [plain_value(entry, TOKEN_USAGE) for entry in usage]
                self.usage = [enforce(entry, TOKEN_USAGE, _ignore_warning) for entry in entries]

    def _copy_frame(self, sent: Any, is_clean: bool) -> None:
        """Writes the latest frame, which has passed the checks as it was sent."""
        if not is_clean and self._is_ambiguous(sent):
            self.output.write_as_sent(sent)
        elif not self._copy_if_plain():
            self.output.write_frame(plain_frame(self._payload(), self.is_sse))

    def _is_ambiguous(self, sent: hints.JsonObject) -> bool:
        """Tells whether some client would refuse the latest payload, or read another event."""
        if without_unknown_choices(sent) is not sent:
            return True
        payload = self._payload()
        return repeats_a_key(payload, sent) if self.is_sse else not is_plain_message(payload)

    def _copy_if_plain(self) -> bool:
        start = self._plain_frame_start()
        if start >= 0:
            self.output.copy_frame(self.chunk, start, start + self._plain_frame_size())
        return start >= 0

    # What lies between the frames

    def _skip_line(self, line: bytes) -> None:
        # A body that starts with other text is an error page, whatever lines it has later.
        if self.event_index < 0 and not is_field_or_comment(line):
            self.output.keeps_lines = False
        self.output.pass_line(line)

    def _skip_payload(self, payload: bytes) -> None:
        self.output.drop_fields()
        if self.is_sse or (payload == KEEP_ALIVE_MESSAGE and not self._passes_unseen):
            self.output.keep_alive()
        elif self._passes_unseen and is_plain_message(payload):
            self.output.write_frame(plain_frame(payload, False))

    # Faults

    def _end_with(self, error: Exception) -> None:
        """Ends the output with a RUN_ERROR that holds none of the upstream's text."""
        is_cut = isinstance(error, TruncatedRunError)
        cause = self._cause if is_cut and self._cause is not None else error
        self.error = self._pipeline.output.without_secrets(cause)
        self.output.drop_fields()
        # A second RUN_ERROR would make the client reject the first.
        if self._ending != "failed":
            self._write_run_error(_run_error_for(error, self.error))
        self.status = "rejected" if isinstance(error, CodecError) and not is_cut else "truncated"
        self._is_finished = True
        self._fail(None)

    def _write_run_error(self, run_error: hints.JsonObject) -> None:
        """Writes the relay's own RUN_ERROR, through the middleware unless the pipeline has failed.

        A middleware that holds text back, as a redactor does, can then release it.
        """
        pipeline = self._pipeline
        if self._middleware and pipeline._failure is None:
            pipeline._middleware = self._chain_for(run_error)
            if pipeline._middleware:
                pipeline._put(dict(run_error), self.event_index + 1)
                with suppress(Exception):
                    self._pass_on(self._take_checked())
        if self._ending != "failed":
            self.output.write_event(run_error)


def _ignore_warning(kind: str, path: hints.Path, note: str) -> None:
    """Does nothing, since the pipeline warns of the same thing."""


def _is_chosen(sent: hints.JsonObject, event_type: str, types: Container[str]) -> bool:
    """Tells whether the middleware sees an event.

    A chunk counts as the events that it stands for. A producer could otherwise get past a
    middleware that guards TOOL_CALL_START by sending its calls as chunks.
    """
    if event_type in types:
        return True
    return any(name in types and key in sent for name, key in _STANDS_FOR.get(event_type, ()))


def _check_shown_enough(middleware: tuple[Middleware, ...], types: Iterable[str] | None) -> None:
    """Refuses `types` that would hide events from a middleware that lists the types it needs."""
    for each in middleware if types is not None else ():
        needed = getattr(each, "types", ())
        if needed is None or not frozenset(needed).issubset(types or ()):
            raise ConfigError(f"types leaves out events that a {type(each).__name__} must see")


def _is_sse(media_type: str) -> bool:
    if not names_one_wire(media_type):
        wires = f"{SSE_MEDIA_TYPE} or {PROTOBUF_MEDIA_TYPE}"
        raise ConfigError(f"`to` must name a wire, {wires}, not {media_type!r}")
    return wire_of(media_type) == SSE_MEDIA_TYPE


def _run_error_for(error: Exception, logged: Exception) -> hints.JsonObject:
    if isinstance(error, TruncatedRunError):
        message, code = "The agent's stream ended early.", "truncated"
    elif isinstance(error, CodecError):
        message, code = "The agent's stream was not valid.", "upstream_invalid"
    else:
        import logging  # Slow to import.

        # A middleware or a callback has failed, which nobody else would notice.
        logging.getLogger("agui_codec").error("the relay failed", exc_info=logged)
        message, code = "The gateway failed.", "relay_failed"
    return {"type": "RUN_ERROR", "message": message, "code": code}
