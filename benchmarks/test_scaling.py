"""Time grows linearly with a frame, and memory not at all with a stream."""

import subprocess
import sys
from statistics import median
from time import perf_counter

import pytest

from agui_codec import decode_events
from benchmarks.workloads import RECORDINGS, chunked

MIB = 1024 * 1024

PEAK_MEMORY = """
import pathlib, sys
from agui_codec import decode_events
body = pathlib.Path(sys.argv[1]).read_bytes()
repeats = int(sys.argv[2]) // len(body)
count = sum(1 for _ in decode_events(bytearray(body) for _ in range(repeats)))
assert count == repeats * body.count(b"\\n\\n")
print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def dripped_frame(size):
    wrapper = b'{"type":"TEXT_MESSAGE_CONTENT","delta":"%s"}'
    text_size = size - len(wrapper % b"")
    chunks = chunked(b"data: " + wrapper % (b"x" * text_size) + b"\n\n", 64)

    def seconds():
        start = perf_counter()
        (event,) = decode_events(chunks)
        elapsed = perf_counter() - start
        assert len(event["delta"]) == text_size
        return elapsed

    return seconds


def test_one_large_frame_in_tiny_chunks(report):
    large, small = dripped_frame(8 * MIB), dripped_frame(8 * MIB // 10)
    ratio = median(large() / small() for _ in range(21))
    report("Time for an 8 MiB frame in 64-byte chunks", "a 0.8 MiB one", ratio)


def peak_megabytes(stream_size):
    recording = RECORDINGS / "pydantic-ai-long-text.sse"
    command = [sys.executable, "-c", PEAK_MEMORY, recording, str(stream_size)]
    return int(subprocess.check_output(command)) * 1024 / 1e6


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_peak_memory(report):
    growth = peak_megabytes(10**9) - peak_megabytes(10**7)
    report("Extra peak memory on a 1 GB stream", "a 10 MB one", growth, " MB")
