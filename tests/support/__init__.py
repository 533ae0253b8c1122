"""Helpers shared by the tests."""

import json
import os
import subprocess
import sys
import sysconfig
import tracemalloc
from contextlib import contextmanager
from functools import wraps
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pytest

from agui_codec import (
    ENGINE,
    PROTOBUF_MEDIA_TYPE,
    SSE_MEDIA_TYPE,
    CodecError,
    encode_protobuf,
    encode_sse,
)

ROOT = Path(__file__).parents[2]
CORPUS = ROOT / "corpus"
RECORDINGS = sorted((CORPUS / "recordings").glob("*.sse"))
# The other two hold retired or unknown material, which earns a warning and protobuf cannot carry.
CLEAN_RECORDINGS = [
    path for path in RECORDINGS if path.stem not in ("agent-framework-image", "crewai-run-error")
]
# What the pipeline delivers just as it was sent.
PLAIN_RECORDINGS = [path for path in CLEAN_RECORDINGS if b'_CHUNK"' not in path.read_bytes()]
IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
IS_SANITIZED = "asan" in os.environ.get("LD_PRELOAD", "")
MIB = 1024 * 1024
COMMAND = [sys.executable, "-m", "agui_codec"]

every_recording, every_clean_recording, every_plain_recording = (
    pytest.mark.parametrize("recording", paths, ids=lambda path: path.stem)
    for paths in (RECORDINGS, CLEAN_RECORDINGS, PLAIN_RECORDINGS)
)
needs_both_engines = pytest.mark.skipif(
    ENGINE != "native", reason="compares the engines, which the native run does"
)


def measures_memory(test):
    """Gives a test three tries, since `tracemalloc` counts the whole process.

    Now and then another thread allocates, or one of the interpreter's tables grows. A fault in the
    package shows every time.
    """

    @wraps(test)
    def tried(*args, **kwargs):
        for tries_left in (2, 1, 0):
            try:
                return test(*args, **kwargs)
            except AssertionError:
                if not tries_left:
                    raise
            finally:
                tracemalloc.stop()
        return None

    return tried


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


CORPUS_EVENTS = read_json_lines(CORPUS / "events.jsonl")
every_corpus_event = pytest.mark.parametrize("case", CORPUS_EVENTS, ids=lambda case: case["name"])


class Wire(NamedTuple):
    name: str
    content_type: str
    encode: object
    keep_alive: bytes

    def body(self, events):
        return b"".join(map(self.encode, events))


SSE = Wire("sse", SSE_MEDIA_TYPE, encode_sse, b": keep-alive\n\n")
PROTOBUF = Wire("protobuf", PROTOBUF_MEDIA_TYPE, encode_protobuf, bytes.fromhex("00000003 fa3e00"))
both_wires = pytest.mark.parametrize("wire", [SSE, PROTOBUF], ids=lambda wire: wire.name)


def conformance_cases(read):
    """Parametrizes `case` over the AG-UI project's public test data, which is not in this tree."""
    folder = os.environ.get("AGUI_CONFORMANCE_DIR")
    if not folder:
        return pytest.mark.skip(reason="AGUI_CONFORMANCE_DIR is not set")
    cases = read(Path(folder))
    assert cases, f"no conformance data in {folder}"
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["name"])


def nested_lists(levels, leaf=1):
    for _ in range(levels):
        leaf = [leaf]
    return leaf


def portable_events(path):
    """A recording's events, as both wires carry them.

    One event has an integer that is too large for protobuf, which also cannot tell an absent
    `resume` from an empty one.
    """
    events = [event for event in recorded_events(path) if str(2**53 + 1) not in repr(event)]
    for event in events:
        if event["type"] == "RUN_STARTED" and "input" in event:
            event["input"].setdefault("resume", [])
    return events


def recorded_events(path):
    lines = path.read_bytes().split(b"\n")
    return [json.loads(line[6:]) for line in lines if line.startswith(b"data: ")]


def pieces(body, size):
    return [body[start : start + size] for start in range(0, len(body), size)]


def split_at(body, cuts):
    bounds = [0, *sorted(cut % (len(body) + 1) for cut in cuts), len(body)]
    return [body[start:end] for start, end in pairwise(bounds)]


def chunkings(body):
    """Whole, byte by byte, and in two at every byte."""
    yield [body]
    yield pieces(body, 1)
    for cut in range(len(body) + 1):
        yield [body[:cut], body[cut:]]


def collect(items):
    """What was delivered, and the error that ended it, if any."""
    delivered = []
    try:
        for item in items:
            delivered.append(item)
    except CodecError as error:
        return delivered, error
    return delivered, None


if IS_SANITIZED:
    import ctypes  # Not every Python that the tests run on has it.

    _poison = ctypes.CDLL(None)["__asan_poison_memory_region"]


def exact_size(chunk):
    """Under ASan, a copy whose trailing NUL is off limits, so that it cannot hide an over-read."""
    if not IS_SANITIZED or type(chunk) is not bytes or len(chunk) < 2:
        return chunk
    copy = bytes(bytearray(chunk))
    address = ctypes.cast(copy, ctypes.c_void_p).value
    _poison(ctypes.c_void_p(address + len(copy)), ctypes.c_size_t(1))
    return copy


def drain(decoder, chunks):
    def items():
        for chunk in chunks:
            decoder.push(exact_size(chunk))
            yield from decoder
        yield from decoder.finish()

    return collect(items())


def exactly(value):
    """A form to compare by that tells 1 from 1.0 and True, and sees key order and errors."""
    if isinstance(value, Exception):
        return f"{type(value).__name__}({value}, {vars(value)!r})"
    if type(value) in (list, tuple):
        return [exactly(item) for item in value]
    return repr(value)


def sse(*payloads):
    return b"".join(b"data: " + _as_bytes(payload) + b"\n\n" for payload in payloads)


def _as_bytes(payload):
    if isinstance(payload, bytes):
        return payload
    return (payload if isinstance(payload, str) else json.dumps(payload)).encode()


def framed(*payloads):
    return b"".join(len(payload).to_bytes(4, "big") + payload for payload in payloads)


def run_cli(*arguments, stdin=b""):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, cwd=ROOT, timeout=120)


def run_python(code, cwd=ROOT, **environment):
    return subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **environment},
        timeout=120,
    )


@contextmanager
def mock_agent(recording):
    command = [*COMMAND, "serve", recording, "--port", "0", "--delay", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()
