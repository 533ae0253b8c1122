"""Our own clients against a real server, without and with TLS. The latter offers HTTP/2.

The servers keep their default keep-alive interval, which is longer than any wait here. So nothing
wakes a client whose agent is silent, and nothing tells the server of a stop but the client.
"""

import ast
import asyncio
import ssl
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, nullcontext
from uuid import uuid4

import aiohttp
import anyio
import httpx
import httpx2
import pytest
import requests

from agui_codec import ConfigError, TransportError
from agui_codec.client import AsyncHttpTransport, AsyncSession, HttpTransport, Session
from tests.deployed.agents import GREETING, LAST_TOKENS, token
from tests.deployed.apps import examples
from tests.deployed.census import census
from tests.deployed.programs import app_server, wait_until
from tests.support.runs import run_input, user

WHOLE_TEXT = GREETING + "".join(token(number + 1) for number in range(LAST_TOKENS))
SYNC_CLIENTS = {
    "default": nullcontext,
    "httpx2": httpx2.Client,
    "httpx": httpx.Client,
    "requests": requests.Session,
    "default-tls": nullcontext,
}
ASYNC_CLIENTS = {
    "default": nullcontext,
    "httpx2": httpx2.AsyncClient,
    "httpx": httpx.AsyncClient,
    "aiohttp": aiohttp.ClientSession,
    "default-tls": nullcontext,
    "httpx2-tls": httpx2.AsyncClient,
}

both_wires = pytest.mark.parametrize("protobuf", [False, True], ids=["sse", "protobuf"])


@pytest.fixture(scope="module")
def servers(database):
    with (
        app_server("fastapi", "uvicorn", database) as http1,
        app_server("fastapi", "hypercorn", database) as http2,
    ):
        yield {"http1": http1, "http2": http2}


@pytest.fixture
def client_name():
    return "aiohttp"


@pytest.fixture
def server(servers, client_name, leaving_nothing):
    """Gives the server for this client, and checks afterwards that neither side holds anything."""
    server = servers["http2" if client_name.endswith("tls") else "http1"]
    before = census()
    with leaving_nothing(server):
        yield server
    left = wait_until(lambda: census() - before, lambda left: not left)
    assert not left, f"the client still holds {dict(left)}"


@pytest.fixture(autouse=True)
def trust_the_servers_certificate(tls, monkeypatch, tmp_path):
    trusted = "".join(map(ssl.DER_cert_to_PEM_cert, tls.get_ca_certs(binary_form=True)))
    (tmp_path / "trusted.pem").write_text(trusted)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "trusted.pem"))


def end_of(server, session):
    return wait_until(lambda: server.control.records([session.thread_id])[0]["end"])


def finish(server, session):
    server.control.give_order(session.thread_id, "finish")


@both_wires
@pytest.mark.parametrize("client_name", SYNC_CLIENTS)
def test_a_stop_reaches_its_agent_and_no_other(server, client_name, protobuf):
    def read(run, greeted):
        for event in run:
            if event.get("delta") == GREETING:
                greeted.set()

    def read_in_thread(session):
        run, greeted = session.send("async"), threading.Event()
        reading = threads.submit(read, run, greeted)
        assert greeted.wait(10), reading.result(0)
        return run, reading

    with (
        ThreadPoolExecutor() as threads,
        SYNC_CLIENTS[client_name]() as client,
    ):
        transport = HttpTransport(server.url, client=client, protobuf=protobuf, timeout=30)
        staying, leaving, stopped = (Session(transport, on_warning=pytest.fail) for _ in range(3))
        staying_run, staying_reader = read_in_thread(staying)
        with staying_run:
            with leaving.send("async") as run:
                assert any(event.get("delta") == GREETING for event in run)
            assert (run.status, end_of(server, leaving)) == ("truncated", "stopped")

            # A stop button closes the run while another thread waits for its next event.
            run, reader = read_in_thread(stopped)
            run.close()
            reader.result(10)
            assert (run.status, end_of(server, stopped)) == ("truncated", "stopped")

            finish(server, staying)
            staying_reader.result(10)
        assert (staying_run.status, staying_run.text) == ("success", WHOLE_TEXT)


