"""Reading the kinds of traffic that the recordings lack."""

import pytest

from agui_codec import Relay, decode_events, read_events
from benchmarks.made_up_traffic import RUNS, TRAFFIC, written
from benchmarks.peers import by_hand, looping_over
from benchmarks.recordings import long_recordings, same_once_checked
from benchmarks.workloads import chunked, events_of


@pytest.mark.parametrize("name", TRAFFIC)
def test_traffic(race, name):
    build, framing = TRAFFIC[name]
    chunks = chunked(build())
    race(f"SSE, {name}", looping_over(decode_events, chunks), by_hand(chunks, **framing))


@pytest.mark.parametrize("name", RUNS)
def test_checked_traffic(race, name):
    chunks = chunked(written(RUNS[name]()))
    race(f"`read_events`, {name}", looping_over(read_events, chunks), by_hand(chunks))


ADDED_FIELDS = {
    "`threadId` and `runId`": {"threadId": "thread-7fa2c91e", "runId": "run-03b8d4f6"},
    "a null `rawEvent`": {"rawEvent": None},
}
every_added_field = pytest.mark.parametrize("name", ADDED_FIELDS)


def with_added_fields(events, name):
    """Puts the fields after each event's type, where AgentScope Java has them."""
    return chunked(written({"type": each["type"], **ADDED_FIELDS[name], **each} for each in events))


@long_recordings
@every_added_field
@pytest.mark.parametrize("on_warning", [None, bool], ids=["logged", "handled"])
def test_irregular_traffic(race, recording, name, on_warning):
    chunks = with_added_fields(events_of(recording.body), name)
    ours = looping_over(read_events, chunks, on_warning=on_warning)
    work = f"`read_events`, {name} in every event{', with `on_warning`' if on_warning else ''}"
    race(work, ours, by_hand(chunks, agrees=same_once_checked), recording=recording)


@long_recordings
@every_added_field
def test_relay_of_irregular_traffic(race, recording, name):
    chunks = with_added_fields(events_of(recording.body), name)
    ours = looping_over(lambda: Relay().stream(chunks))
    peer = by_hand(chunks, agrees=lambda ours, theirs: events_of(b"".join(ours)) == theirs)
    race(f"`Relay`, {name} in every event", ours, peer, recording=recording)
