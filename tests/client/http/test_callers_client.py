"""What callers put on their clients keeps working: hooks, signing, mocks and context."""

import asyncio
import gc
import gzip
import hashlib
import io
import time
import traceback
from contextvars import ContextVar

import anyio
import httpx
import httpx2
import pytest
import requests

from agui_codec import ConfigError, TransportError, TruncatedRunError
from agui_codec.client import AsyncHttpTransport, HttpTransport
from tests.client.http.conftest import patiently
from tests.client.http.peer import END, FALLS_SILENT, RUN, SECRET, WHOLE_RUN, chunk, head
from tests.support import IS_FREE_THREADED, sse
from tests.support.runs import run_input

SSE_HEADERS = {"content-type": "text/event-stream"}


def read(url, client, **options):
    with client, HttpTransport(url, client=client, **options).run(run_input()) as events:
        return list(events)


def aread(url, client, **options):
    async def main():
        async with (
            client,
            AsyncHttpTransport(url, client=client, **options).run(run_input()) as run,
        ):
            return [event async for event in run]

    return asyncio.run(main())


def httpx2_with(hook):
    return httpx2.Client(event_hooks={"response": [hook]})


def requests_with(hook):
    session = requests.Session()
    session.hooks["response"].append(lambda response, **_: hook(response) and None)
    return session


with_hook = pytest.mark.parametrize("client_with", [httpx2_with, requests_with])


@with_hook
def test_hook_sees_the_callers_context(peer, client_with):
    trace_id, seen = ContextVar("trace_id"), []
    trace_id.set(7)
    assert read(peer(WHOLE_RUN).url, client_with(lambda _: seen.append(trace_id.get()))) == RUN
    assert seen == [7]


@with_hook
def test_hook_that_reads_the_body(peer, client_with):
    server = peer([head(content_encoding="gzip"), chunk(gzip.compress(sse(*RUN))), END])
    client = client_with(lambda answer: answer.read() if hasattr(answer, "read") else answer.text)
    assert read(server.url, client) == RUN


@with_hook
def test_error_of_a_hook_does_not_show_the_query(peer, client_with):
    url = f"{peer([head(401), END]).url}?k={SECRET}"
    with pytest.raises(TransportError) as raised:
        read(url, client_with(lambda response: response.raise_for_status()))
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("new_client", [httpx2.Client, requests.Session])
def test_signing_sees_the_body_and_yields_to_the_urls_password(peer, new_client):
    def sign(request):
        body = request.body if hasattr(request, "body") else request.content
        request.headers["authorization"] = hashlib.sha256(body).hexdigest()
        return request

    server = peer(WHOLE_RUN, WHOLE_RUN)
    for url in (server.url, server.url.replace("//", "//me:pw@")):
        client = new_client()
        client.auth = sign
        assert read(url, client) == RUN
    headers, _, body = server.requests[0].partition(b"\r\n\r\n")
    assert hashlib.sha256(body).hexdigest().encode() in headers
    assert b"Basic bWU6cHc=" in server.requests[1]


def test_requests_can_send_the_body_again_to_sign_in(peer):
    server = peer([head(401, www_authenticate='Digest realm="r", nonce="n"'), END], WHOLE_RUN)
    session = requests.Session()
    session.auth = requests.auth.HTTPDigestAuth("me", "pw")
    assert read(server.url, session) == RUN
    first, second = (each.partition(b"\r\n\r\n")[2] for each in server.requests)
    assert first == second != b""


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_mock_transport(library):
    mock = library.MockTransport(
        lambda _: library.Response(200, headers=SSE_HEADERS, content=sse(*RUN))
    )
    assert read("http://127.0.0.1/", library.Client(transport=mock)) == RUN
    assert aread("http://127.0.0.1/", library.AsyncClient(transport=mock)) == RUN


@patiently
def test_slow_transport_of_another_kind_may_have_sent_the_run(seconds):
    async def slow(_):
        await anyio.sleep(60)

    client = httpx2.AsyncClient(transport=httpx2.MockTransport(slow))
    with pytest.raises(TruncatedRunError, match="its timeout"):
        aread("http://127.0.0.1/", client, connect_timeout=seconds / 2, timeout=seconds)


@patiently
def test_requests_adapter_of_another_kind(seconds):
    class Canned(requests.adapters.BaseAdapter):
        def send(self, request, **_):
            time.sleep(seconds)
            response = requests.Response()
            response.status_code, response.raw = 200, io.BytesIO(sse(*RUN))
            response.headers.update(SSE_HEADERS)
            return response

        def close(self):
            pass

    session = requests.Session()
    session.mount("http://", Canned())
    assert read("http://127.0.0.1/", session, connect_timeout=seconds / 2) == RUN


@pytest.mark.skipif(IS_FREE_THREADED, reason="what another thread made may wait for the collector")
def test_stopped_run_does_not_keep_a_closed_sessions_connections_open(peer):
    server = peer(FALLS_SILENT, WHOLE_RUN)
    gc.disable()
    try:
        session = requests.Session()
        with HttpTransport(server.url, client=session, timeout=60).run(run_input()) as events:
            next(events)
        assert read(server.url, session, timeout=60) == RUN
        server.sees_every_connection_closed()
    finally:
        gc.enable()


def test_client_of_the_other_kind_is_refused():
    with pytest.raises(ConfigError, match="AsyncClient, or an aiohttp"):
        AsyncHttpTransport("http://127.0.0.1/", client=requests.Session())
    with pytest.raises(ConfigError, match="Client, or a requests"):
        HttpTransport("http://127.0.0.1/", client=httpx2.AsyncClient())
