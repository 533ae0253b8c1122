"""Each recording, read once by a new reader. Setting up is included, and no cache is warm."""

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, check_events, decode_events, read_events
from benchmarks.peers import by_hand, looping_over
from benchmarks.workloads import RECORDED, as_protobuf, chunked, without_comments

every_recording = pytest.mark.parametrize("recording", RECORDED, ids=lambda each: each.name)
long_recordings = pytest.mark.parametrize(
    "recording", [each for each in RECORDED if each.is_long], ids=lambda each: each.name
)


def same_once_checked(ours, theirs):
    return ours == list(check_events(theirs, on_warning=bool))


def race_reading(race, door, recording, ours, **options):
    """B is spared the comments, which it could not read."""
    peer = by_hand(chunked(without_comments(recording.body)), **options)
    race(door, ours, peer, recording=recording)


@every_recording
def test_decode_events(race, recording):
    ours = looping_over(decode_events, chunked(recording.body))
    race_reading(race, "`decode_events`", recording, ours)


@every_recording
def test_read_events(race, recording):
    options = {"on_warning": bool} if recording.warns else {}
    ours = looping_over(read_events, chunked(recording.body), **options)
    race_reading(race, "`read_events`", recording, ours, agrees=same_once_checked)


@long_recordings
def test_read_events_on_protobuf(race, recording):
    ours = looping_over(read_events, chunked(as_protobuf(recording.body)), PROTOBUF_MEDIA_TYPE)
    race_reading(race, "Protobuf", recording, ours, agrees=same_once_checked)


@long_recordings
def test_read_events_with_middleware(race, recording):
    ours = looping_over(read_events, chunked(recording.body), middleware=[lambda event: event])
    race_reading(race, "Middleware", recording, ours, agrees=same_once_checked)
