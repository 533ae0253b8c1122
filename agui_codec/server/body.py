"""Encodes and checks a producer's events as one response body, without any I/O.

The checks must see exactly what a client will read, and not the Python values behind it. So the SSE
encoder returns each frame together with the plain event that a client would parse from it, and a
consumer's `Pipeline` checks that event.

On SSE, the frame is then sent as it is, with its chunks and unknown fields. Protobuf cannot carry
unknown material, so that wire gets the pipeline's output instead.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeAlias

from agui_codec._base.hints import JsonObject, Path
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import StreamWarning
from agui_codec.errors import (
    EncodeError,
    HttpStatusError,
    ProtocolError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.pipeline.portability import (
    TYPES_WITH_A_CHOICE,
    nearest_protobuf_frame,
    without_unknown_choices,
)
from agui_codec.schema.kinds import snake_case
from agui_codec.schema.protocol import EVENT, FIELDS
from agui_codec.server.building import checked_event
from agui_codec.wire.encoder import encode_protobuf, encode_sse, sse_frame_and_event
from agui_codec.wire.length_prefix import KEEP_ALIVE_FRAME
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE

_logger = logging.getLogger("agui_codec")

# Turns an exception into a RUN_ERROR's message, or into its message and its code.
DescribeError: TypeAlias = Callable[[Exception], str | tuple[str, str | None]]

KEEP_ALIVES = {SSE_MEDIA_TYPE: b": keep-alive\n\n", PROTOBUF_MEDIA_TYPE: KEEP_ALIVE_FRAME}
_RUN_BOUNDS = frozenset(["RUN_STARTED", "RUN_FINISHED", "RUN_ERROR"])
_MAX_WARNINGS_OF_ONE_KIND = 10
_BY_SNAKE_CASE = {snake_case(field.name): field.name for field in FIELDS}


class BodyEncoder:
    """Turns a producer's items into the bytes to write, and any failure into one RUN_ERROR.

    Each method returns bytes, which may be empty. The caller stops once `has_failed` is set.

    Args:
        is_sse: Whether the wire is SSE, and not protobuf.
        check: Whether events go through the pipeline.
        describe_error: Gives the RUN_ERROR's message, as for `EventStream`.
    """

    def __init__(self, is_sse: bool, check: bool, describe_error: DescribeError | None) -> None:
        self.has_failed = False
        # The cause of the first failure, which is passed on to the framework.
        self.error: Exception | None = None
        # Whether the last run has ended, so that whatever the producer does now is cleanup.
        self.is_between_runs = False
        self.keep_alive = KEEP_ALIVES[SSE_MEDIA_TYPE if is_sse else PROTOBUF_MEDIA_TYPE]
        self._is_sse = is_sse
        self._describe_error = describe_error
        self._pipeline = Pipeline(on_warning=self._on_warning) if check else None
        # For each kind of warning, the field names or event types that it has been logged for.
        self._logged: dict[str, set[str]] = {}
        self._index = -1
        self._event_type = ""
        self._has_sent_error = False
        # Whether the current SSE event is sent without a value that the reference client rejects.
        self._is_stripped = False

    def encode(self, item: object) -> bytes:
        """Returns the frames of an event or of a list of events."""
        if type(item) is dict or not isinstance(item, (list, tuple)):
            return self._frame_or_failure(item)
        frames = []
        for event in item:
            frames.append(self._frame_or_failure(event))
            if self.has_failed:
                break
        return b"".join(frames)

    def end(self) -> bytes:
        """Ends the body, with a RUN_ERROR if the producer stopped in the middle of a run."""
        try:
            if self._pipeline is not None:
                self._pipeline.finish()
        except TruncatedRunError as error:
            return self.fail(error, f": {error}")
        return b""

    def fail(self, error: Exception, detail: str = "") -> bytes:
        """Logs `error`, with `detail` added to the log line, and returns the RUN_ERROR for it."""
        _logger.error("the event stream failed%s", detail, exc_info=error)
        if not self.has_failed:
            self.has_failed, self.error = True, error
        # A second RUN_ERROR would make the client reject the first.
        if self._has_sent_error:
            return b""
        self._has_sent_error = self.is_between_runs = True
        try:
            event = _run_error(error, self._describe_error)
        except Exception:
            _logger.exception("describe_error failed")
            event = _run_error(error, None)
        return encode_sse(event) if self._is_sse else self._protobuf_frame(event)

    def _frame_or_failure(self, event: object) -> bytes:
        self._index += 1
        try:
            return self._frame(event)
        except ProtocolError as error:
            return self.fail(error, f": {error}")
        except EncodeError as error:
            return self.fail(error, f": event {self._index}: {error}")
        except Exception as error:
            return self.fail(error, f" at event {self._index}")

    def _frame(self, given: Any) -> bytes:
        frame, event = sse_frame_and_event(given)
        self._event_type = event_type = event["type"]
        if self._pipeline is None:
            frame = frame if self._is_sse else encode_protobuf(event)
        elif self._is_sse:
            kept = without_unknown_choices(event) if event_type in TYPES_WITH_A_CHOICE else event
            self._is_stripped = kept is not event
            for _ in self._pipeline.feed(event):
                pass  # The pipeline raises only after it has given the events before the error.
            if self._is_stripped:
                frame = b"" if kept is None else encode_sse(kept)
        else:
            frame = b"".join([self._protobuf_frame(each) for each in self._pipeline.feed(event)])
        if len(frame) > DEFAULT_MAX_FRAME_SIZE:
            note = f"it takes {len(frame)} bytes; clients may refuse over 8 MiB"
            self._warn("large-frame", (), note)
        if event_type in _RUN_BOUNDS:
            self.is_between_runs = event_type != "RUN_STARTED"
            self._has_sent_error = event_type == "RUN_ERROR"
        return frame

    def _protobuf_frame(self, event: Any) -> bytes:
        return nearest_protobuf_frame(event, self._warn)

    def _on_warning(self, warning: StreamWarning) -> None:
        """Logs a warning of the pipeline's, about an event that is valid but probably a mistake."""
        keys = [key for key in warning.path.split("/")[1:] if not key.isdigit()]
        subject = keys[-1] if keys else self._event_type
        if self._is_new_warning(warning.kind, subject):
            preface = "sent as given, but clients will say:" if self._is_sse else "for protobuf,"
            if self._is_stripped and warning.kind != "unknown-field":
                preface = "for the reference client,"
            _logger.warning("%s %s%s", preface, warning, _spelling_hint(warning.kind, subject))

    def _warn(self, kind: str, path: Path, message: str) -> None:
        if self._is_new_warning(kind, ""):
            _logger.warning("event %d: %s", self._index, message)

    def _is_new_warning(self, kind: str, subject: str) -> bool:
        """Notes a warning, and tells whether to log it. Each kind logs its first few subjects."""
        subjects = self._logged.setdefault(kind, set())
        if subject in subjects or len(subjects) == _MAX_WARNINGS_OF_ONE_KIND:
            return False
        subjects.add(subject)
        return True


