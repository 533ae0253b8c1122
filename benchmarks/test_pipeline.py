import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, decode_events, read_events
from benchmarks.peers import by_hand, looping_over
from benchmarks.workloads import NESTED, TOKENS, as_protobuf, chunked

WIRES = {"SSE": (SSE_MEDIA_TYPE, bytes), "protobuf": (PROTOBUF_MEDIA_TYPE, as_protobuf)}


@pytest.mark.parametrize("wire", WIRES)
@pytest.mark.parametrize("name", ["tokens", "nested"])
def test_every_check_on(race, wire, name):
    content_type, convert = WIRES[wire]
    sse = TOKENS if name == "tokens" else NESTED
    ours = looping_over(read_events, chunked(convert(sse)), content_type)
    race(f"`read_events`, {wire} {name}", ours, by_hand(chunked(sse)))


def same_but_for_raw(ours, theirs):
    kept = [event for event in theirs if event["type"] != "RAW"]
    return ours == [{key: event[key] for key in event if key != "rawEvent"} for event in kept]


@pytest.mark.parametrize("wire", WIRES)
def test_without_raw(race, wire):
    content_type, convert = WIRES[wire]
    ours = looping_over(decode_events, chunked(convert(NESTED)), content_type, keep_raw=False)
    peer = by_hand(chunked(NESTED), agrees=same_but_for_raw)
    race(f"`keep_raw=False`, {wire} nested", ours, peer)
