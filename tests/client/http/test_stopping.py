"""`abort` from another thread, and cancellation, end a run at any point."""

import asyncio
import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import anyio
import httpx2
import pytest
import requests
from urllib3 import Retry

from agui_codec import TransportError, TruncatedRunError
from agui_codec.client import HttpTransport
from tests.client.http.conftest import AWAITING, BLOCKING, only, patiently
from tests.client.http.peer import (
    END,
    FALLS_SILENT,
    RUN,
    WHOLE_RUN,
    chunk,
    head,
    helper_threads,
    no_thread_is_left,
)
from tests.support import collect, sse
from tests.support.runs import STARTED, run_input
from tests.support.server import eventually

ABANDONED = "the run was abandoned"


@contextmanager
def aborted_after(transport, error_class):
    """Reads a run on a thread, and aborts it when the block ends. Gives the events so far."""
    run, received = transport.run(run_input()), []

    def read():
        with run as events:
            for event in events:
                received.append(event)

    pool = ThreadPoolExecutor(1)
    reading = pool.submit(read)
    pool.shutdown(wait=False)
    try:
        yield received
    finally:
        run.abort()
        run.abort()
    with pytest.raises(error_class, match=ABANDONED):
        reading.result(25)


@only(BLOCKING)
def test_abort_before_entering(via, peer):
    server = peer(WHOLE_RUN)
    run = via.transport(server.url).run(run_input())
    run.abort()
    with pytest.raises(TransportError, match=ABANDONED), run:
        pytest.fail("the block was entered")
    assert server.connections == []


@only(BLOCKING)
def test_abort_during_a_lookup(via, peer, slow_dns):
    server = peer(WHOLE_RUN)
    transport = via.transport(f"http://localhost:{server.port}/")
    with slow_dns() as asked, aborted_after(transport, TransportError):
        assert asked.wait(30)
    no_thread_is_left()
    eventually(lambda: server.connections)
    server.sees_every_connection_closed()
    assert server.requests == []


@only(BLOCKING)
def test_abort_during_a_handshake(via, peer):
    server = peer()
    transport = via.transport(f"https://127.0.0.1:{server.port}/", connect_timeout=None)
    with aborted_after(transport, TransportError):
        eventually(lambda: server.connections)
    if via.library != "requests":  # Which shows no socket before it sends.
        server.sees_every_connection_closed()


@only(BLOCKING[1:])
def test_abort_during_the_wait_for_a_pool(via, peer):
    via.configure(pool_size=1)
    server = peer(FALLS_SILENT, WHOLE_RUN)
    no_thread_is_left()
    with via.run(server.url) as events:
        assert next(events) == STARTED
        no_thread_is_left()
        with aborted_after(via.transport(server.url), TransportError):
            eventually(helper_threads)
    no_thread_is_left()
    assert via.collect(server.url) == (RUN, None)
    assert len(server.requests) == 2


@only(BLOCKING)
@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_abort_during_the_wait_for_headers(via, peer, earlier_runs):
    answer = threading.Event()
    is_late = via.library == "requests" or (earlier_runs and via.library != "own")
    server = peer(*[WHOLE_RUN] * earlier_runs, [answer, *FALLS_SILENT] if is_late else [])
    for _ in range(earlier_runs):
        via.collect(server.url)
    with aborted_after(via.transport(server.url), TransportError):
        eventually(lambda: len(server.requests) > earlier_runs)
    answer.set()  # Only the response shows which connection a caller's client has used.
    server.sees_every_connection_closed()
    no_thread_is_left()


@only(BLOCKING)
@pytest.mark.parametrize(
    "script", [FALLS_SILENT, [head(transfer_encoding=None), sse(STARTED)]], ids=["chunks", "close"]
)
def test_abort_of_a_silent_run(via, peer, script):
    server = peer(script)
    with aborted_after(via.transport(server.url), TruncatedRunError) as received:
        eventually(lambda: received)
    assert received == [STARTED]
    server.sees_every_connection_closed()


