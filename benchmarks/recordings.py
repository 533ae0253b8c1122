"""Races on each recording, against B."""

import pytest

from agui_codec import check_events
from benchmarks.peers import by_hand
from benchmarks.workloads import (
    RECORDED,
    chunked,
    without_comments,
)


def over(recordings):
    return pytest.mark.parametrize("recording", recordings, ids=lambda each: each.name)


every_recording = over(RECORDED)
long_recordings = over([each for each in RECORDED if each.is_long])
protobuf_recordings = over([each for each in RECORDED if each.fits_protobuf])


def same_once_checked(ours, theirs):
    return ours == list(check_events(theirs, on_warning=bool))


def race_reading(race, door, recording, ours, *other_peers, **options):
    """B is spared the comments, which it could not read."""
    peer = by_hand(chunked(without_comments(recording.body)), **options)
    race(door, ours, peer, *other_peers, recording=recording)
