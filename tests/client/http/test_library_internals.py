"""One test for each detail of a library that we rely on, and that its manual does not promise.

Each adapter's docstring names its own. A failure here means that a release has changed one.
"""

import threading
from functools import partial

import aiohttp
import anyio
import pytest

from tests.client.http.conftest import HTTPX, only
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, WHOLE_RUN
from tests.support import sse
from tests.support.runs import STARTED
from tests.support.server import eventually


@only(HTTPX)
@pytest.mark.parametrize("protocol", ["http11", "http2"])
def test_httpcore_trace_event_names(via, peer, http2_peer, protocol):
    def trace(step, _):
        steps.add(step)
        return anyio.sleep(0) if via.call else None

    steps, is_http2 = set(), protocol == "http2"
    via.configure(http1=not is_http2, http2=is_http2)
    server = http2_peer([END]) if is_http2 else peer(WHOLE_RUN)
    get = partial(via.client.get, server.url, timeout=20, extensions={"trace": trace})
    via.call(get) if via.call else get()
    assert steps >= {
        "connection.connect_tcp.started",
        "connection.connect_tcp.complete",
        f"{protocol}.send_request_headers.started",
        f"{protocol}.response_closed.started",
    }


@only(["aiohttp-asyncio"])
def test_aiohttp_stream_reader_set_exception(via, peer):
    async def read_after_the_cut():
        async with via.client.get(url, timeout=aiohttp.ClientTimeout()) as response:
            cut.set()
            await anyio.to_thread.run_sync(eventually, response.content.exception)
            response.content.set_exception(None)
            return response.content.read_nowait()

    cut = threading.Event()
    url = peer([*FALLS_SILENT, cut, CLOSE]).url
    assert via.call(read_after_the_cut) == sse(STARTED)
