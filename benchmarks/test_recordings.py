"""Each recording, read once by a new reader. Setting up is included."""

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, check_events, decode_events, read_events
from benchmarks.peers import by_hand, looping_over, with_structs
from benchmarks.workloads import (
    RECORDED,
    as_protobuf,
    chunked,
    with_protobuf_lists,
    without_comments,
)


def over(recordings):
    return pytest.mark.parametrize("recording", recordings, ids=lambda each: each.name)


every_recording = over(RECORDED)
long_recordings = over([each for each in RECORDED if each.is_long])


def same_once_checked(ours, theirs):
    return ours == list(check_events(theirs, on_warning=bool))


def race_reading(race, door, recording, ours, *other_peers, **options):
    """B is spared the comments, which it could not read."""
    peer = by_hand(chunked(without_comments(recording.body)), **options)
    race(door, ours, peer, *other_peers, recording=recording)


@every_recording
def test_decode_events(race, recording):
    ours = looping_over(decode_events, chunked(recording.body))
    race_reading(race, "`decode_events`", recording, ours)


@every_recording
def test_read_events(race, recording):
    options = {"on_warning": bool} if recording.warns else {}
    ours = looping_over(read_events, chunked(recording.body), **options)
    typed = with_structs(chunked(without_comments(recording.body)), same_once_checked)
    race_reading(race, "`read_events`", recording, ours, typed, agrees=same_once_checked)


@over([each for each in RECORDED if each.fits_protobuf])
def test_read_events_on_protobuf(race, recording):
    def agrees(ours, theirs):
        return same_once_checked(ours, map(with_protobuf_lists, theirs))

    ours = looping_over(read_events, chunked(as_protobuf(recording.body)), PROTOBUF_MEDIA_TYPE)
    race_reading(race, "Protobuf", recording, ours, agrees=agrees)


@long_recordings
def test_read_events_with_middleware(race, recording):
    ours = looping_over(read_events, chunked(recording.body), middleware=[lambda event: event])
    race_reading(race, "Middleware", recording, ours, agrees=same_once_checked)
