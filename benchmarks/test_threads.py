import sysconfig
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from time import perf_counter

import pytest

from agui_codec import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE, decode_events
from benchmarks.workloads import NESTED, TOKENS, as_protobuf, chunked


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="needs free threading")
@pytest.mark.parametrize("name", ["tokens", "nested"])
@pytest.mark.parametrize("wire", ["SSE", "protobuf"])
def test_two_threads(report, wire, name):
    body = (TOKENS if name == "tokens" else NESTED) * 20
    content_type = SSE_MEDIA_TYPE if wire == "SSE" else PROTOBUF_MEDIA_TYPE
    streams = [chunked(body if wire == "SSE" else as_protobuf(body)) for _ in range(2)]

    def last_event(chunks):
        return deque(decode_events(chunks, content_type), maxlen=1).pop()

    def seconds(threads):
        start = perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            assert [event["type"] for event in pool.map(last_event, streams)] == [
                "RUN_FINISHED"
            ] * 2
        return perf_counter() - start

    ratio = median(seconds(1) / seconds(2) for _ in range(11))
    report(f"Two threads, two streams, {wire} {name}", "one thread", ratio, "x", 1.6)
