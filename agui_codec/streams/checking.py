"""Finds the decoder behind a source of events."""

from collections.abc import Iterable

from agui_codec._base.warning import OnWarning
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.streams import reader as readers
from agui_codec.streams.async_pump import AsyncPump
from agui_codec.streams.checker import EventChecker
from agui_codec.streams.pump import Pump


def checker_for(
    events: object, middleware: Iterable[Middleware], on_warning: OnWarning | None
) -> EventChecker:
    return EventChecker(readers.new_pipeline(middleware, on_warning), decoder_behind(events))


def decoder_behind(events: object) -> EventDecoder | None:
    driven = _driven_by(events)
    return driven if isinstance(driven, EventDecoder) else None


def _driven_by(events: object) -> object:
    if isinstance(events, Pump):
        pump = events
        return pump._driven
    return events.driven if isinstance(events, AsyncPump) else None
