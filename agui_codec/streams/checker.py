# cython: nonecheck=True
"""Events as sent to checked events, whatever carried them."""

from typing import Any

from agui_codec._base.warning import both_handlers
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.framing.incremental import Incremental
from agui_codec.pipeline.pipeline import Pipeline


class EventChecker(Incremental):
    """Is pushed events. If they come from `decoder`, it gives their index and shares its warnings.

    That matters because a decoder may drop events, which still count.
    """

    def __init__(self, pipeline: Pipeline, decoder: EventDecoder | None) -> None:
        self._join(pipeline, decoder)

    def _join(self, pipeline: Pipeline, decoder: EventDecoder | None) -> None:
        self._start()
        self._pipeline = pipeline
        self._decoder = decoder
        if decoder is not None:
            decoder.view = pipeline.view
            if decoder.on_warning is not pipeline.position.on_warning:
                decoder.on_warning = both_handlers(decoder.on_warning, pipeline.position.on_warning)

    def _accept(self, chunk: Any) -> None:
        if self._decoder is None:
            self._pipeline._put(chunk, self._pipeline.position.index + 1)
        else:
            self._pipeline._put(chunk, self._decoder.event_index)

    def _produce(self) -> Any:
        event = self._pipeline._take()
        if event is None and self._is_finished:
            if self._decoder is not None:
                self._pipeline.position.index = self._decoder.event_index
            self._pipeline.finish()
        return event
