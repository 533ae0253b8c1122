from importlib import resources
from pathlib import Path

import grpc_tools.protoc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory

from agui_codec import PROTOBUF_MEDIA_TYPE, decode_events
from benchmarks.node import node_peer
from benchmarks.peers import Peer, by_hand, looping_over
from benchmarks.workloads import NESTED, TOKENS, as_protobuf, chunked


@pytest.fixture(scope="module")
def envelope(tmp_path_factory):
    """The class that protoc's generated code would give."""
    output = tmp_path_factory.mktemp("protoc") / "set"
    folders = resources.files("agui_codec.schema"), Path(grpc_tools.__path__[0], "_proto")
    options = [*(f"-I{folder}" for folder in folders), "--include_imports", f"-o{output}"]
    assert grpc_tools.protoc.main(["protoc", *options, "ag_ui.proto"]) == 0
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString(output.read_bytes()).file:
        pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("ag_ui.Event"))


def runtime_peers(envelope, body):
    def parse(sink):
        at = 0
        while at < len(body):
            end = at + 4 + int.from_bytes(body[at : at + 4], "big")
            sink(envelope.FromString(body[at + 4 : end]))
            at = end

    def to_dicts(sink):
        parse(lambda message: sink(json_format.MessageToDict(message)))

    def same_deltas(events, dicts):
        # Neither gives AG-UI's own shape, so they are compared by type and text.
        arms = [next(iter(each.items())) for each in dicts]
        found = [(arm.lower(), fields.get("delta")) for arm, fields in arms]
        return found == [(e["type"].replace("_", "").lower(), e.get("delta")) for e in events]

    def same_messages(events, messages):
        return same_deltas(events, map(json_format.MessageToDict, messages))

    return [
        Peer("protobuf runtime, bare parse", [parse], agrees=same_messages),
        Peer("protobuf runtime, `MessageToDict`", [to_dicts], agrees=same_deltas),
    ]


@pytest.mark.parametrize(
    ("name", "sse"),
    [("tokens", TOKENS), ("nested", NESTED)],
    ids=["tokens", "nested"],
)
def test_protobuf(race, envelope, tmp_path, name, sse):
    body = as_protobuf(sse)
    ours = looping_over(decode_events, chunked(body), PROTOBUF_MEDIA_TYPE)
    with node_peer("`@ag-ui/proto`", "proto", body, tmp_path) as node:
        peers = by_hand(chunked(sse)), *runtime_peers(envelope, body), node
        race(f"Protobuf {name} to events", ours, *peers)