@only(BLOCKING[1:])
def test_abort_of_a_finished_run_spares_its_connection(via, peer):
    server = peer(WHOLE_RUN, WHOLE_RUN)
    run = via.transport(server.url).run(run_input())
    with run as events:
        assert list(events) == RUN
        run.abort()
    run.abort()
    assert via.collect(server.url) == (RUN, None)
    assert len(server.connections) == 1


@only(["requests"])
def test_abort_spares_a_connection_that_a_hook_has_freed(via, peer):
    server = peer(WHOLE_RUN, WHOLE_RUN)
    run = via.transport(server.url).run(run_input())
    via.client.hooks["response"] = [lambda response, **_: response.content and run.abort()]
    with pytest.raises(TransportError, match=ABANDONED), run:
        pass
    no_thread_is_left()
    via.client.hooks["response"] = []
    assert via.collect(server.url) == (RUN, None)
    assert len(server.connections) == 1


@only(["requests"])
def test_abort_spares_a_connection_that_a_retry_has_freed(via, peer):
    class AbortInThePause(Retry):
        def sleep(self, response=None):
            run.abort()
            others.append(via.collect(server.url))

    server, others = peer([head(503), END], WHOLE_RUN), []
    retries = AbortInThePause(1, status_forcelist=[503], allowed_methods=["POST"])
    via.client.get_adapter(server.url).max_retries = retries
    run = via.transport(server.url).run(run_input())
    with pytest.raises(TransportError, match=ABANDONED), run:
        pass
    no_thread_is_left()
    assert (others, len(server.connections)) == ([(RUN, None)], 1)


@only(BLOCKING[1:])
def test_abort_of_a_run_through_a_proxy_connection_that_is_used_again(via, peer):
    proxy = peer(WHOLE_RUN, FALLS_SILENT)
    if via.library == "requests":
        via.client.proxies["http"] = proxy.url
    else:
        via.configure(proxy=proxy.url)
    url = peer().url
    via.collect(url)
    with aborted_after(via.transport(url), TruncatedRunError) as received:
        eventually(lambda: received)
    assert len(proxy.connections) == 1
    proxy.sees_every_connection_closed()


@only(["httpx2", "httpx"])
def test_abort_of_a_run_whose_url_a_hook_has_replaced(via, peer):
    def replace(request):
        request.url = type(via.client.base_url)(str(request.url))

    via.configure(event_hooks={"request": [replace]})
    server = peer(WHOLE_RUN, FALLS_SILENT)
    via.collect(server.url)
    with aborted_after(via.transport(server.url), TruncatedRunError) as received:
        eventually(lambda: received)
    assert len(server.connections) == 1
    server.sees_every_connection_closed()


def test_abort_through_a_requests_adapter_that_wraps_another(peer):
    class Wrapper(requests.adapters.BaseAdapter):
        inner = requests.adapters.HTTPAdapter()
        send, close = inner.send, inner.close

    server = peer(FALLS_SILENT)
    with requests.Session() as client:
        client.mount("http://", Wrapper())
        with aborted_after(HttpTransport(server.url, client=client), TruncatedRunError) as received:
            eventually(lambda: received)
        server.sees_every_connection_closed()


@only(BLOCKING)
def test_abort_does_not_wait_for_a_compressed_chunk_to_be_used_up(via, peer):
    body = gzip.compress(sse(STARTED) * 20_000)
    server = peer([head(content_encoding="gzip") + chunk(body)])
    run = via.transport(server.url).run(run_input())
    with run as events:
        next(events)
        run.abort()
        rest, error = collect(events)
    assert (len(rest) < 2000, type(error)) == (True, TruncatedRunError)


@contextmanager
def mock_that_falls_silent():
    released = threading.Event()

    def body():
        yield sse(STARTED)
        released.wait(30)

    def answer(_):
        return httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body())

    with httpx2.Client(transport=httpx2.MockTransport(answer)) as client:
        try:
            yield client
        finally:
            released.set()
        no_thread_is_left()


def test_abort_where_there_is_no_socket():
    with mock_that_falls_silent() as client:
        transport = HttpTransport("http://127.0.0.1/", client=client)
        with aborted_after(transport, TruncatedRunError) as received:
            eventually(lambda: received)


