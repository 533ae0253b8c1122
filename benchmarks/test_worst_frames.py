"""The costliest frames within the limits, each in a process that may use 1 GiB."""

import os
import resource
import subprocess
import sys
from statistics import median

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
    outcome = "read"
except CodecError as error:
    outcome = str(error)[:70]
print(time.perf_counter() - start, outcome)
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


def snapshot(unit, count=None, last=b""):
    messages = unit * count if count else filled(unit)
    return json_frame(b'{"type":"MESSAGES_SNAPSHOT","messages":[%s]}', (messages + last)[:-1])


def parts(unit, count):
    return snapshot(b'{"id":"","role":"user","content":[%s]},' % (unit * count)[:-1], 1)


def usage(filling):
    return json_frame(b'{"type":"RUN_FINISHED","threadId":"","runId":"","usage":[%s{}]}', filling)


def open_list(items, *after):
    return proto_frame("RAW", field(2, field(6, items)), *after)


RAW = b'{"type":"RAW","event":%s}'
USER = b'{"id":"","role":"user","content":""%s},'
BINARY = b'{"type":"binary","mimeType":"","url":"u"},'
# A field out of order, which the native reader meets last and leaves to the general one.
DISORDER = field(1)
FRAMES = {
    "tiny objects": lambda: json_frame(RAW % b"[%s0]", filled(b"{},")),
    "tiny arrays": lambda: json_frame(RAW % b"[%s0]", filled(b"[[[[]]]],")),
    "deep arrays": lambda: json_frame(RAW % b"[%s0]", filled(b"[" * 126 + b"]" * 126 + b",")),
    "tiny arrays, unparseable": lambda: json_frame(RAW % b"[%s", filled(b"[[[[]]]],")),
    "tiny strings, unparseable": lambda: json_frame(RAW % b"[%s", filled(b'[""],')),
    "long integers": lambda: json_frame(RAW % b"[%s0]", filled(b"9" * 4300 + b",")),
    "an enormous integer": lambda: json_frame(RAW, filled(b"9")),
    "an enormous fraction": lambda: json_frame(RAW % b"0.%s", filled(b"9")),
    "unknown fields": lambda: json_frame(
        RAW % b"0%s", b"".join(b',"%x":0' % n for n in range(ROOM // 10))
    ),
    "too many described objects": lambda: usage(filled(b"{},")),
    "described objects, the last malformed": lambda: usage(b"{}," * 999_000 + b"0,"),
    "an unknown field in each object": lambda: usage(b'{"x":0},' * 499_000),
    "a null in each object": lambda: usage(b'{"provider":null},' * 460_000),
    "unknown roles": lambda: snapshot(b'{"role":"x"},', 499_000),
    "an unknown field in each message": lambda: snapshot(USER % b',"x":0', 190_000),
    "messages, the last malformed": lambda: snapshot(USER % b"", 220_000, b"0,"),
    "unknown parts": lambda: parts(b'{"type":"x"},', 499_000),
    "retired parts": lambda: parts(BINARY, ROOM // len(BINARY)),
    "empty data lines": lambda: (filled(b"data\n") * 5, SSE_MEDIA_TYPE),
    "tiny values": lambda: open_list(filled(field(1, field(5)))),
    "tiny values, out of order": lambda: open_list(filled(field(1, field(6))), DISORDER),
    "deep values, out of order": lambda: open_list(filled(field(1, deep_value(b""))), DISORDER),
    "empty values": lambda: open_list(filled(field(1))),
    "empty entries": lambda: proto_frame("RAW", field(2, field(5, filled(field(1))))),
    "a deep string": lambda: proto_frame("RAW", field(2, deep_value(field(3, filled(b"x"))))),
    "unknown protobuf fields": lambda: proto_frame("RAW", filled(field(9, 0))),
    "unknown groups": lambda: proto_frame("RAW", filled(b"\x4b\x4c")),
    "unknown arms": lambda: (framed(filled(field(99))), PROTOBUF_MEDIA_TYPE),
    "no arm": lambda: (framed(filled(field(99, 0))), PROTOBUF_MEDIA_TYPE),
    "repeats of a payload": lambda: proto_frame("RAW", filled(field(2))),
    "repeats of the base": lambda: proto_frame("RAW", filled(field(1))),
    "repeats of a timestamp": lambda: proto_frame("RAW", field(1, filled(field(2, 1)))),
    "too many messages": lambda: proto_frame("MESSAGES_SNAPSHOT", filled(field(2))),
    "empty messages": lambda: proto_frame("MESSAGES_SNAPSHOT", field(2) * 333_000, DISORDER),
    "empty usage": lambda: proto_frame("RUN_FINISHED", field(7) * 999_000, DISORDER),
    "unknown protobuf parts": lambda: proto_frame("TOOL_CALL_RESULT", field(7) * 999_000),
}


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


def seconds_to_read(body, content_type, pure):
    printed = subprocess.check_output(
        [sys.executable, "-c", READ, content_type],
        input=body,
        env={**os.environ, "AGUI_CODEC_PURE": pure},
        preexec_fn=cap_memory,
    )
    print(printed)
    return float(printed.split()[0])


@pytest.mark.parametrize(("engine", "pure"), [("native", "0"), ("Python", "1")])
def test_worst_frames(report, engine, pure):
    seconds = {}
    for name, build in FRAMES.items():
        body, content_type = build()
        seconds[name] = median(seconds_to_read(body, content_type, pure) for _ in range(3))
    not_json = [name for name in FRAMES if "unparseable" in name]
    for kind, names in (("costly", FRAMES.keys() - not_json), ("unparseable", not_json)):
        slowest = max(names, key=seconds.get)
        work = f"Slowest of {len(names)} {kind} frames, {engine} engine"
        report(work, slowest, seconds[slowest], " s")
