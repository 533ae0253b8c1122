"""Building less than a dict for every event: a few chosen types, or nothing in a relay."""

from functools import partial

import pytest

from agui_codec import (
    PROTOBUF_MEDIA_TYPE,
    SSE_MEDIA_TYPE,
    EventReader,
    Relay,
    SecretRedactor,
    check_events,
    encode_protobuf,
    read_events,
)
from agui_codec.client import Conversation
from benchmarks.live_traffic import (
    CHUNKS_IN_A_ROUND,
    MIXES,
    Traffic,
    taking_turns,
    with_buffers,
    with_readers,
)
from benchmarks.peers import JSON_PARSERS, Peer, by_hand, looping_over
from benchmarks.recordings import every_recording, protobuf_recordings, race_reading
from benchmarks.workloads import as_protobuf, chunked, events_of, frames_of

# Many tokens end in the first letter of one of these, and are held back.
SECRETS = ["e7Kq2mX9pL4vN8wR", "tok_5f3a9c1e7b2d4806", "AKIA3X7QZ9M2P4L8W6YB"]
TYPES = frozenset(["RUN_FINISHED", "RUN_ERROR", "TOOL_CALL_START"])


def chosen(events):
    return [each for each in events if each["type"] in TYPES]


def relaying(chunks, content_type=SSE_MEDIA_TYPE, to=None):
    def contender(sink):
        relay = Relay(content_type, to=to, on_warning=bool)
        for chunk in chunks:
            sink(relay.feed(chunk))
        sink(relay.finish())

    return contender


@every_recording
def test_types(race, recording):
    def agrees(ours, theirs):
        return ours == chosen(check_events(theirs, on_warning=bool))

    ours = looping_over(read_events, chunked(recording.body), types=TYPES, on_warning=bool)
    race_reading(race, "Three types", recording, ours, agrees=agrees)


@every_recording
def test_relay(race, recording):
    def agrees(ours, theirs):
        return events_of(b"".join(ours)) == theirs

    race_reading(race, "`Relay`", recording, relaying(chunked(recording.body)), agrees=agrees)


@protobuf_recordings
def test_relay_on_protobuf(race, recording):
    body = as_protobuf(recording.body)

    def agrees(ours, theirs):
        return b"".join(ours) == body and theirs == events_of(recording.body)

    ours = relaying(chunked(body), PROTOBUF_MEDIA_TYPE)
    race_reading(race, "`Relay`, protobuf", recording, ours, agrees=agrees)


@protobuf_recordings
def test_relay_to_protobuf(race, recording):
    chunks = frames_of(recording.body)

    def agrees(ours, theirs):
        return b"".join(ours) == b"".join(map(encode_protobuf, check_events(theirs)))

    ours, work = (
        relaying(chunks, to=PROTOBUF_MEDIA_TYPE),
        "`Relay` to protobuf, one event to a chunk",
    )
    race(work, ours, by_hand(chunks, agrees=agrees), recording=recording)


@every_recording
@pytest.mark.parametrize("known", [[], SECRETS], ids=["a prefix", "three secrets too"])
def test_redacting_relay(race, recording, known):
    chunks = frames_of(recording.body)

    def ours(sink):
        relay = Relay(middleware=[SecretRedactor(known, prefixes=["sk-"])], on_warning=bool)
        for chunk in chunks:
            sink(relay.feed(chunk))
        sink(relay.finish())

    def agrees(ours, theirs):
        relayed = read_events(ours, on_warning=bool)
        return thread_of(relayed) == thread_of(check_events(theirs, on_warning=bool))

    work = f"`Relay` with a redactor{' of three secrets' if known else ''}, one event to a chunk"
    race(work, ours, by_hand(chunks, agrees=agrees), recording=recording)


def thread_of(events):
    conversation = Conversation(on_warning=bool)
    for event in events:
        conversation.apply(event)
    return conversation.messages, conversation.state


def with_relays(traffic):
    relays = [Relay(on_warning=bool) for _ in range(traffic.streams)]

    def take(turns, sink):
        for slot, chunk in turns:
            if chunk:
                sink(relays[slot].feed(chunk))
            else:
                sink(relays[slot].finish())
                relays[slot] = Relay(on_warning=bool)

    return taking_turns(traffic, take)


def race_live(race, work, traffic, ours, agrees):
    by_hand = Peer("B", [with_buffers(traffic, loads) for loads in JSON_PARSERS], agrees)
    race(f"{traffic}, all recordings, {work}", ours, by_hand, events_in_a_round=CHUNKS_IN_A_ROUND)


def test_live_types(race):
    traffic = Traffic(MIXES["all recordings"], 1000)
    ours = with_readers(traffic, SSE_MEDIA_TYPE, partial(EventReader, types=TYPES))
    race_live(race, "three types", traffic, ours, partial(traffic.same_once_checked, only=chosen))


def test_live_relay(race):
    traffic = Traffic(MIXES["all recordings"], 1000)
    chunks = traffic.first_round[1]

    def agrees(ours, theirs):
        return len(ours) == len(chunks) and theirs == events_of(b"".join(ours))

    race_live(race, "`Relay`", traffic, with_relays(traffic), agrees)
