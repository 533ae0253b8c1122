import subprocess
import sys
from pathlib import Path

import grpc_tools
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from tests.support import CORPUS_EVENTS
from tools.generate import GENERATED


def test_protoc_accepts_the_proto_file_and_it_describes_the_corpus(tmp_path):
    proto = next(path for path in GENERATED if path.suffix == ".proto")
    includes = [f"-I{proto.parent}", f"-I{Path(grpc_tools.__path__[0], '_proto')}"]
    output = ["--include_imports", f"--descriptor_set_out={tmp_path / 'set'}"]
    subprocess.run(
        [sys.executable, "-m", "grpc_tools.protoc", *includes, *output, proto], check=True
    )
    pool = descriptor_pool.DescriptorPool()
    for file in descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file:
        pool.Add(file)
    envelope = message_factory.GetMessageClass(pool.FindMessageTypeByName("ag_ui.Event"))
    for case in CORPUS_EVENTS:
        message = envelope.FromString(bytes.fromhex(case["protobuf"]))
        size_with_unknown_fields = message.ByteSize()
        message.DiscardUnknownFields()
        assert message.WhichOneof("kind") == case["event"]["type"].lower()
        assert message.ByteSize() == size_with_unknown_fields
