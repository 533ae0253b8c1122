import json
import sys
import tracemalloc
from collections import deque
from contextlib import suppress
from itertools import repeat

import pytest

from agui_codec import ENGINE, CodecError, EventDecoder, FrameDecoder, SseDecoder, read_events
from agui_codec.sdk import EventEncoder, read_models, to_model
from tests.pipeline.memory import EVENTS, SHARED, collect_garbage, counts_blocks
from tests.support import (
    IS_FREE_THREADED,
    MIB,
    PROTOBUF,
    both_wires,
    drain,
    framed,
    measures_memory,
    nested_lists,
    pieces,
    sse,
)
from tests.support.runs import FAILED, FINISHED, STARTED, delta, end, event, snapshot, start, user


def check_no_leak(work, rounds):
    """A leak of one block, 64 bytes or one reference a round would be at least `rounds`."""

    def measure(count):
        for _ in range(count):
            work()
        collect_garbage()
        references = sum(map(sys.getrefcount, SHARED))
        # Without the GIL, the interpreter's queues of delayed frees make bytes too noisy.
        size = 0 if IS_FREE_THREADED else tracemalloc.get_traced_memory()[0]
        return sys.getallocatedblocks(), references, size // 64

    tracemalloc.start()
    try:
        after = measure(rounds // 2)
        # Other threads and the interpreter's caches move the counts now and then; a leak always.
        for _ in range(3):
            before, after = after, measure(rounds)
            growth = max(abs(late - early) for early, late in zip(before, after, strict=True))
            if growth < rounds / 2:
                break
    finally:
        tracemalloc.stop()
    assert growth < rounds / 2


@counts_blocks
@both_wires
def test_ten_million_events(wire):
    texts = ["a", "bc", "é", "\n"] * 250
    chunk = wire.body(delta("text", "m", text, timestamp=10**12) for text in texts)
    growth = []
    for count in (10, 10_000 if ENGINE == "native" else 20):
        chunks = [
            wire.body([STARTED, start("text", "m")]),
            *repeat(chunk, count),
            wire.encode(FAILED),
        ]
        (last,) = deque(enumerate(read_events(chunks, wire.content_type)), maxlen=1)
        assert last == (count * 1000 + 2, FAILED)
        collect_garbage()
        growth.append((sys.getallocatedblocks(), sum(map(sys.getrefcount, SHARED))))
    (blocks, references), (later_blocks, later_references) = growth
    assert later_blocks < blocks + 200
    assert abs(later_references - references) < 200


@counts_blocks
@pytest.mark.skipif(ENGINE != "native", reason="only native code can leak this way")
class TestNativeCode:
    @both_wires
    @pytest.mark.parametrize("keep_raw", [True, False])
    def test_every_event(self, wire, keep_raw):
        def work():
            drain(
                EventDecoder(wire.content_type, keep_raw=keep_raw), pieces(wire.body(EVENTS), 999)
            )

        check_no_leak(work, 200)

    def test_models(self):
        pytest.importorskip("ag_ui")
        models = [to_model(each) for each in EVENTS[:9]]
        check_no_leak(lambda: [(EventEncoder().encode(m), PROTOBUF.encode(m)) for m in models], 400)

    @both_wires
    def test_building_models(self, wire):
        pytest.importorskip("ag_ui")
        deltas = [delta("text", "m", f"part {n}", metadata={"n": [n]}) for n in range(5)]
        body = wire.body([STARTED, start("text", "m"), *deltas, end("text", "m"), FINISHED])

        def work():
            list(read_models(body, wire.content_type))
            for each in json.loads(json.dumps(EVENTS[::6])):
                to_model(each)
                # These two are left to pydantic, one before its values are converted and one after.
                to_model(each | {"extra": [1]})
                to_model(each | {"timestamp": 1.0})

        check_no_leak(work, 200)

    @both_wires
    def test_decoding_errors(self, wire):
        frames = [wire.encode(each) for each in EVENTS[1::12]]
        damaged = [frame[:cut] + b"\xff" + frame[cut + 1 :] for frame in frames for cut in (-3, 20)]
        bodies = [*damaged, *(frame[:-3] for frame in frames), b"\x7f" * 9000, sse('{"a":[1,}')]

        def work():
            for body in bodies:
                drain(EventDecoder(wire.content_type, max_frame_size=8000), pieces(body, 700))

        check_no_leak(work, 200)

    @both_wires
    def test_encoding_errors(self, wire):
        late = ["x" * 5000, 1.5]
        unwritable = [
            *(event("RAW", event=[*late, bad]) for bad in (object(), nested_lists(128), "\ud83d")),
            *(
                snapshot(user("a"), user(7)),
                snapshot() | {"extra": late},
                event("RAW", source=late),
            ),
        ]

        def work():
            for each in unwritable:
                with suppress(CodecError):
                    wire.encode(each)

        SHARED.append(late)
        check_no_leak(work, 200)


BIG = "x" * (8 * MIB - 100)
DELTAS = [delta("text", f"{index:036}", text, timestamp=1) for index in range(8) for text in "ab"]


@pytest.mark.parametrize(
    ("build", "write"),
    [
        (SseDecoder, lambda: sse(BIG)),
        (FrameDecoder, lambda: framed(BIG.encode())),
        (EventDecoder, lambda: sse(*DELTAS, delta("text", "m", BIG))),
        (
            lambda: EventDecoder(PROTOBUF.content_type),
            lambda: PROTOBUF.body([*DELTAS, delta("text", "m", BIG)]),
        ),
    ],
    ids=["sse", "frames", "sse events", "protobuf events"],
)
@pytest.mark.parametrize("chunk_size", [65536, 16 * MIB])
@measures_memory
def test_idle_decoder_holds_under_4_kib_after_a_large_frame(build, write, chunk_size):
    body = write()
    drain(build(), [body])
    tracemalloc.start()
    decoder = build()
    for start_ in range(0, len(body), chunk_size):
        decoder.push(memoryview(body)[start_ : start_ + chunk_size])
        deque(decoder, maxlen=0)
    collect_garbage()
    with_decoder, peak = tracemalloc.get_traced_memory()
    del decoder
    collect_garbage()
    without_decoder, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert with_decoder < 64 * 1024 < 7 * MIB < peak
    assert with_decoder - without_decoder < 4096
