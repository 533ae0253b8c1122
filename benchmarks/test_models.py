"""The official models, against pydantic's own ways to build them."""

from contextlib import ExitStack
from functools import partial

import pytest
from ag_ui import core
from pydantic import TypeAdapter

from agui_codec import PROTOBUF_MEDIA_TYPE, check_events, read_events
from agui_codec.sdk import aread_models, from_model, read_models, to_model
from benchmarks.live_traffic import CHUNKS_IN_A_ROUND, MIXES, Traffic, with_tasks
from benchmarks.peers import Peer, looping_over, split_and_parse, split_and_parse_async
from benchmarks.workloads import (
    RECORDED,
    as_protobuf,
    chunked,
    with_protobuf_lists,
    without_comments,
)

EVENTS = TypeAdapter(core.Event)
PEER = "`split` and `validate_json`"

# pydantic refuses the retired material in the recordings that warn.
every_recording = pytest.mark.parametrize(
    "recording", [each for each in RECORDED if not each.warns], ids=lambda each: each.name
)


def by_pydantic(recording, agrees):
    chunks = chunked(without_comments(recording.body))
    return Peer(PEER, [partial(split_and_parse, chunks, EVENTS.validate_json, b"\n\n", 6)], agrees)


def same_once_checked(ours, theirs):
    return [*map(from_model, ours)] == list(check_events(theirs))


@every_recording
def test_read_models(race, recording):
    ours = looping_over(read_models, chunked(without_comments(recording.body)))
    race("`read_models`", ours, by_pydantic(recording, same_once_checked), recording=recording)


@every_recording
def test_read_models_from_protobuf(race, recording):
    """pydantic reads the same events as SSE."""
    if not recording.fits_protobuf:
        pytest.skip("protobuf cannot carry this recording")

    def agrees(ours, theirs):
        return [*map(from_model, ours)] == [*map(with_protobuf_lists, check_events(theirs))]

    ours = looping_over(read_models, chunked(as_protobuf(recording.body)), PROTOBUF_MEDIA_TYPE)
    race("`read_models`, protobuf", ours, by_pydantic(recording, agrees), recording=recording)


@every_recording
def test_to_model(race, recording):
    events = list(read_events(recording.body))
    peer = Peer("`validate_python`", [looping_over(map, EVENTS.validate_python, events)])
    race("`to_model`", looping_over(map, to_model, events), peer, recording=recording)


@pytest.mark.parametrize("mix", MIXES, ids=lambda mix: mix.split()[0])
def test_live_streams(race, mix):
    traffic = Traffic([each for each in MIXES[mix] if not each.warns], 1000)

    def agrees(ours, theirs):
        return traffic.same_once_checked([*map(from_model, ours)], theirs)

    reads = [aread_models, partial(split_and_parse_async, loads=EVENTS.validate_json)]
    with ExitStack() as stack:
        ours, theirs = (stack.enter_context(with_tasks(traffic, read)) for read in reads)
        peer = Peer(f"{PEER}, as an async generator", [theirs], agrees)
        race(f"{traffic}, {mix}, `aread_models`", ours, peer, events_in_a_round=CHUNKS_IN_A_ROUND)
