import json
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agui_codec import (
    ConfigError,
    CustomRouter,
    EventDecoder,
    InvalidEventError,
    custom_event,
    decode_events,
    raw_event,
)
from tests.support import (
    SSE,
    both_wires,
    drain,
    every_clean_recording,
    exactly,
    framed,
    measures_memory,
    needs_both_engines,
    nested_lists,
    portable_events,
    sse,
    strategies,
)
from tests.support.protobuf_bytes import field
from tests.support.python_engine import python_engine
from tests.support.runs import STARTED, in_run, read


@pytest.mark.parametrize("payload", [None, False, "", [{"type": "RUN_ERROR", "x": None}]])
def test_payloads_arrive_untouched(payload):
    events = [raw_event(payload), raw_event(payload, source=""), custom_event("acme.x", payload)]
    outcome = in_run(*events)
    assert (exactly(outcome.inner), outcome.warnings) == (exactly(events), [])
    assert [sorted(each) for each in events[:2]] == [["event", "type"], ["event", "source", "type"]]


@pytest.mark.parametrize("name", ["progress", "on_interrupt", ".x", "acme.", ""])
def test_name_without_a_vendor_prefix_is_pointed_out(name):
    with pytest.warns(UserWarning, match="no vendor prefix") as caught:
        assert custom_event(name, 1) == {"type": "CUSTOM", "name": name, "value": 1}
    assert caught[0].filename == __file__


def test_router_calls_the_handler_of_a_name_and_ignores_the_rest():
    router = CustomRouter()
    router.on("acme.x")(lambda event: event["value"] + 1)
    ignored = [custom_event("com.acme/y", 1), STARTED, {"type": "CUSTOM", "name": []}]
    assert router.dispatch(custom_event("acme.x", 1)) == 2
    assert [router.dispatch(event) for event in ignored] == [None] * 3
    with pytest.raises(ConfigError, match="already has a handler"):
        router.on("acme.x")(print)


def without_raw(events):
    kept = [event for event in events if event["type"] != "RAW"]
    return [{key: event[key] for key in event if key != "rawEvent"} for event in kept]


@both_wires
@every_clean_recording
def test_keep_raw_false_drops_both(wire, recording):
    events = portable_events(recording)
    decoded = decode_events(wire.body(events), wire.content_type, keep_raw=False)
    assert list(decoded) == without_raw(events)


@pytest.mark.parametrize(
    "payload",
    [
        '{"event":{"type":"A"}, "type" : "RAW"}',
        r'{"type":"R\u0041W","event":[]}',
        r'{"type":"A","raw\u0045vent":[]}',
        '{"type":"RAW","type":"A","event":[]}',
        '{"type":"A","rawEvent":1,"delta":"","x":{"rawEvent":["\\ud83d",1e999]}}',
        '{"type":"A","rawEvent":[123456789012345678901234567890],"delta":[]}',
    ],
)
def test_keep_raw_false_in_any_spelling(payload):
    expected = without_raw([json.loads(payload)] * 2)
    assert list(decode_events(sse(payload, payload), keep_raw=False)) == expected


@pytest.mark.parametrize("payload", ["[1,]", "[NaN]", '["\\x"]', json.dumps(nested_lists(128))])
def test_dropped_json_must_still_be_valid(payload):
    (item,) = decode_events(sse(f'{{"type":"RAW","event":{payload}}}'), keep_raw=False)
    assert isinstance(item, InvalidEventError)


@needs_both_engines
@both_wires
@measures_memory
def test_dropped_payloads_are_never_built(wire):
    payload = [{"k": [index]} for index in range(20_000)]
    payload.append(1e300 if wire is not SSE else 1_700_000_000_000_000_000)
    state = {"type": "STATE_SNAPSHOT", "snapshot": {"k": []}}
    body = wire.body([raw_event(payload), state | {"rawEvent": payload}])
    tracemalloc.start()
    events = list(decode_events(body, wire.content_type, keep_raw=False))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (events, peak < 20_000) == ([state], True)


@needs_both_engines
@given(strategies.json_payloads(), st.data())
def test_engines_agree_without_raw(payloads, data):
    damaged = [data.draw(strategies.damaged(each, strategies.json_fragments)) for each in payloads]
    chunks = [sse(*payloads, *damaged)]
    native, python = EventDecoder(keep_raw=False), python_engine.EventDecoder(keep_raw=False)
    assert exactly(drain(native, chunks)) == exactly(drain(python, chunks))


@both_wires
@pytest.mark.parametrize("keep_raw", [True, False])
def test_dropped_events_still_count_in_an_errors_index(wire, keep_raw):
    unknown = sse({"type": "NEW"}) + b"data:\n\n" if wire is SSE else framed(field(99))
    body = wire.body([STARTED, raw_event(1), raw_event(2)]) + unknown + wire.encode(STARTED)
    assert read(body, wire.content_type, keep_raw=keep_raw).error.index == 4
