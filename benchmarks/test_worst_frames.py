"""The most expensive legal frames, each in a process that may use 1 GiB."""

import os
import resource
import subprocess
import sys

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from tests.support import PROTOBUF, SSE, framed, sse
from tests.support.protobuf_bytes import field, message
from tests.support.runs import STARTED

ROOM = 8 * 1024 * 1024 - 2048

READ = """
import sys, time
from agui_codec import CodecError, read_events
body = sys.stdin.buffer.read()
start = time.perf_counter()
try:
    list(read_events(body, sys.argv[1], on_warning=bool))
except CodecError as error:
    print(type(error).__name__, time.perf_counter() - start)
"""


def filled(unit):
    return unit * (ROOM // len(unit))


def json_frame(template, filling):
    return SSE.encode(STARTED) + sse(template % filling), SSE_MEDIA_TYPE


def proto_frame(event_type, *fields):
    return PROTOBUF.encode(STARTED) + framed(message(event_type, *fields)), PROTOBUF_MEDIA_TYPE


def deep_value(value):
    for _ in range(126):
        value = field(6, field(1, value))
    return value


RAW = b'{"type":"RAW","event":%s}'
FRAMES = {
    "tiny objects": lambda: json_frame(RAW % b"[%s0]", filled(b"{},")),
    "tiny arrays": lambda: json_frame(RAW % b"[%s0]", filled(b"[[[[]]]],")),
    "tiny strings, unparseable": lambda: json_frame(RAW % b"[%s", filled(b'[""],')),
    "an enormous integer": lambda: json_frame(RAW, filled(b"9")),
    "an enormous fraction": lambda: json_frame(RAW % b"0.%s", filled(b"9")),
    "unknown fields": lambda: json_frame(
        RAW % b"0%s", b"".join(b',"%x":0' % n for n in range(ROOM // 10))
    ),
    "described objects": lambda: json_frame(
        b'{"type":"RUN_ERROR","message":"","usage":[%s{}]}', filled(b"{},")
    ),
    "empty data lines": lambda: (filled(b"data\n") * 5, SSE_MEDIA_TYPE),
    "tiny values": lambda: proto_frame("RAW", field(2, field(6, filled(field(1, field(5)))))),
    "empty values": lambda: proto_frame("RAW", field(2, field(6, filled(field(1))))),
    "empty entries": lambda: proto_frame("RAW", field(2, field(5, filled(field(1))))),
    "a deep string": lambda: proto_frame("RAW", field(2, deep_value(field(3, filled(b"x"))))),
    "unknown protobuf fields": lambda: proto_frame("RAW", filled(field(9, 0))),
    "unknown arms": lambda: (framed(filled(field(99))), PROTOBUF_MEDIA_TYPE),
    "repeats of a payload": lambda: proto_frame("RAW", filled(field(2))),
    "too many messages": lambda: proto_frame("MESSAGES_SNAPSHOT", filled(field(2))),
    "a million messages": lambda: proto_frame("MESSAGES_SNAPSHOT", field(2) * 1_000_000),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.mark.parametrize(("engine", "pure"), [("native", "0"), ("Python", "1")])
def test_worst_frames(report, engine, pure):
    seconds = {}
    for name, build in FRAMES.items():
        body, content_type = build()
        printed = subprocess.check_output(
            [sys.executable, "-c", READ, content_type],
            input=body,
            env={**os.environ, "AGUI_CODEC_PURE": pure},
            preexec_fn=cap_memory,
        )
        seconds[name] = float(printed.split()[1])
        print(engine, name, printed)
    slowest = max(seconds, key=seconds.get)
    report(
        f"Slowest of {len(FRAMES)} worst frames, {engine} engine", slowest, seconds[slowest], " s"
    )
