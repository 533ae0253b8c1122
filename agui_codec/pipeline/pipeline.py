# cython: nonecheck=True
"""`Pipeline`, which takes each event through the stages in their fixed order.

The stages are compatibility, the caller's middleware, enforcement, chunk expansion and ordering.
The last three read the event through one `EventView`, which holds its kind, id and delta, so that
no stage has to look them up in the dict again.

An event is *clean* if it has only known fields, of the right types. Compatibility and enforcement
would leave it as it is, so it skips them. Only the native engine finds events clean: its decoder
knows by the end of a payload, and `schema/clean.pyx` answers for a dict from anywhere else.

`feed` is for users. A reader or a session owns its pipeline, and calls `_put` and then `_take`,
which spares it a list for each event. Either way a failure is kept, and is raised only after the
events that came before it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from agui_codec._base import hints, reporting
from agui_codec._base.exclusive import Exclusive
from agui_codec.errors import CodecError, InvalidEventError, TruncatedRunError
from agui_codec.pipeline import compat, enforcement
from agui_codec.pipeline.chunks import ChunkExpander
from agui_codec.pipeline.compat import Compatibility
from agui_codec.pipeline.enforcement import UNKNOWN_FIELD, Violation, enforce, expected
from agui_codec.pipeline.ordering import Verifier
from agui_codec.pipeline.output import PipelineOutput
from agui_codec.schema import clean
from agui_codec.schema import event_kinds as kinds
from agui_codec.schema.event_kinds import EventView
from agui_codec.schema.protocol import EVENT
from agui_codec.wire.incremental import already_running
from agui_codec.wire.models import is_model
from agui_codec.wire.values import as_dict

# A function that takes one event as a dict, before it is checked, so with any unknown type or
# fields. It returns an event, or an iterable of events. It returns `[]` to drop the event.
Middleware: TypeAlias = Callable[[Any], Iterable[object]]


class Pipeline(Exclusive):
    """Pipeline(*, middleware=(), on_warning=None)
