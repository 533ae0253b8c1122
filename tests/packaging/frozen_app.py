"""An application that reaches the parts of the package that are imported late."""

import sys
from datetime import date
from pathlib import Path

from ag_ui.core import StepStartedEvent

import agui_codec as codec


def use_the_core(body):
    events = list(codec.read_events(body))
    decoder = codec.SseDecoder()
    decoder.push(body)
    assert isinstance(next(decoder), codec.SseFrame)
    assert 0 < len(codec.compact_events(events)) < len(events)
    assert codec.Event
    assert b"2020-01-02" in codec.encode_sse(codec.custom_event("acme.day", date(2020, 1, 2)))
    assert b'"stepName":"a"' in codec.encode_sse(StepStartedEvent(step_name="a"))
    with_unknown_field = codec.encode_message(events[0]) + b"\x9a\x06\x00"
    assert codec.decode_message(with_unknown_field, on_warning=bool) == events[0]
    print(codec.ENGINE, len(events))


use_the_core(Path(sys.argv[1]).read_bytes())
