"""A delta or a chunk that only adds text passes the stages by. Nobody must be able to tell."""

import random
import tracemalloc

import pytest

import agui_codec
from agui_codec import EventReader
from tests.support import (
    IS_FREE_THREADED,
    RECORDINGS,
    SSE,
    both_wires,
    collect,
    exactly,
    measures_memory,
    needs_both_engines,
    portable_events,
    sse,
)
from tests.support.python_engine import python_engine
from tests.support.runs import FAILED, FINISHED, STARTED, chunk, delta, end, event, start

TEXT = [start("text", "m1"), delta("text", "m1"), delta("text", "m1")]
CHUNKS = [chunk("text", "m1", role="user", name="Al", delta=text) for text in "abc"]
CALL = [chunk("call", "c1", toolCallName="bake", parentMessageId="m0", delta=text) for text in "ab"]
OPENINGS = {"text": TEXT, "chunks": CHUNKS, "call chunks": CALL}
FOLLOWERS = [
    *(TEXT[0], TEXT[1], CHUNKS[0], CALL[0], end("text", "m1"), FINISHED, FAILED, STARTED),
    *(delta("text", "m2"), delta("call", "m1"), delta("thought", "m1"), delta("text", "m1", "")),
    *(delta("text", "m1", tag="s"), delta("text", "m1", metadata={"k": 1}, rawEvent=1)),
    *(chunk("text", delta="x"), chunk("text", "m1"), chunk("text", "m2", delta="x")),
    *(chunk("text", "m1", delta="x", role="system"), chunk("text", delta="x", name="Bo")),
    *(chunk("text", delta="x", metadata={"k": 1}), chunk("text", delta="x", rawEvent=[1])),
    *(chunk("text", "m1", "s", delta="x"), chunk("text", "m3", "s", delta="x")),
    *(chunk("call", delta="x"), chunk("call", delta="x", toolCallName="boil")),
    *(chunk("call", "c1", delta="x", parentMessageId="m1"), chunk("thought", "m1", delta="x")),
    *(event("RAW", event=1), event("CUSTOM", name="n", value=1)),
]
# Protobuf cannot carry these.
SSE_FOLLOWERS = [
    *(delta("text", "m1", text) for text in ("\ud83d", "\ude00", 1)),
    *(chunk("text", delta="\ud83d"), delta("text", "m1", extra=1), event("NEWER")),
]


def outcome(engine, wire, frames, **options):
    warnings = []
    events = engine.read_events(frames, wire.content_type, on_warning=warnings.append, **options)
    return exactly([*collect(events), warnings])


@needs_both_engines
@both_wires
@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("keep_raw", [True, False])
def test_engines_agree_on_whatever_follows(wire, opening, keep_raw):
    followers, encode = (
        (FOLLOWERS + SSE_FOLLOWERS, sse) if wire is SSE else (FOLLOWERS, wire.encode)
    )
    *_, repeated = head = [encode(each) for each in (STARTED, *OPENINGS[opening])]
    frames, draw = [*map(encode, followers)], random.Random(1)
    tails = [[frame, frame, repeated] for frame in frames]
    tails += [draw.choices([*frames, *[repeated] * 20], k=8) for _ in range(150)]
    for tail in tails:
        expected = outcome(python_engine, wire, head + tail, keep_raw=keep_raw)
        assert outcome(agui_codec, wire, head + tail, keep_raw=keep_raw) == expected


@both_wires
@pytest.mark.parametrize("opening", OPENINGS)
def test_middleware_sees_every_one(wire, opening):
    seen, sent = [], [STARTED, *OPENINGS[opening], FAILED]
    middleware = [lambda each: seen.append(each) or each]
    list(agui_codec.read_events(wire.body(sent), wire.content_type, middleware=middleware))
    assert seen == sent


@pytest.mark.skipif(IS_FREE_THREADED, reason="frees are delayed, which blurs the count")
@both_wires
@pytest.mark.parametrize("name", ["langgraph-tools-state-custom", "llamaindex-long-text"])
@pytest.mark.parametrize("frames_in_a_chunk", [1, 60])
@measures_memory
def test_idle_reader_holds_under_4_kib(wire, name, frames_in_a_chunk):
    (recording,) = [path for path in RECORDINGS if path.stem == name]
    events = portable_events(recording)[:60]
    chunks = [
        wire.body(events[at : at + frames_in_a_chunk]) for at in range(0, 60, frames_in_a_chunk)
    ]

    def idle_reader():
        reader = EventReader(wire.content_type)
        for each in chunks:
            reader.push(each)
            assert list(reader)
        return reader

    for _ in range(3):
        idle_reader()
    tracemalloc.start()
    readers = [idle_reader() for _ in range(20)]
    with_readers, _ = tracemalloc.get_traced_memory()
    del readers
    without_readers, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 0 < with_readers - without_readers < 20 * 4096
