"""A producer's items to the bytes of one response: every decision, and none of the waiting."""

import logging
from typing import Any

from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.warning import StreamWarning
from agui_codec.codec.encode import encode_protobuf, encode_sse, sse_frame_and_event
from agui_codec.errors import EncodeError, ProtocolError, TruncatedRunError
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.server.failure import DescribeError, failure_event
from agui_codec.server.oddities import Oddities
from agui_codec.server.portable import portable

_logger = logging.getLogger("agui_codec")

KEEP_ALIVE = b": keep-alive\n\n"
_RUN_BOUNDS = frozenset(["RUN_STARTED", "RUN_FINISHED", "RUN_ERROR"])


class Body:
    """Its methods give bytes to write, perhaps none, and turn any failure into RUN_ERROR."""

    def __init__(self, is_sse: bool, check: bool, describe_error: DescribeError | None) -> None:
        self.has_failed = False
        # Whether a run has just been ended, so that what the producer does now is tidying up.
        self.is_between_runs = False
        self._is_sse = is_sse
        self._describe_error = describe_error
        self._pipeline = Pipeline(on_warning=self._warn) if check else None
        self._oddities: Oddities | None = None
        self._index = -1
        self._event_type = ""
        self._has_sent_error = False

    def write(self, item: Any) -> bytes:
        """The frames of an event or a list of events. Afterwards, stop if `has_failed`."""
        if type(item) is dict or not isinstance(item, (list, tuple)):
            return self._frame_or_failure(item)
        frames = []
        for event in item:
            frames.append(self._frame_or_failure(event))
            if self.has_failed:
                break
        return b"".join(frames)

    def end(self) -> bytes:
        """The producer has no more."""
        try:
            if self._pipeline is not None:
                self._pipeline.finish()
        except TruncatedRunError as error:
            return self.fail(error, f": {error}")
        return b""

    def fail(self, error: Exception, cause: str = "") -> bytes:
        _logger.error("the event stream failed%s", cause, exc_info=error)
        self.has_failed = True
        # A second RUN_ERROR would make the client reject the first.
        if self._has_sent_error:
            return b""
        self._has_sent_error = self.is_between_runs = True
        try:
            event = failure_event(error, self._describe_error)
        except Exception:
            _logger.exception("describe_error failed")
            event = failure_event(error)
        return encode_sse(event) if self._is_sse else self._protobuf_frame(event)

    def _frame_or_failure(self, event: Any) -> bytes:
        self._index += 1
        try:
            return self._frame(event)
        except ProtocolError as error:
            return self.fail(error, f": {error}")
        except EncodeError as error:
            return self.fail(error, f": event {self._index}: {error}")
        except Exception as error:
            return self.fail(error, f" at event {self._index}")

    def _frame(self, event: Any) -> bytes:
        # What is checked must be what a client will read, not the Python values behind it.
        frame, event = sse_frame_and_event(event)
        self._event_type = event_type = event["type"]
        if self._pipeline is None:
            frame = frame if self._is_sse else encode_protobuf(event)
        elif self._is_sse:
            for _ in self._pipeline.feed(event):
                pass  # A breach may be raised only after the events that come before it.
        else:
            frame = b"".join([self._protobuf_frame(each) for each in self._pipeline.feed(event)])
        if len(frame) > DEFAULT_MAX_FRAME_SIZE:
            self._note("large-frame", f"it takes {len(frame)} bytes; clients may refuse over 8 MiB")
        if event_type in _RUN_BOUNDS:
            self.is_between_runs = event_type != "RUN_STARTED"
            self._has_sent_error = event_type == "RUN_ERROR"
        return frame

    def _protobuf_frame(self, event: Any) -> bytes:
        try:
            return encode_protobuf(event)
        except EncodeError as error:
            frame = encode_protobuf(portable(event))
            self._note("unportable", f"sent the nearest value that protobuf has, since it {error}")
            return frame

    def _warn(self, warning: StreamWarning) -> None:
        self._log().repaired(warning, self._event_type)

    def _note(self, kind: str, note: str) -> None:
        self._log().note(kind, f"event {self._index}: {note}")

    def _log(self) -> Oddities:
        if self._oddities is None:
            preface = "sent as given, but clients will say:" if self._is_sse else "for protobuf,"
            self._oddities = Oddities(preface)
        return self._oddities
