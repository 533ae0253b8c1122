"""`abort` from another thread, and cancellation, end a run at any point."""

import asyncio
import gzip
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import anyio
import httpx2
import pytest

from agui_codec import TransportError, TruncatedRunError
from agui_codec.client import HttpTransport
from tests.client.http.conftest import AWAITING, BLOCKING, only
from tests.client.http.peer import FALLS_SILENT, RUN, WHOLE_RUN, chunk, head, no_thread_is_left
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
        reading.result(8)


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
            eventually(lambda: "agui_codec HTTP" in str(threading.enumerate()))
    no_thread_is_left()
    assert via.collect(server.url) == (RUN, None)
    assert len(server.requests) == 2


@only(BLOCKING)
@pytest.mark.parametrize("earlier_runs", [0, 1])
def test_abort_during_the_wait_for_headers(via, peer, earlier_runs):
    server = peer(*[WHOLE_RUN] * earlier_runs, [])
    for _ in range(earlier_runs):
        via.collect(server.url)
    with aborted_after(via.transport(server.url), TransportError):
        eventually(lambda: len(server.requests) > earlier_runs)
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
        yield client
        released.set()
        no_thread_is_left()


def test_abort_where_there_is_no_socket():
    with mock_that_falls_silent() as client:
        transport = HttpTransport("http://127.0.0.1/", client=client)
        with aborted_after(transport, TruncatedRunError) as received:
            eventually(lambda: received)


@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
def test_timeouts_where_there_is_no_socket(timeout):
    with mock_that_falls_silent() as client:
        transport = HttpTransport("http://127.0.0.1/", client=client, **{timeout: 0.4})
        with transport.run(run_input()) as events:
            assert next(events) == STARTED
            with pytest.raises(TruncatedRunError, match=f"its {timeout} of"):
                next(events)


def serve_http2(listener, streams):
    """Leaves the first run silent until it has answered the second in full."""
    import h2.config
    import h2.connection
    import h2.events

    protocol = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
    protocol.initiate_connection()
    with listener.accept()[0] as connection, suppress(OSError):
        while data := connection.recv(65536):
            for event in protocol.receive_data(data):
                if isinstance(event, h2.events.StreamEnded):
                    stream, is_first = event.stream_id, event.stream_id == 1
                    streams.append(stream)
                    headers = [(":status", "200"), ("content-type", "text/event-stream")]
                    protocol.send_headers(stream, headers)
                    protocol.send_data(stream, sse(*RUN[: 1 if is_first else 2]), not is_first)
            connection.sendall(protocol.data_to_send())
            if len(streams) > 1:
                protocol.send_data(1, b": ping\n\n")
                connection.sendall(protocol.data_to_send())


@contextmanager
def http2_client(streams):
    pytest.importorskip("h2")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve_http2, args=(listener, streams), daemon=True).start()
        with httpx2.Client(http1=False, http2=True) as client:
            yield client, f"http://127.0.0.1:{listener.getsockname()[1]}/"


def test_abort_spares_an_http2_connection_that_others_share():
    with http2_client([]) as (client, url):
        with aborted_after(HttpTransport(url, client=client), TruncatedRunError) as received:
            eventually(lambda: received)
        with HttpTransport(url, client=client, timeout=8).run(run_input()) as events:
            assert list(events) == RUN
        no_thread_is_left()


def test_aborted_run_is_never_sent_on_a_shared_http2_connection():
    streams, in_hook, aborted = [], threading.Event(), threading.Event()
    with http2_client(streams) as (client, url):
        with HttpTransport(url, client=client).run(run_input()):
            client.event_hooks["request"].append(lambda _: (in_hook.set(), aborted.wait(30)))
            with aborted_after(HttpTransport(url, client=client), TransportError):
                assert in_hook.wait(30)
            aborted.set()
        no_thread_is_left()
    assert streams == [1]


async def cancel_by_scope(read, steps):
    async with anyio.create_task_group() as group:
        group.start_soon(read)
        await steps()
        group.cancel_scope.cancel()


async def cancel_the_task(read, steps):
    task = asyncio.ensure_future(read())
    await steps()
    task.cancel()
    await asyncio.wait([task])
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