def _run_error(error: Exception, describe_error: DescribeError | None) -> JsonObject:
    # The exception's own text is left out, since it may hold a secret or an upstream's answer.
    described = "The agent failed." if describe_error is None else describe_error(error)
    message, code = described if isinstance(described, tuple) else (described, _error_code(error))
    return checked_event("RUN_ERROR", {}, message=message, code=code)


def _error_code(error: Exception) -> str | None:
    if isinstance(error, HttpStatusError):
        return f"upstream_{error.status}"
    if isinstance(error, TransportError):
        return "upstream_unreachable"
    if isinstance(error, TruncatedRunError):
        return "truncated"
    # A task group in the producer wraps what was raised within it.
    wrapped = getattr(error, "exceptions", None)
    return _error_code(wrapped[0]) if isinstance(wrapped, tuple) and len(wrapped) == 1 else None


def _spelling_hint(kind: str, subject: str) -> str:
    if kind == "unknown-field" and _BY_SNAKE_CASE.get(subject, subject) != subject:
        return f"; AG-UI keys are camelCase, so did you mean {_BY_SNAKE_CASE[subject]}?"
    if kind == "unknown-event" and subject not in EVENT.members:
        from difflib import get_close_matches  # Slow to import, and seldom needed.

        for meant in get_close_matches(subject[:60].upper(), EVENT.members, 1, 0.8):
            return f"; did you mean {meant}?"
    return ""
