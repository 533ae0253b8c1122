"""A collection may start at any allocation, and its finalizers may use the package."""

import gc
from contextlib import suppress

import pytest

from agui_codec import EventDecoder, EventReader, Pipeline, ProtocolError
from agui_codec.client import Conversation
from tests.support import (
    CORPUS_EVENTS,
    IS_FREE_THREADED,
    both_wires,
    collect,
    drain,
    exactly,
    run_python,
)
from tests.support.pressure import collector_pressure
from tests.support.runs import FINISHED, STARTED, chunk, delta, end, event, start

WARMING = [delta("text", "m", "warm"), delta("call", "c", "warm")] * 20
PROBES = [
    delta("text", "m", "marker"),
    delta("call", "c", "marker"),
    event("CUSTOM", name="n", value={"marker": [{"a": "marker"}, {}, []]}),
]


def warm_decoder(wire):
    decoder = EventDecoder(wire.content_type)
    decoder.push(wire.body(WARMING))
    assert list(decoder) == WARMING
    return decoder


@both_wires
@pytest.mark.parametrize("probe", PROBES, ids=lambda probe: probe["type"])
@pytest.mark.parametrize("spelling", [b"marker", b"mark\xff!", b"mar\xed\xa0\x80", b'mar"\\\n'])
def test_abandoned_stream_that_is_collected_during_a_read(wire, probe, spelling):
    frame = wire.encode(probe).replace(b"marker", spelling)
    expected, thresholds = exactly(drain(warm_decoder(wire), [frame])), gc.get_threshold()
    for allocations in range(12):
        gc.collect(0)
        gc.disable()
        try:
            decoder, cycle = warm_decoder(wire), []
            cycle += [cycle, warm_decoder(wire)]
            del cycle
            decoder.push(frame)
            gc.set_threshold(gc.get_count()[0] + allocations)
            gc.enable()
            outcome = drain(decoder, [])
        finally:
            gc.set_threshold(*thresholds)
            gc.enable()
        assert exactly(outcome) == expected


@both_wires
@pytest.mark.parametrize("period", [1, 2, 3, 4, 5])
def test_bad_bytes_under_pressure(wire, period):
    frames = [wire.encode(probe).replace(b"marker", b"mark\xff!") for probe in PROBES] * 4
    expected = [exactly(drain(warm_decoder(wire), [frame])) for frame in frames]
    for frame, outcome in zip(frames, expected, strict=True):
        decoder = warm_decoder(wire)
        decoder.push(frame)
        with collector_pressure(period):
            found = collect(decoder)
        assert exactly(found) == outcome


@both_wires
@pytest.mark.parametrize("period", [1, 50])
def test_reading_and_writing_under_pressure(wire, period):
    events = [case["event"] for case in CORPUS_EVENTS[::7]] + WARMING
    expected = exactly(drain(EventDecoder(wire.content_type), [wire.body(events)]))
    with collector_pressure(period):
        outcome = drain(EventDecoder(wire.content_type), map(wire.encode, events))
    assert exactly(outcome) == expected


@both_wires
def test_folding_under_pressure(wire):
    opened, closed = [start("text", "m"), start("call", "c")], [end("text", "m"), end("call", "c")]
    body, conversation = wire.body([STARTED, *opened, *WARMING, *closed, FINISHED]), Conversation()
    with collector_pressure(5):
        events, error = drain(EventReader(wire.content_type), [body])
        for each in events:
            conversation.apply(each)
    assert error is None
    assert conversation.messages[0]["content"] == "warm" * 20


@pytest.mark.skipif(IS_FREE_THREADED, reason="its collector waits until the heap has grown")
def test_pressure_runs_finalizers_at_every_few_allocations():
    before = gc.get_stats()[0]["collections"]
    with collector_pressure():
        kept = [{index} for index in range(100)]
    assert gc.get_stats()[0]["collections"] - before >= len(kept) // 2


def test_finalizer_that_empties_the_event_being_checked():
    """The pipeline lets go of one event of a middleware just as it takes up the next."""
    following = delta("text", "m1", tag="".join(["sub", "agent"]))

    class Vandal(str):
        def __del__(self):
            following.clear()

    def middleware(sent):
        if sent["type"] == "CUSTOM":
            # A chunk without content is not delivered, so the pipeline alone holds it.
            yield chunk("thought", Vandal("r"))
            yield following
        else:
            yield sent

    pipeline = Pipeline(middleware=[middleware])
    for each in (STARTED, start("text", "m1", "subagent"), chunk("thought", "r")):
        pipeline.feed(each)
    with suppress(KeyError, ProtocolError):
        pipeline.feed(event("CUSTOM", name="n", value=1))
    assert following == {}


# A loop that allocates no container of its own, so that only the reader can start a collection.
TYING_CYCLES = """
import gc
from agui_codec import read_events
from tests.support import PROTOBUF, SSE
from tests.support.runs import FINISHED, STARTED, event

wire = {wire}
custom = wire.encode(event("CUSTOM", name="a.b", value={value}))
chunks = [wire.encode(STARTED), *[custom] * {count}, wire.encode(FINISHED)]
gc.collect()
before = len(gc.get_objects())
for each in read_events(chunks, wire.content_type):
    each["cycle"] = each
gc.disable()
print(len(gc.get_objects()) - before)
"""


@pytest.mark.skipif(IS_FREE_THREADED, reason="its collector waits until the heap has grown")
@both_wires
@pytest.mark.parametrize(("value", "count"), [("1", 30_000), ("[[]] * 100", 300)])
def test_reading_does_not_starve_the_collector(wire, value, count):
    code = TYING_CYCLES.format(wire=wire.name.upper(), value=value, count=count)
    # The events have 30,000 containers in all.
    assert int(run_python(code).stdout) < 10_000
