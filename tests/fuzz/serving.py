"""The target that sends an event, as a dict and as an official model, in a checked response."""

import logging

from pydantic import ValidationError

from agui_codec import CodecError
from agui_codec.sdk import EventEncoder, to_model
from agui_codec.server import EventStream
from agui_codec.wire import general_encoders as general
from tests.fuzz.documents import of_an_object, written
from tests.fuzz.reading import OPENING
from tests.support import PROTOBUF, SSE
from tests.support.runs import read

ENCODER = EventEncoder()


def _sent(wire, event):
    logging.disable()
    try:
        return b"".join(EventStream([*OPENING, event], wire.content_type))
    finally:
        logging.disable(logging.NOTSET)


@of_an_object
def fuzz_serving(event, compares):
    """Whatever the producer gives, a client accepts the response."""
    try:
        event = model = to_model(event)
        frame = written(ENCODER.encode, model)
    except (CodecError, ValidationError):
        model = None
    bodies = {wire: _sent(wire, event) for wire in (SSE, PROTOBUF)}
    if compares:
        assert [read(body, wire.content_type).error for wire, body in bodies.items()] == [None] * 2
        assert model is None or frame == written(general.encode_sse_text, model)
