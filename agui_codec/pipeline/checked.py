"""A decoder with the pipeline behind it. The native engine compiles this file."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agui_codec.framing.decoder import Decoder as AnyDecoder
    from agui_codec.pipeline.stages import Pipeline

_MAX_CLEARED_SHAPES = 16


class Checker:
    """Takes checked events from a decoder.

    The native decoder numbers the shapes of well-formed deltas. Once the pipeline has cleared one
    delta of a shape, the next ones need no second look until some other event comes between.
    """

    def __init__(self, decoder: AnyDecoder[Any], pipeline: Pipeline) -> None:
        self._decoder = decoder
        self._pipeline = pipeline
        self._ready: Iterator[Any] | None = None
        self._cleared: list[int] = []
        self._last_cleared = -1
        self._passed = 0
        self._reported = 0

    def take(self) -> Any:
        """The next event, or None if it has not arrived."""
        while True:
            if self._ready is not None:
                event = next(self._ready, None)
                if event is not None:
                    return event
                self._ready = None
            event = self._decoder.take()
            if event is None:
                return None
            shape = self._decoder.shape
            if shape == self._last_cleared or (shape and shape in self._cleared):
                self._passed += 1
                return event
            self._feed(event, shape)

    def finish(self) -> None:
        self._report_passed()
        self._pipeline.finish()

    def _feed(self, event: Any, shape: int) -> None:
        self._report_passed()
        delivered = self._pipeline.feed(event)
        self._ready = iter(delivered)
        if not (shape or self._cleared):
            return
        if not self._pipeline.passes_again(event, delivered):
            self._cleared, self._last_cleared = [], -1
        elif shape:
            self._cleared = [shape, *self._cleared[:_MAX_CLEARED_SHAPES]]
            self._last_cleared = shape

    def _report_passed(self) -> None:
        unfed = self._passed + self._decoder.dropped
        if unfed != self._reported:
            self._pipeline.count_passed(unfed - self._reported)
            self._reported = unfed
