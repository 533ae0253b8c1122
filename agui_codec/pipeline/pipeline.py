# cython: nonecheck=True
"""`Pipeline`, which runs the stages in their fixed order."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from agui_codec._base import hints, warning
from agui_codec._base.exclusive import Exclusive
from agui_codec.errors import InvalidEventError, TruncatedRunError
from agui_codec.framing import faults
from agui_codec.pipeline import compat
from agui_codec.pipeline.chunks import ChunkExpander
from agui_codec.pipeline.compat import Compatibility
from agui_codec.pipeline.delivery import Delivery
from agui_codec.pipeline.enforcement import enforce
from agui_codec.pipeline.position import Position
from agui_codec.pipeline.sizes import check_size
from agui_codec.pipeline.validation import expected
from agui_codec.pipeline.verification import Verifier
from agui_codec.pipeline.violation import Violation
from agui_codec.schema import clean
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.protocol import EVENT
from agui_codec.schema.view import EventView
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

# It is given a dict that may hold unknown material, and returns an event or an iterable of them.
Middleware: TypeAlias = Callable[[Any], Iterable[Any]]


class Pipeline(Exclusive):
    """Pipeline(*, middleware=(), on_warning=None)
--

    Checks the events of one stream, whatever carried them. It never changes what it is fed.
    """  # fmt: skip

    def __init__(
        self, *, middleware: Iterable[Middleware] = (), on_warning: warning.OnWarning | None = None
    ) -> None:
        self._set_up(middleware, on_warning)

    def _set_up(
        self, middleware: Iterable[Middleware], on_warning: warning.OnWarning | None
    ) -> None:
        self._start()
        self._middleware = tuple(middleware)
        self.view = EventView()
        self._forget_event()
        self.position = Position(self.view, warning.handler_or_log(on_warning))
        self._delivery = Delivery(self.position)
        self._verifier = Verifier(self._delivery)
        # Made by the first event that needs them, which many streams never have.
        self._compatibility: Compatibility | None = None
        self._chunks: ChunkExpander | None = None
        self._failure: Exception | None = None
        # Whether the last `_take` left an event or a failure behind.
        self.has_more = False

    def feed(self, event: object) -> Iterable[hints.Event]:
        """The checked events that `event` amounts to.

        A breach raises `ProtocolError`: at once, or after the events that came before it.
        """
        if not self._try_to_claim():
            raise faults.already_running()
        try:
            self._raise_failure()
            self._put(event, self.position.index + 1)
            self._forget_event()
            delivered = self._delivery.take_all()
        finally:
            self._release()
        if self._failure is not None and delivered:
            return _then_raise(delivered, self._failure)
        self._raise_failure()
        return delivered

    def finish(self) -> None:
        """Mark the end of the stream. Raises `TruncatedRunError` unless a run has just ended."""
        self._raise_failure()
        if not self._verifier.is_complete():
            if self._delivery.holds_half_a_character():
                self.position.warn("lone-surrogate", (), "the stream ended inside a character")
            count = self.position.index + 1
            raise TruncatedRunError(
                f"the stream ended after {count} event{'' if count == 1 else 's'}, "
                "before RUN_FINISHED or RUN_ERROR"
            )

    def _put(self, event: Any, index: int) -> None:
        """For the pipeline's one owner, who calls `_take` until it gives None."""
        self.position.index = index
        try:
            self._process(event)
        except Violation as violation:
            self._failure = self.position.error(violation)
        except StopIteration as error:
            # An iterator that raised this would seem to have ended well.
            self._failure = RuntimeError("a middleware or a callback raised StopIteration")
            self._failure.__cause__ = error
        except Exception as error:
            self._failure = error

    def _take(self) -> Any:
        """The next checked event, or None. A failure is raised once those before it are taken."""
        self._forget_event()
        delivery = self._delivery
        event, delivery.first = delivery.first, None
        self.has_more = delivery.later_count > 0 or self._failure is not None
        if self.has_more:
            if event is None:
                self._raise_failure()
            delivery.advance()
        return event

    def _forget_event(self) -> None:
        """It may be large, and may be changed and fed again."""
        self.view.event = self.view.delta = None

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)

    def _process(self, event: Any) -> None:
        # A decoder may have shown it already.
        is_shown = event is not None and self.view.event is event
        if not (is_shown or clean.show_if_clean(self.view, event)):
            self._pass_through(self._translated(event), 0)
        else:
            if self.view.kind == kinds.RUN_STARTED:
                self._start_run(event)
            if self._middleware:
                self._pass_through(event, 0)
            else:
                self._order()

    def _translated(self, event: Any) -> Any:
        if isinstance(event, InvalidEventError):
            raise event
        event = as_dict(event)
        self._note_type(event)
        check_size(event)
        return self._compatibility_stage().translate(event)

    def _start_run(self, event: Any) -> None:
        if self._compatibility is not None or compat.declares_another_version(event):
            self._compatibility_stage().start_run(event)

    def _compatibility_stage(self) -> Compatibility:
        if self._compatibility is None:
            self._compatibility = Compatibility(self.position)
        return self._compatibility

    def _pass_through(self, event: Any, place: int) -> None:
        """Through the middleware from this place in the chain on, and then the checks."""
        if place < len(self._middleware):
            produced = self._middleware[place](event)
            if isinstance(produced, dict):
                self._pass_through(produced, place + 1)
            else:
                for each in _as_events(produced):
                    self._pass_through(each if type(each) is dict else as_dict(each), place + 1)
        elif clean.show_if_clean(self.view, event) or self._enforce(event):
            self._order()

    def _enforce(self, event: Any) -> bool:
        """Whether anything is left of the event, which the view then shows."""
        self._note_type(event)
        event = enforce(event, EVENT, self.position.warn)
        if event is not None:
            self.view.show(event)
        return event is not None

    def _order(self) -> None:
        if self._chunks is None and self.view.phase == kinds.CHUNK:
            self._chunks = ChunkExpander(self._verifier)
        if self._chunks is None:
            self._verifier.verify(self.view)
        else:
            self._chunks.expand(self.view)

    def _note_type(self, event: Any) -> None:
        self.view.type = ""
        if not isinstance(event, dict):
            raise expected("an object", event)
        event_type = event.get("type")
        if not isinstance(event_type, str) or not event_type:
            raise expected("a non-empty string", event_type, "type")
        self.view.type = event_type


def _as_events(produced: object) -> Iterable[Any]:
    if type(produced) is not list and is_model(produced):
        return [produced]
    # Taking None for "no events" would let a forgotten `return` empty the stream.
    if isinstance(produced, (list, Iterable)):
        return produced
    raise TypeError(
        "a middleware must return an event or an iterable of events ([] to drop one), "
        f"not {type(produced).__name__}"
    )


def _then_raise(events: list[Any], error: Exception) -> Iterator[hints.Event]:
    yield from events
    raise error
