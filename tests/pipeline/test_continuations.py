"""A delta or a chunk that only adds text passes the stages by. Nobody must be able to tell."""

import random
import tracemalloc

import pytest

import agui_codec
from agui_codec import EventReader
from agui_codec.schema.protocol import EVENT
from tests.support import (
    IS_FREE_THREADED,
    PROTOBUF,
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
from tests.support.continuations import FOLLOWERS, OPENINGS, SSE_FOLLOWERS
from tests.support.python_engine import python_engine
from tests.support.relays import MIDDLEWARE, relay_outcome
from tests.support.runs import FAILED, STARTED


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


@needs_both_engines
@both_wires
@pytest.mark.parametrize("to", [SSE, PROTOBUF], ids=lambda wire: f"to {wire.name}")
@pytest.mark.parametrize("middleware", MIDDLEWARE)
def test_engines_agree_on_what_a_relay_does_with_whatever_follows(wire, to, middleware):
    followers, encode = (
        (FOLLOWERS + SSE_FOLLOWERS, sse) if wire is SSE else (FOLLOWERS, wire.encode)
    )
    frames, draw = [*map(encode, followers)], random.Random(1)
    for types in [None, *({name} for name in EVENT.members if name.startswith(("TEXT", "TOOL")))]:
        for opening in [*OPENINGS.values()] * (30 if types is None else 4):
            *_, repeated = head = [encode(each) for each in (STARTED, *opening)]
            chunks = head + draw.choices([*frames, *[repeated] * 40], k=8)
            options = wire, chunks, middleware, types, to
            assert relay_outcome(agui_codec, *options) == relay_outcome(python_engine, *options)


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
