"""With `types`, a reader gives only some events. All else about it must be as without."""

import asyncio
import random
import tracemalloc
from collections import deque

import pytest

from agui_codec import ConfigError, EventReader, aread_events, read_events
from agui_codec.schema.protocol import EVENT
from tests.fuzz.mutation import mutated
from tests.support import (
    CORPUS_EVENTS,
    MIB,
    SSE,
    both_wires,
    drain,
    every_recording,
    exactly,
    framed,
    measures_memory,
    needs_both_engines,
    pieces,
    portable_events,
    sse,
)
from tests.support.continuations import FOLLOWERS, OPENINGS, SSE_FOLLOWERS
from tests.support.runs import FAILED, FINISHED, STARTED, as_protobuf, event, read

DELIVERED = [name for name in EVENT.members if not name.endswith("_CHUNK")]
CHOICES = [
    set(),
    {"RUN_FINISHED", "RUN_ERROR", "TOOL_CALL_START"},
    {"TEXT_MESSAGE_CONTENT", "TOOL_CALL_END", "CUSTOM"},
    {"TEXT_MESSAGE_START", "TOOL_CALL_ARGS", "MESSAGES_SNAPSHOT", "RUN_STARTED"},
]


def check_same_but_for_the_choice(wire, body, choices=CHOICES, **options):
    whole = read(body, wire.content_type, **options)
    for types in choices:
        chosen = read(body, wire.content_type, types=types, **options)
        expected = [each for each in whole.events if each["type"] in types]
        assert exactly(chosen.events) == exactly(expected)
        assert exactly([chosen.error, chosen.warnings]) == exactly([whole.error, whole.warnings])


@both_wires
@every_recording
def test_recording(wire, recording):
    body = recording.read_bytes() if wire is SSE else as_protobuf(portable_events(recording))
    if body is not None:
        check_same_but_for_the_choice(wire, body)
        check_same_but_for_the_choice(wire, pieces(body, 333), CHOICES[1:2], keep_raw=False)


@both_wires
def test_each_type_alone_and_all_but_it(wire):
    for case in CORPUS_EVENTS:
        body = wire.body([STARTED, case["event"], FAILED])
        own = {case["event"]["type"]} & set(DELIVERED)
        check_same_but_for_the_choice(wire, body, [own, set(DELIVERED) - own])


@both_wires
def test_spoiled_order(wire):
    followers = FOLLOWERS + SSE_FOLLOWERS if wire is SSE else FOLLOWERS
    encode, draw = sse if wire is SSE else wire.encode, random.Random(1)
    for opening in [*OPENINGS.values()] * 60:
        tail = draw.choices([*followers, *[opening[-1]] * 20], k=6)
        check_same_but_for_the_choice(wire, b"".join(map(encode, [STARTED, *opening, *tail])))


@both_wires
def test_spoiled_events(wire):
    draw = random.Random(1)
    for seed, case in enumerate(CORPUS_EVENTS * 2):
        payload = bytearray(wire.encode(case["event"])[6 if wire is SSE else 4 :].rstrip(b"\n"))
        if wire is SSE and seed % 3:
            payload = mutated(bytes(payload), seed) or payload
        else:
            payload[draw.randrange(len(payload))] = draw.choice(b'\0\x08"\\{n\xff\x7f')
        frame = sse(bytes(payload)) if wire is SSE else framed(payload)
        body = wire.encode(STARTED) + frame + wire.encode(FAILED)
        check_same_but_for_the_choice(wire, body, CHOICES[:1])


@both_wires
def test_middleware_sees_every_event_and_its_results_are_chosen_from(wire):
    def announcing(sent):
        return [sent, event("CUSTOM", name="saw", value=sent)] if sent["type"] == "RAW" else sent

    raw = event("RAW", event={"k": [1]})
    body = wire.body([STARTED, raw, FINISHED])
    events = read_events(body, wire.content_type, types={"CUSTOM"}, middleware=[announcing])
    assert [each["value"] for each in events] == [raw]


@both_wires
def test_reader_and_async_adapter(wire):
    chunks = pieces(wire.body([STARTED, *OPENINGS["chunks"], FINISHED]), 7)

    async def source():
        for each in chunks:
            yield each

    async def gathered():
        events = aread_events(source(), wire.content_type, types=iter(["RUN_FINISHED"]))
        return [each async for each in events]

    assert asyncio.run(gathered()) == [FINISHED]
    reader = EventReader(wire.content_type, types=["RUN_FINISHED"])
    assert drain(reader, chunks) == ([FINISHED], None)


@needs_both_engines
@both_wires
@pytest.mark.parametrize("holder", [STARTED, event("RAW", event=1)], ids=["read", "unread"])
@measures_memory
def test_other_events_are_not_built(wire, holder):
    large = holder | {"rawEvent": [[number] for number in range(50_000)]}
    body = wire.body([large, FINISHED] if holder is STARTED else [STARTED, large, FINISHED])
    peaks = []
    for types in (None, {"RUN_FINISHED"}):
        tracemalloc.start()
        deque(read_events(body, wire.content_type, types=types), maxlen=0)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] > 2 * MIB > MIB > peaks[1]


@pytest.mark.parametrize(
    ("types", "cause"),
    [
        ({"RUN_FINISHD"}, "'RUN_FINISHD', which is not"),
        ([1], "'1', which is not"),
        ("RUN_FINISHED", "a collection"),
        ({"TEXT_MESSAGE_CHUNK"}, "start, delta and end"),
    ],
)
def test_unusable_types(types, cause):
    with pytest.raises(ConfigError, match=cause):
        read_events(b"", types=types)
