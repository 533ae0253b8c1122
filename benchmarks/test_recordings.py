"""Each recording, read once by a new reader. Setting up is included."""

from agui_codec import PROTOBUF_MEDIA_TYPE, decode_events, read_events
from benchmarks.peers import looping_over, with_structs
from benchmarks.recordings import (
    every_recording,
    long_recordings,
    protobuf_recordings,
    race_reading,
    same_once_checked,
)
from benchmarks.workloads import (
    as_protobuf,
    chunked,
    with_protobuf_lists,
    without_comments,
)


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


@protobuf_recordings
def test_read_events_on_protobuf(race, recording):
    def agrees(ours, theirs):
        return same_once_checked(ours, map(with_protobuf_lists, theirs))

    ours = looping_over(read_events, chunked(as_protobuf(recording.body)), PROTOBUF_MEDIA_TYPE)
    race_reading(race, "Protobuf", recording, ours, agrees=agrees)


@long_recordings
def test_read_events_with_middleware(race, recording):
    ours = looping_over(read_events, chunked(recording.body), middleware=[lambda event: event])
    race_reading(race, "Middleware", recording, ours, agrees=same_once_checked)
