"""One test for each detail of a library that we rely on, and that its manual does not promise.

docs/architecture.md lists them. A failure here means that a release has changed the one it names.
"""

import http.client
import sys
import threading
from functools import partial

import aiohttp
import anyio
import pytest
import trio

from agui_codec.client.http import httpx_connection
from tests.client.http.conftest import HTTPX, only
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, RUN, WHOLE_RUN
from tests.support import sse
from tests.support.runs import STARTED
from tests.support.server import eventually


def transport_of(client):
    return client._transport_for_url(type(client.base_url)("http://127.0.0.1/"))


@only(HTTPX)
def test_httpx_transport_for_url(via):
    assert type(transport_of(via.client)).__name__ in ("HTTPTransport", "AsyncHTTPTransport")


@only(HTTPX)
def test_httpx_keeps_its_pool_in_an_attribute(via):
    (pool,) = httpx_connection._pools_of(via.client)
    httpcore = sys.modules[type(pool).__module__.partition(".")[0]]
    assert isinstance(pool, httpcore.ConnectionPool | httpcore.AsyncConnectionPool)


@only(HTTPX)
def test_httpcore_pools_connections_by_comparing_the_host_that_it_was_given(via, peer):
    server = peer(*[WHOLE_RUN] * 4)
    get = partial(via.client.get, server.url, timeout=20)
    for _ in range(2):
        assert via.collect(server.url) == (RUN, None)
        via.call(get) if via.call else get()
    assert (len(server.requests), len(server.connections)) == (4, 2)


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
    assert ("http2.send_connection_init.started" in steps) == is_http2
    assert steps >= {
        "connection.connect_tcp.complete",
        f"{protocol}.send_request_headers.started",
        f"{protocol}.receive_response_body.complete",
        f"{protocol}.response_closed.started",
    }


@only(["requests"])
def test_urllib3_pool_get_conn_and_put_conn(via, peer):
    server, calls = peer(WHOLE_RUN, WHOLE_RUN), []
    with via.client.get(server.url, stream=True) as response:
        pool, connection = response.raw._pool, response.raw.connection
        assert response.content
    get_conn, put_conn = pool._get_conn, pool._put_conn
    pool._get_conn = lambda timeout: calls.append(taken := get_conn(timeout)) or taken
    pool._put_conn = lambda conn: calls.append(conn) or put_conn(conn)
    via.client.get(server.url)
    del pool._get_conn, pool._put_conn
    assert calls == [connection, connection]


@only(["requests"])
def test_urllib3_response_fp(via, peer):
    with via.client.get(peer(FALLS_SILENT).url, stream=True) as response:
        assert isinstance(response.raw._fp, http.client.HTTPResponse)
        assert response.raw._fp.read1(65536) == sse(STARTED)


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


def test_trio_task_cancel_status():
    async def statuses():
        task = trio.lowlevel.current_task()
        before = task._cancel_status
        with trio.CancelScope():
            inside = task._cancel_status
        return inside is before, task._cancel_status is before

    assert trio.run(statuses) == (False, True)
