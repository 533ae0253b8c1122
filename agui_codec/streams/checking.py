"""Finds the decoder behind a source of events."""

from typing import Any

from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.pipeline.pipeline import Pipeline
from agui_codec.streams.async_pump import AsyncPump
from agui_codec.streams.checker import EventChecker
from agui_codec.streams.pump import Pump


def checker_for(events: object, **options: Any) -> EventChecker:
    driven = _driven_by(events)
    return EventChecker(Pipeline(**options), driven if isinstance(driven, EventDecoder) else None)


def _driven_by(events: object) -> object:
    if isinstance(events, Pump):
        pump = events
        return pump._driven
    return events.driven if isinstance(events, AsyncPump) else None
