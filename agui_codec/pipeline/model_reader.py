# cython: nonecheck=True
"""The reader behind `sdk.read_models`, which gives each checked event as a pydantic model."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from agui_codec._base.reporting import OnWarning
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.reader import EventReader
from agui_codec.wire.model_builder import ModelBuilder


class ModelReader(EventReader):
    """Turns each event into a model after every stage, so that middleware still sees dicts."""

    _builder: ModelBuilder

    def _produce(self) -> Any:
        event = EventReader._produce(self)
        # The native reader builds the model of a plain delta itself, so this may be one already.
        return self._builder.build(event) if type(event) is dict else event


def new_model_reader(
    builder: ModelBuilder,
    content_type: str | None,
    types: Iterable[str] | None,
    middleware: Iterable[Middleware],
    max_frame_size: int,
    on_warning: OnWarning | None,
    keep_raw: bool,
) -> ModelReader:
    """Returns a reader with the options of `EventReader`, whose models `builder` makes."""
    reader = ModelReader.__new__(ModelReader)
    reader._builder = builder
    reader._set_up_reader(content_type, types, middleware, max_frame_size, on_warning, keep_raw)
    builder.build_continuations_of(reader)
    return reader