--

    Checks the events of one stream, one at a time, whatever carried them.

    A pipeline does no I/O, and never changes the events that it is fed. It translates pre-1.0
    forms, runs the middleware, strips what the protocol does not describe, expands `*_CHUNK` events
    and checks the order of events. After an error, every call raises that error again.

    Args:
        middleware: Functions that change, drop or add events before they are checked. Each takes
            an event, and returns an event or an iterable of events. It returns `[]` to drop one.
            One that raises `StopIteration` fails the stream with a `RuntimeError`.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.
    """  # fmt: skip

    def __init__(
        self,
        *,
        middleware: Iterable[Middleware] = (),
        on_warning: reporting.OnWarning | None = None,
    ) -> None:
        self._set_up(middleware, on_warning)

    def _set_up(
        self, middleware: Iterable[Middleware], on_warning: reporting.OnWarning | None
    ) -> None:
        self._start()
        self._middleware = tuple(middleware)
        self.view = EventView()
        self.view.kind = self.view.phase = -1
        self._forget_event()
        self.output = PipelineOutput(self.view, reporting.handler_or_log(on_warning))
        if self._middleware:
            self._middleware = self.output.adopt_redactors(self._middleware)
        self._verifier = Verifier(self.output)
        # The first event that needs one of these stages makes it. Many streams have none.
        self._compatibility: Compatibility | None = None
        self._chunks: ChunkExpander | None = None
        self._failure: Exception | None = None
        # This says whether the last `_take` left an event or a failure behind.
        self.has_more = False
        # This says what the run's latest error event of an unknown type reported, if there was one.
        self._dropped_error = ""
        # The owner sets this to the keys that a decoder left out of the event in the view.
        self.skipped_keys: tuple[str, ...] | None = None
        # The log has named these skipped keys, and so would ignore further warnings of them.
        self._logged_keys: tuple[str, ...] | None = None

    def feed(self, event: object) -> Iterable[hints.Event]:
        """Checks one event, and returns the checked events that it amounts to.

        Args:
            event: A dict with the protocol's camelCase keys, or an official model.

        Returns:
            No event if this one was dropped, and several if it was a chunk that opens or ends an
            item. If the event breaks a rule after yielding others, iterating the result raises.

        Raises:
            ProtocolError: The event is malformed or out of order.
            RuntimeError: Another thread or a middleware is feeding this pipeline.
        """
        if not self._try_to_claim():
            raise already_running()
        try:
            self._raise_failure()
            self._put(event, self.output.index + 1)
            self._forget_event()
            delivered = self.output.take_all()
        finally:
            self._release()
        if self._failure is not None and delivered:
            return _then_raise(delivered, self._failure)
        self._raise_failure()
        return delivered

    def finish(self) -> None:
        """Marks the end of the stream.

        Raises:
            TruncatedRunError: The last event was neither RUN_FINISHED nor RUN_ERROR. If a server
                sent an error event of its own, which was dropped as unknown, this quotes its text.
                That is an event with `error` in its type, and text under `errorText`, `message`,
                `error` or `error.message`.
        """
        self._raise_failure()
        if not self._verifier.is_complete():
            if self.output.holds_half_a_character():
                self.output.warn("lone-surrogate", (), "the stream ended inside a character")
            count = self.output.index + 1
            error = TruncatedRunError(
                f"the stream ended after {count} event{'' if count == 1 else 's'}, "
                "before RUN_FINISHED or RUN_ERROR"
            )
            self._explain_truncation(error)
            raise error

    def _explain_truncation(self, error: TruncatedRunError) -> None:
        """Adds to the message what a dropped error event said, which is the likely cause."""
        if self._dropped_error and not str(error).endswith(self._dropped_error):
            error.args = (f"{error}; {self._dropped_error}",)

    def _put(self, event: object, index: int) -> None:
        """Checks one event for the pipeline's owner, who then calls `_take` until it gives None."""
        self.output.index = index
        try:
            self._process(event)
        except Violation as violation:
            self._failure = self.output.without_secrets(self.output.error(violation))
        except CodecError as error:
            self._failure = self.output.without_secrets(error)
        except (StopIteration, StopAsyncIteration) as error:
            # An iterator that raised this would seem to have ended well.
            self._failure = RuntimeError(
                f"a middleware or a callback raised {type(error).__name__}"
            )
            self._failure.__cause__ = error
        except Exception as error:
            self._failure = error

    def _take(self) -> Any:
        """Returns the next checked event, or None. A failure is raised after those before it."""
        self._forget_event()
        output = self.output
        event, output.first = output.first, None
        self.has_more = output.later_count > 0 or self._failure is not None
        if self.has_more:
            if event is None:
                self._raise_failure()
            if output.later_count:
                output.advance()
        return event

    def _forget_event(self) -> None:
        """Lets go of the event, which may be large, and may be changed and fed again."""
        self.view.event = self.view.delta = None

    def _raise_failure(self) -> None:
        if self._failure is not None:
            raise self._failure.with_traceback(None)

    def _process(self, event: object) -> None:
        # A native decoder fills the view itself if it finds the event clean.
        is_shown = event is not None and self.view.event is event
        if not (is_shown or clean.show_if_clean(self.view, event)):
            self._pass_through(self._translated(event), 0)
        else:
            if self.view.kind == kinds.RUN_STARTED:
                self._start_run(self.view.event)
            if is_shown and self.skipped_keys is not None:
                self._warn_of_skipped(self.skipped_keys)
            if self._middleware:
                self._pass_through(event, 0)
            else:
                self._order()

    def _warn_of_skipped(self, keys: tuple[str, ...]) -> None:
        """Warns as compatibility and enforcement would have, had they stripped these fields."""
        if keys == self._logged_keys:
            return
        if reporting.is_log(self.output.on_warning):
            self._logged_keys = keys
        if "rawEvent" in keys:
            self._compatibility_stage()._report_null((self.view.type, "rawEvent"))
        for key in keys:
            if key != "rawEvent":
                self.output.warn("unknown-field", (key,), UNKNOWN_FIELD)

    def _quiet_keys(self) -> tuple[str, ...] | None:
        """Returns `skipped_keys` if another event with those keys would give no warning."""
        keys = self.skipped_keys
        if keys is None or keys == self._logged_keys:
            return keys
        # A null is reported once in a run.
        return keys if keys == ("rawEvent",) else None

    def _translated(self, event: object) -> hints.JsonObject:
        if isinstance(event, InvalidEventError):
            raise event
        members = as_dict(event)
        self._note_type(members)
        enforcement.check_size(members)
        if self.view.type == "RUN_STARTED":
            self._dropped_error = ""
        return self._compatibility_stage().translate(members, self.view.type)

    def _start_run(self, event: hints.JsonObject) -> None:
        self._dropped_error = ""
        if self._compatibility is not None or compat.declares_another_version(event):
            self._compatibility_stage().start_run(event)

    def _compatibility_stage(self) -> Compatibility:
        if self._compatibility is None:
            self._compatibility = Compatibility(self.output.warn)
        return self._compatibility

    def _pass_through(self, event: object, place: int) -> None:
        """Runs the middleware from this place in the chain on, and then the later stages."""
        if place < len(self._middleware):
            produced = self._middleware[place](event)
            if isinstance(produced, dict):
                self._pass_through(produced, place + 1)
            else:
                for each in _as_events(produced):
                    self._pass_through(each if type(each) is dict else as_dict(each), place + 1)
        elif clean.show_if_clean(self.view, event) or self._enforce(event):
            self._order()

    def _enforce(self, event: object) -> bool:
        """Strips the event and puts it in the view. Returns False if it was dropped whole."""
        self._note_type(event)
        kept = enforce(event, EVENT, self.output.warn)
        if kept is not None:
            self.view.show(kept)
        elif "error" in self.view.type.lower() and (text := _error_text(event)):
            name, text = reporting.quote(self.view.type), reporting.quote(text)
            self._dropped_error = (
                f"event {self.output.index} had the unknown type {name}, and said {text}"
            )
        return kept is not None

    def _order(self) -> None:
        if self._chunks is None and self.view.phase == kinds.CHUNK:
            self._chunks = ChunkExpander(self._verifier)
        if self._chunks is None:
            self._verifier.verify(self.view)
        else:
            self._chunks.expand(self.view)

    def _note_type(self, event: object) -> None:
        self.view.type = ""
        if not isinstance(event, dict):
            raise expected("an object", event)
        event_type = event.get("type")
        if not isinstance(event_type, str) or not event_type:
            raise expected("a non-empty string", event_type, "type")
        self.view.type = event_type


def _error_text(event: Any) -> str:
    """Finds the text of a server's own error event, under the keys that common SDKs give it."""
    for members in (event, event.get("error")):
        for key in ("errorText", "message", "error"):
            if isinstance(members, dict) and isinstance(text := members.get(key), str) and text:
                return text
    return ""


def _as_events(produced: object) -> Iterable[object]:
    if type(produced) is not list and is_model(produced):
        return [produced]
    # Taking None for "no events" would let a forgotten `return` empty the stream.
    if isinstance(produced, (list, Iterable)):
        return produced
    raise TypeError(
        "a middleware must return an event or an iterable of events ([] to drop one), "
        f"not {type(produced).__name__}"
    )


def _then_raise(events: list[hints.Event], error: Exception) -> Iterator[hints.Event]:
    yield from events
    raise error
