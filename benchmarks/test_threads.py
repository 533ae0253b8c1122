"""Two streams on two threads, against the same two on one."""

import sysconfig
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, decode_events
from benchmarks.workloads import NESTED, TOKENS, as_protobuf, chunked

pytestmark = pytest.mark.skipif(
    not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading"
)


def speedup(work, inputs):
    """By the fastest of 41 alternating rounds: virtual cores are not always two real ones."""

    def seconds(threads):
        start = perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            first, second = pool.map(work, inputs)
        assert first == second
        return perf_counter() - start

    one, two = zip(*((seconds(1), seconds(2)) for _ in range(41)), strict=True)
    return min(one) / min(two)


@pytest.mark.parametrize("name", ["tokens", "nested"])
@pytest.mark.parametrize("wire", ["SSE", "protobuf"])
def test_two_threads(report, wire, name):
    body = TOKENS if name == "tokens" else NESTED
    content_type = SSE_MEDIA_TYPE if wire == "SSE" else PROTOBUF_MEDIA_TYPE
    streams = [chunked((body if wire == "SSE" else as_protobuf(body)) * 8) for _ in range(2)]
    ratio = speedup(lambda chunks: deque(decode_events(chunks, content_type), maxlen=1), streams)
    report(f"Two threads, {wire} {name}", "one thread", ratio)


def test_what_the_machine_allows(report):
    def make_dicts(count):
        return deque(({"a": n, "b": str(n)} for n in range(count)), maxlen=1)

    report(
        "Two threads, a Python loop that shares nothing",
        "one thread",
        speedup(make_dicts, [200_000] * 2),
    )
