"""The target that builds an event's official model, from a dict and from each wire."""

from contextlib import suppress

from ag_ui import core
from pydantic import ValidationError

from agui_codec import CodecError
from agui_codec.sdk import read_models, to_model
from tests.fuzz.documents import of_an_object
from tests.fuzz.reading import OPENING_BODIES
from tests.support import exact_size
from tests.support.models import by_pydantic, outcome_of, read_both_ways


def _bodies(event):
    """The event comes three times, so that a delta is a continuation too."""
    # A retired event gets a random id, so two readings of it differ.
    if "THINKING" in str(event.get("type")):
        return
    if "messageId" in event:
        event = event | {"messageId": "m"}
    for wire, opening in OPENING_BODIES.items():
        with suppress(CodecError):
            yield exact_size(opening + wire.encode(event) * 3), wire.content_type


@of_an_object
def fuzz_models(event, compares):
    """Every model, error and warning is the one that pydantic and the dicts' reader give."""
    if compares:
        assert outcome_of(to_model, event, core.Event) == outcome_of(by_pydantic, event)
        for body, content_type in _bodies(event):
            read_both_ways(body, content_type, keep_raw=len(body) % 2)
        return
    with suppress(ValidationError):
        to_model(event, core.Event)
    for body, content_type in _bodies(event):
        with suppress(CodecError, ValidationError):
            list(read_models(body, content_type, on_warning=bool))
