"""Runs the recipes of docs/serving.md on real servers."""

import asyncio
import gc
import json
import threading
from contextlib import contextmanager

import httpx2
import pytest
from aiohttp import web
from django.core.asgi import get_asgi_application
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application
from werkzeug.serving import make_server

from agui_codec import read_events
from agui_codec.client import HttpTransport, Session
from agui_codec.server import RunWriter
from tests.server.manual import serving_page
from tests.support import SSE, both_wires
from tests.support.runs import STARTED, run_input
from tests.support.server import eventually


@pytest.fixture(scope="module")
def manual():
    return serving_page()


@contextmanager
def wsgi_server(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.server_port}/"
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


@contextmanager
def aiohttp_server(app):
    loop, runner = asyncio.new_event_loop(), web.AppRunner(app, shutdown_timeout=1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}/"
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result(30)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def mounted(server, app, path="/"):
    return server.mount(lambda scope, *channels: app(scope | {"path": path}, *channels))


@pytest.fixture(
    scope="module", params=["fastapi", "aiohttp", "flask", "django-wsgi", "django-asgi"]
)
def url(request, manual, server):
    if request.param == "fastapi":
        yield mounted(server, manual.fastapi_app)
    elif request.param == "django-asgi":
        yield mounted(server, get_asgi_application())
    elif request.param == "aiohttp":
        with aiohttp_server(manual.aiohttp_app) as url:
            yield url
    elif request.param == "flask":
        with wsgi_server(make_server("127.0.0.1", 0, manual.flask_app, threaded=True)) as url:
            yield url
    else:
        django_server = ThreadedWSGIServer(("127.0.0.1", 0), WSGIRequestHandler)
        django_server.set_app(get_wsgi_application())
        with wsgi_server(django_server) as url:
            yield url


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(timeout=30, limits=httpx2.Limits(max_keepalive_connections=0)) as client:
        yield client


def test_a_client_that_accepts_anything_gets_sse(url, client):
    response = client.post(url, json=run_input(), headers={"Accept": "*/*"})
    assert response.headers["content-type"] == SSE.content_type
    assert list(read_events(response.content))[-1]["type"] == "RUN_FINISHED"


@pytest.mark.parametrize("protobuf", [False, True])
def test_two_turns(url, client, protobuf):
    session = Session(HttpTransport(url, protobuf=protobuf, client=client), on_warning=pytest.fail)
    for prompt in ("How hot?", "x" * 3_000_000):
        run = session.send(prompt)
        list(run)
        assert (run.status, run.text) == ("success", "Let me check.")
    assert session.messages[-1]["content"] == '{"degrees":230}'


def test_refusals(url, client):
    assert (
        client.post(url, content=b"{}", headers={"content-type": "text/plain"}).status_code == 415
    )
    response = client.post(url, json={"threadId": "<script>", "runId": 7})
    assert (response.status_code, "/runId" in response.text) == (422, True)
    assert "html" not in response.headers["content-type"]


@both_wires
@pytest.mark.parametrize("is_async", [False, True])
def test_events_stream_and_leaving_closes_the_agent(
    url, client, manual, monkeypatch, wire, is_async
):
    received, closed = threading.Event(), []

    def bake(run_input):
        run = RunWriter(run_input)
        try:
            yield run.start()
            assert received.wait(30)
            while True:
                yield run.text("x" * 1000)
        finally:
            closed.append(True)

    async def bake_async(run_input):
        run = RunWriter(run_input)
        try:
            yield run.start()
            while not received.is_set():
                await asyncio.sleep(0.001)
            while True:
                yield run.text("x" * 1000)
        finally:
            await asyncio.sleep(0.01)
            closed.append(True)

    monkeypatch.setattr(manual, "bake", bake_async if is_async else bake)
    headers = {"accept": wire.content_type, "accept-encoding": "gzip"}
    with client.stream("POST", url, json=run_input(), headers=headers) as response:
        assert response.headers["content-type"] == wire.content_type
        events = read_events(response.iter_bytes(), wire.content_type)
        assert next(events)["type"] == "RUN_STARTED"
        received.set()
        assert next(events)["type"] == "TEXT_MESSAGE_START"
    eventually(lambda: closed)


def test_django_closes_the_agent_of_a_client_that_stalls_and_leaves(manual, monkeypatch):
    async def bake(_):
        try:
            yield STARTED
        finally:
            closed.set()

    async def send(message):
        if message["type"] == "http.response.body":
            received.put_nowait({"type": "http.disconnect"})
            await asyncio.Event().wait()

    async def main():
        received.put_nowait({"type": "http.request", "body": json.dumps(run_input()).encode()})
        scope = {"type": "http", "method": "POST", "path": "/"}
        headers = [(b"content-type", b"application/json")]
        await get_asgi_application()(scope | {"headers": headers}, received.get, send)
        await asyncio.wait_for(closed.wait(), 10)

    closed, received = asyncio.Event(), asyncio.Queue()
    monkeypatch.setattr(manual, "bake", bake)
    # Django leaves the body in a cycle, and an idle server may not collect it for a long time.
    gc.disable()
    try:
        asyncio.run(main())
    finally:
        gc.enable()