@both_wires
@pytest.mark.parametrize(
    ("client_name", "loop"),
    [*((name, "asyncio") for name in ASYNC_CLIENTS), ("default", "trio"), ("default-tls", "trio")],
)
def test_an_async_stop_reaches_its_agent_and_no_other(server, client_name, loop, protobuf):
    async def read(run, *, task_status):
        with anyio.CancelScope() as scope:
            async with run:
                async for event in run:
                    if event.get("delta") == GREETING:
                        task_status.started(scope)

    async def assert_stopped(session, run):
        end = await anyio.to_thread.run_sync(end_of, server, session)
        assert (run.status, end) == ("truncated", "stopped")

    async def main():
        async with (
            ASYNC_CLIENTS[client_name]() as client,
            anyio.create_task_group() as tasks,
        ):
            transport = AsyncHttpTransport(server.url, client=client, protobuf=protobuf, timeout=30)
            staying, leaving, stopped, cancelled = (
                AsyncSession(transport, on_warning=pytest.fail) for _ in range(4)
            )
            await tasks.start(read, staying_run := staying.send("async"))

            async with leaving.send("async") as run:
                async for event in run:
                    if event.get("delta") == GREETING:
                        break
            await assert_stopped(leaving, run)

            await tasks.start(read, run := stopped.send("async"))
            await run.aclose()
            await assert_stopped(stopped, run)

            (await tasks.start(read, run := cancelled.send("async"))).cancel()
            await assert_stopped(cancelled, run)

            finish(server, staying)
        assert (staying_run.status, staying_run.text) == ("success", WHOLE_TEXT)

    anyio.run(main, backend=loop)


@pytest.mark.parametrize("client_name", ["httpx-tls"])
@pytest.mark.parametrize("library", [httpx, httpx2])
def test_a_client_that_would_use_http2_is_refused(server, client_name, library):
    with library.Client(http2=True) as client:
        run = Session(HttpTransport(server.url, client=client)).send("async")
        with pytest.raises(ConfigError, match="HTTP/2"):
            run.wait()
        assert (run.status, client.get(server.url).http_version) == ("unsent", "HTTP/2")


async def open_runs(stack, transport, count):
    """Starts `count` runs whose agents are silent, and returns each one's events by its thread."""
    runs = {}
    for thread_id in (uuid4().hex for _ in range(count)):
        request = run_input(threadId=thread_id, messages=[user("async")])
        runs[thread_id] = await stack.enter_async_context(transport.run(request))
    return runs


def test_a_full_aiohttp_pool_is_named(server):
    async def main():
        async with aiohttp.ClientSession() as client, AsyncExitStack() as stack:
            await open_runs(stack, AsyncHttpTransport(server.url, client=client), 100)
            impatient = AsyncHttpTransport(server.url, client=client, connect_timeout=0.5)
            with pytest.raises(TransportError, match="pool"):
                await open_runs(stack, impatient, 1)

    asyncio.run(main())


def test_the_manuals_aiohttp_session_holds_a_thousand_streams(server):
    async def hold_streams(client):
        async with AsyncExitStack() as stack:
            runs = await open_runs(stack, AsyncHttpTransport(server.url, client=client), 1000)
            for thread_id in list(runs)[::100]:
                server.control.give_order(thread_id, "finish")
                text = "".join([event.get("delta", "") async for event in runs[thread_id]])
                assert text == WHOLE_TEXT
        thread_ids.extend(runs)

    def ends():
        return Counter(record["end"] for record in server.control.records(thread_ids))

    # The example opens its session as it stands, and only what it does with that is replaced.
    code = next(code for code in examples("client.md") if "aiohttp.ClientSession(" in code)
    tree, thread_ids = ast.parse(code.replace("http://127.0.0.1:8000/", server.url)), []
    block = next(node for node in ast.walk(tree) if isinstance(node, ast.AsyncWith))
    block.body = ast.parse("await hold_streams(client)").body
    exec(ast.unparse(tree), {"hold_streams": hold_streams})
    assert wait_until(ends, lambda ends: not ends[None]) == {"finished": 10, "stopped": 990}
