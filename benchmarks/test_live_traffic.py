"""Readers on many open streams that take turns, with one event to a chunk."""

from contextlib import ExitStack
from functools import partial

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, aread_events
from benchmarks.live_traffic import (
    CHUNKS_IN_A_ROUND,
    MIXES,
    Traffic,
    stream_counts,
    with_buffers,
    with_readers,
    with_tasks,
)
from benchmarks.peers import JSON_PARSERS, Peer, split_and_parse_async, typed_peer
from benchmarks.structs import decode_struct
from benchmarks.workloads import RECORDED, as_protobuf, with_protobuf_lists


@stream_counts
@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: mix.split()[0])
def test_sse(race, mix, streams):
    traffic = Traffic(MIXES[mix], streams)
    agrees = traffic.same_once_checked
    by_hand = Peer("B", [with_buffers(traffic, loads) for loads in JSON_PARSERS], agrees)
    typed = typed_peer(with_buffers(traffic, decode_struct), agrees)
    ours = with_readers(traffic, SSE_MEDIA_TYPE)
    race(f"{traffic}, {mix}", ours, by_hand, typed, events_in_a_round=CHUNKS_IN_A_ROUND)


@stream_counts
def test_protobuf(race, streams):
    """B reads the same events as SSE."""
    recordings = [each for each in RECORDED if each.fits_protobuf]
    traffic = Traffic(recordings, streams)

    def agrees(ours, theirs):
        return traffic.same_once_checked(ours, map(with_protobuf_lists, theirs))

    by_hand = Peer("B", [with_buffers(traffic, loads) for loads in JSON_PARSERS], agrees)
    ours = with_readers(Traffic(recordings, streams, as_protobuf), PROTOBUF_MEDIA_TYPE)
    race(f"{traffic}, all recordings, protobuf", ours, by_hand, events_in_a_round=CHUNKS_IN_A_ROUND)


@pytest.mark.parametrize("mix", ["texts", "all recordings"], ids=lambda mix: mix.split()[0])
def test_aread_events(race, mix):
    traffic = Traffic(MIXES[mix], 100)
    reads = [
        partial(aread_events, on_warning=bool),
        *(partial(split_and_parse_async, loads=loads) for loads in JSON_PARSERS),
    ]
    with ExitStack() as stack:
        ours, *variants = (stack.enter_context(with_tasks(traffic, read)) for read in reads)
        by_hand = Peer("B, as an async generator", variants, traffic.same_once_checked)
        work = f"{traffic}, {mix}, `aread_events`"
        race(work, ours, by_hand, events_in_a_round=CHUNKS_IN_A_ROUND)
