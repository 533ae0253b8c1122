"""`Pipeline`, which runs the stages in their fixed order."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, cast

from agui_codec._base.display import label, pointer
from agui_codec._base.objects import JsonObject, Path
from agui_codec._base.warning import (
    MAX_WARNINGS_PER_EVENT,
    OnWarning,
    StreamWarning,
    handler_or_log,
)
from agui_codec.errors import InvalidEventError, ProtocolError, TruncatedRunError
from agui_codec.pipeline.chunks import FORMS, ChunkExpander
from agui_codec.pipeline.common import BY_DELTA_TYPE, Violation
from agui_codec.pipeline.compat import Compatibility
from agui_codec.pipeline.enforcement import enforce
from agui_codec.pipeline.middleware import Middleware, apply_middleware
from agui_codec.pipeline.surrogates import SurrogateJoiner
from agui_codec.pipeline.validation import expected
from agui_codec.pipeline.verification import Verifier
from agui_codec.schema.protocol import EVENT

if TYPE_CHECKING:
    from agui_codec.events import Event


class _Position:
    """Which event is being processed, for warnings and errors to name."""

    def __init__(self, on_warning: OnWarning) -> None:
        self._on_warning = on_warning
        self.index = -1
        self.event_type = ""
        self._warned_index = -1
        self._warning_count = 0

    def warn(self, kind: str, path: Path, note: str) -> None:
        if self._warned_index != self.index:
            self._warned_index, self._warning_count = self.index, 0
        self._warning_count += 1
        if self._warning_count > MAX_WARNINGS_PER_EVENT:
            path, note = (), "further warnings about this event are left out"
        if self._warning_count <= MAX_WARNINGS_PER_EVENT + 1:
            self._on_warning(StreamWarning(kind, pointer(path), self._describe(path, note)))

    def error(self, violation: Violation) -> ProtocolError:
        message = self._describe(violation.path, violation.problem)
        path = pointer(violation.path)
        return ProtocolError(message, index=self.index, event_type=self.event_type, path=path)

    def _describe(self, path: Path, note: str) -> str:
        event_type = f" ({label(self.event_type)})" if self.event_type else ""
        return f"event {self.index}{event_type}{f' at {pointer(path)}' if path else ''}: {note}"


class Pipeline:
    """Checks the events of one stream, whatever carried them. It never changes what it is fed."""

    def __init__(
        self, *, middleware: Iterable[Middleware] = (), on_warning: OnWarning | None = None
    ) -> None:
        self._position = _Position(handler_or_log(on_warning))
        self._compatibility = Compatibility(self._position.warn)
        self._middleware = tuple(middleware)
        self._chunks = ChunkExpander()
        self._verifier = Verifier()
        self._surrogates = SurrogateJoiner(self._position.warn)
        self._failure: Exception | None = None

    def feed(self, event: object) -> Iterable[Event]:
        """The checked events that `event` amounts to.

        A breach raises `ProtocolError`: at once, or after the events that came before it.
        """
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        delivered: list[Any] = []
        try:
            self._process(event, delivered)
        except Violation as violation:
            self._failure = self._position.error(violation)
        except Exception as error:
            self._failure = error
        else:
            return delivered
        if delivered:
            return _then_raise(delivered, self._failure)
        raise self._failure

    def finish(self) -> None:
        """Mark the end of the stream. Raises `TruncatedRunError` unless a run has just ended."""
        if self._failure is not None:
            raise self._failure.with_traceback(None)
        if not self._verifier.is_complete:
            if self._surrogates.held:
                self._position.warn("lone-surrogate", (), "the stream ended inside a character")
            count = self._position.index + 1
            raise TruncatedRunError(
                f"the stream ended after {count} event{'' if count == 1 else 's'}, "
                "before RUN_FINISHED or RUN_ERROR"
            )

    def _process(self, event: Any, delivered: list[JsonObject]) -> None:
        self._position.index += 1
        if isinstance(event, InvalidEventError):
            raise event
        event = self._compatibility.translate(self._typed(event))
        if not self._middleware:
            self._check(event, delivered)
            return
        for produced in apply_middleware(self._middleware, event):
            self._check(self._typed(produced), delivered)

    def _typed(self, event: Any) -> JsonObject:
        self._position.event_type = ""
        if not isinstance(event, dict):
            raise expected("an object", event)
        event_type = event.get("type")
        if not isinstance(event_type, str) or not event_type:
            raise expected("a non-empty string", event_type, "type")
        self._position.event_type = event_type
        return event

    def _check(self, event: JsonObject, delivered: list[JsonObject]) -> None:
        enforced = enforce(event, EVENT, self._position.warn)
        if enforced is None:
            return
        has_chunks = self._chunks.lanes or enforced["type"] in FORMS
        for each in self._chunks.expand(enforced) if has_chunks else (enforced,):
            self._verifier.verify(each)
            self._surrogates.deliver(each, delivered)

    def passes_again(self, event: Any, delivered: Iterable[Event]) -> bool:
        """Whether a delta like this one would also be delivered as it is, and change nothing.

        "Like" allows another valid timestamp and another text without surrogates. The answer
        holds until an event is fed for which it is False.
        """
        return (
            type(delivered) is list
            and len(delivered) == 1
            and delivered[0] is event
            and event["type"] in BY_DELTA_TYPE
            and not self._middleware
        )

    def count_passed(self, count: int) -> None:
        """Account for events that were not fed: dropped by the decoder, or passed again."""
        self._position.index += count


def _then_raise(events: list[JsonObject], error: Exception) -> Iterator[Event]:
    yield from cast("list[Event]", events)
    raise error
