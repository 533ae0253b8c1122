import json
from importlib import import_module

import orjson
import pytest
from ag_ui import core
from ag_ui.encoder import EventEncoder as OfficialEncoder

from agui_codec import PROTOBUF_MEDIA_TYPE, decode_events, encode_protobuf, encode_sse
from agui_codec.sdk import EventEncoder, to_model
from benchmarks.peers import Peer
from benchmarks.recordings import every_recording
from benchmarks.workloads import RECORDED, TOKENS, events_of
from tests.support.python_engine import python_engine

# The official models of 1.0 cannot hold a retired part.
AS_MODELS = [each for each in RECORDED if b'"binary"' not in each.body]


def encoding(encode, events):
    def contender(sink):
        for event in events:
            sink(encode(event))

    return contender


def orjson_one_liner(events, **options):
    def contender(sink):
        for event in events:
            sink(b"data: " + orjson.dumps(event) + b"\n\n")

    return Peer("orjson one-liner", [contender], **options)


def test_dicts_to_sse(race):
    events = events_of(TOKENS)
    race("Token dicts to SSE", encoding(encode_sse, events), orjson_one_liner(events))


@every_recording
def test_dicts_of_each_recording(race, recording):
    events = events_of(recording.body)
    peer = orjson_one_liner(events, agrees=same_json)
    race("`encode_sse`", encoding(encode_sse, events), peer, recording=recording)


def test_dicts_to_protobuf(race):
    def same_events(ours, theirs):
        return list(decode_events(ours, PROTOBUF_MEDIA_TYPE)) == events_of(b"".join(theirs))

    events = events_of(TOKENS)
    peer = orjson_one_liner(events, agrees=same_events)
    race("Token dicts to protobuf", encoding(encode_protobuf, events), peer)


def same_text(ours, theirs):
    """But for the three line separators that only we escape."""
    escapes = {ord(character): json.dumps(character)[1:-1] for character in "\x85\u2028\u2029"}
    return ours == [frame.translate(escapes) for frame in theirs]


def same_json(ours, theirs):
    """orjson spells some floats and line separators in another way."""
    return repr(events_of(b"".join(ours))) == repr(events_of(b"".join(theirs)))


class TracedContent(core.TextMessageContentEvent):
    trace_id: str = "4bf92f3577b34da6"


def responding(encoder_class, models):
    """A server makes an encoder for each response."""

    def contender(sink):
        encoder = encoder_class(accept="*/*")
        for model in models:
            sink(encoder.encode(model))

    return contender


def race_official(race, work, models, ours=EventEncoder, **options):
    peer = Peer("official encoder", [responding(OfficialEncoder, models)], same_text)
    race(work, responding(ours, models), peer, **options)


def models_of(body):
    return [to_model(event) for event in events_of(body)]


def test_token_models(race):
    race_official(race, "`sdk.EventEncoder`, token models", models_of(TOKENS))


def test_subclassed_models(race):
    models = [TracedContent(**event) for event in events_of(TOKENS) if "delta" in event]
    race_official(race, "`sdk.EventEncoder`, subclassed token models", models)


def test_snapshots_of_message_models(race):
    models = [model for each in AS_MODELS for model in models_of(each.body)]
    snapshots = [model for model in models if isinstance(model, core.MessagesSnapshotEvent)]
    race_official(race, "`sdk.EventEncoder`, every recorded messages snapshot", snapshots * 20)


@pytest.mark.parametrize("recording", AS_MODELS, ids=lambda each: each.name)
def test_models_of_each_recording(race, recording):
    race_official(race, "`sdk.EventEncoder`", models_of(recording.body), recording=recording)


@pytest.mark.parametrize("recording", AS_MODELS, ids=lambda each: each.name)
def test_python_engine_on_each_recording(race, recording):
    ours = import_module(f"{python_engine.__name__}.sdk").EventEncoder
    models = models_of(recording.body)
    race_official(race, "Python engine, `sdk.EventEncoder`", models, ours, recording=recording)
