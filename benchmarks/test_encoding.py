import json

import orjson
import pytest
from ag_ui.encoder import EventEncoder as OfficialEncoder

from agui_codec import PROTOBUF_MEDIA_TYPE, decode_events, encode_protobuf, encode_sse
from agui_codec.sdk import EventEncoder, to_model
from benchmarks.peers import Peer
from benchmarks.workloads import RECORDINGS, TOKENS, events_of


def encoding(encode, events):
    def contender(sink):
        for event in events:
            sink(encode(event))

    return contender


def orjson_one_liner(events, target, **options):
    def contender(sink):
        for event in events:
            sink(b"data: " + orjson.dumps(event) + b"\n\n")

    return Peer("orjson one-liner", [contender], target, **options)


def test_dicts_to_sse(race):
    events = events_of(TOKENS)
    race("Token dicts to SSE", encoding(encode_sse, events), orjson_one_liner(events, 2))


def test_dicts_to_protobuf(race):
    def same_events(ours, theirs):
        return list(decode_events(ours, PROTOBUF_MEDIA_TYPE)) == events_of(b"".join(theirs))

    events = events_of(TOKENS)
    peer = orjson_one_liner(events, 2, agrees=same_events)
    race("Token dicts to protobuf", encoding(encode_protobuf, events), peer)


def same_text(ours, theirs):
    """But for the three line separators that only we escape."""
    escapes = {ord(character): json.dumps(character)[1:-1] for character in "\x85\u2028\u2029"}
    return ours == [frame.translate(escapes) for frame in theirs]


def race_official(race, work, body, target):
    models = [to_model(event) for event in events_of(body)]
    peer = Peer("official encoder", [encoding(OfficialEncoder().encode, models)], target, same_text)
    race(work, encoding(EventEncoder().encode, models), peer)


def test_token_models(race):
    race_official(race, "`sdk.EventEncoder`, token models", TOKENS, 12)


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*.sse")), ids=lambda path: path.stem)
def test_models_of_each_recording(race, path):
    body = path.read_bytes()
    race_official(race, f"`sdk.EventEncoder`, {path.stem}", body * (1 + 200_000 // len(body)), 1)