@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
@patiently
def test_timeouts_where_there_is_no_socket(timeout, seconds):
    with mock_that_falls_silent() as client:
        transport = HttpTransport("http://127.0.0.1/", client=client, **{timeout: seconds})
        with transport.run(run_input()) as events:
            assert next(events) == STARTED
            with pytest.raises(TruncatedRunError, match=f"its {timeout} of"):
                next(events)


async def cancel_by_scope(read, steps):
    async with anyio.create_task_group() as group:
        group.start_soon(read)
        await steps()
        group.cancel_scope.cancel()


async def cancel_the_task(read, steps):
    task = asyncio.ensure_future(read())
    await steps()
    task.cancel()
    await asyncio.wait([task], timeout=30)
    task.cancel()  # If the first one was lost, the run must not outlive the test.
    assert task.cancelled()


@pytest.mark.parametrize(
    ("via", "cancel"),
    [(name, cancel_by_scope) for name in AWAITING]
    + [(name, cancel_the_task) for name in AWAITING if name.endswith("asyncio")],
    indirect=["via"],
)
@pytest.mark.parametrize("stall", ["handshake", "headers", "body"])
def test_cancellation_at_any_step_closes_the_connection(via, peer, cancel, stall):
    server = peer(*[FALLS_SILENT if stall == "body" else []] * 99)
    scheme = "https" if stall == "handshake" else "http"
    transport = via.transport(f"{scheme}://127.0.0.1:{server.port}/", timeout=60)

    async def read():
        async with transport.run(run_input()) as events:
            async for _ in events:
                pass

    async def cancel_after(count):
        async def steps():
            for _ in range(count):
                await anyio.sleep(0)

        await cancel(read, steps)

    async def cancel_once_stalled():
        seen = len(server.connections)

        async def steps():
            await anyio.to_thread.run_sync(eventually, lambda: len(server.connections) > seen)
            await anyio.sleep(0.05)

        await cancel(read, steps)

    via.call(cancel_once_stalled)
    for count in range(40):
        via.call(cancel_after, count)
    server.sees_every_connection_closed()


@pytest.mark.parametrize("via", ["httpx2-asyncio"], indirect=True)
def test_cancellation_that_an_auth_raises_reaches_the_caller(via, peer):
    def cancelled(request):
        raise asyncio.CancelledError

    async def enter():
        with pytest.raises(asyncio.CancelledError):
            async with transport.run(run_input()):
                pass

    via.configure(auth=cancelled)
    transport = via.transport(f"http://127.0.0.1:{peer([]).port}/", timeout=30)
    via.call(enter)


@only(AWAITING)
@pytest.mark.parametrize("stall", ["start", "headers", "body"])
def test_another_task_aborts_an_async_run(via, peer, stall):
    server = peer(FALLS_SILENT if stall == "body" else [])
    run, received = via.transport(server.url).run(run_input()), []

    async def abort():
        is_stalled = {"headers": lambda: server.requests, "body": lambda: received}[stall]
        await anyio.to_thread.run_sync(eventually, is_stalled)
        run.abort()

    async def read():
        async with run as events:
            async for event in events:
                received.append(event)

    async def main():
        async with anyio.create_task_group() as group:
            run.abort() if stall == "start" else group.start_soon(abort)
            error_class = TruncatedRunError if stall == "body" else TransportError
            with pytest.raises(error_class, match=ABANDONED), anyio.fail_after(25):
                await read()

    via.call(main)
    server.sees_every_connection_closed()
    assert len(server.requests) == (stall != "start")


@only(["httpx2-asyncio", "httpx-trio"])
@pytest.mark.parametrize("hook", ["request", "response"])
def test_abort_from_a_hook_does_not_cancel_the_callers_task(via, peer, hook):
    async def abort(_):
        run.abort()

    async def main():
        with pytest.raises(TransportError, match="abandoned"):
            await run.__aenter__()
        await anyio.sleep(0.01)

    via.configure(event_hooks={hook: [abort]})
    server = peer(FALLS_SILENT)
    run = via.transport(server.url).run(run_input())
    via.call(main)
    server.sees_every_connection_closed()
