"""Runs the gateways of docs/gateway.md on a real server, between a real client and an upstream."""

import asyncio
import json
import re
import socket
import threading
from types import ModuleType
from urllib.parse import urlsplit

import httpx2
import pytest
import uvicorn
from starlette.responses import Response

from agui_codec import read_events
from agui_codec.client import AsyncHttpTransport, HttpTransport, Session
from tests.support import PROTOBUF, ROOT, SSE, both_wires
from tests.support.runs import FINISHED, STARTED, chunk, event, run_input, snapshot, user
from tests.support.server import eventually

DATE = "Wed, 21 Oct 2026 07:28:00 GMT"
upstream_wires = pytest.mark.parametrize("theirs", [SSE, PROTOBUF], ids=["from sse", "from proto"])


# From version 2.4 of ASGI's HTTP, a server need not report a client that leaves until a write.
@pytest.fixture(scope="module", params=[(0, "2.3"), (1, "2.4")], ids=["first", "production"])
def gateway(request):
    """Gives a function that points a gateway at an upstream, and returns the gateway's URL."""
    last_example, spec_version = request.param
    manual = ModuleType("gateway")
    page = (ROOT / "docs" / "gateway.md").read_text("utf-8")
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL)[: last_example + 1]:
        exec(code, vars(manual))
    transports = [manual.agent]

    def noting_transport(*arguments, **options):
        transports[0] = AsyncHttpTransport(*arguments, **options)
        return transports[0]

    manual.AsyncHttpTransport = noting_transport

    async def app(scope, receive, send):
        scope["asgi"] = {**scope["asgi"], "spec_version": spec_version}
        await manual.app(scope, receive, send)

    def to(upstream_url):
        transports[0]._endpoint = AsyncHttpTransport(upstream_url)._endpoint
        return f"http://127.0.0.1:{listener.getsockname()[1]}/"

    config = uvicorn.Config(app, ws="none", log_config=None, timeout_graceful_shutdown=1)
    running = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=running.run, args=([listener],), daemon=True)
        thread.start()
        eventually(lambda: running.started)
        yield to
        running.should_exit = True
        thread.join()


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(timeout=30, limits=httpx2.Limits(max_keepalive_connections=0)) as client:
        yield client


def answer_of(client, url, wire, **fields):
    response = client.post(url, json=run_input(**fields), headers={"accept": wire.content_type})
    assert response.headers["content-type"].partition(";")[0] == wire.content_type
    assert b"cret" not in response.content
    return list(read_events(response.content, wire.content_type, on_warning=pytest.fail))


@both_wires
@upstream_wires
def test_request_is_passed_on_and_answer_redacted(gateway, server, client, wire, theirs):
    tokens, seen = ["Use s", "k-se", "cret" * 6 + "\nor sk", "-secret" * 4], []
    sent = [
        STARTED,
        *(chunk("text", "m", delta=token, rawEvent=token) for token in tokens),
        *(chunk("call", "c", toolCallName="f", delta=token) for token in tokens),
        event("RAW", event="secret"),
        snapshot(user("sk" + "-secret" * 4)),
        FINISHED,
    ]
    steps = [*map(theirs.encode, sent)]
    url = gateway(server.script(steps, 200, theirs.content_type, seen, set_cookie="user=first"))
    for _ in range(2):
        events = answer_of(client, url, wire, messages=[user("é")], state={"k": 1})
        text = "".join(each.get("delta", "") for each in events)
        assert (text, events[-1]) == ("Use [redacted]\nor [redacted]" * 2, FINISHED)
    request, body = seen[-1]
    assert (body["messages"], body["state"]) == ([user("é")], {"k": 1})
    assert request.cookies == {}


@both_wires
@pytest.mark.parametrize(
    ("steps", "options", "code"),
    [
        ([SSE.encode(STARTED), b"data: secret\n\n"], {}, "upstream_invalid"),
        ([SSE.encode(STARTED)], {}, "truncated"),
        ([SSE.encode(STARTED), b'data: {"secret'], {}, "truncated"),
    ],
)
def test_failures_are_told_apart(gateway, server, client, wire, steps, options, code):
    assert answer_of(client, gateway(server.script(steps, **options)), wire)[-1]["code"] == code


@pytest.mark.parametrize(
    ("options", "status", "retry_after"),
    [
        ({"status": 429, "retry_after": "7"}, 429, "7"),
        ({"status": 503, "retry_after": DATE}, 503, DATE),
        ({"status": 503, "retry_after": "secret"}, 503, None),
        ({"status": 401, "retry_after": "7", "www_authenticate": "secret"}, 502, None),
        ({"status": 500}, 502, None),
        ({"status": 307, "location": "/secret"}, 502, None),
        ({"content_type": "text/secret"}, 502, None),
    ],
)
def test_refusal_is_a_status_without_the_upstreams_text(
    gateway, server, client, options, status, retry_after
):
    response = client.post(gateway(server.script([b"secret"], **options)), json=run_input())
    assert (response.status_code, response.headers.get("retry-after")) == (status, retry_after)
    assert response.json() == {"detail": "The agent is not available."}
    assert "secret" not in str(response.headers.items())


def test_upstream_that_cannot_be_reached(gateway, client):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = gateway(f"http://127.0.0.1:{unheard.getsockname()[1]}/")
        assert client.post(url, json=run_input()).status_code == 502


def test_bad_request_is_refused_before_the_upstream(gateway, server, client):
    seen = []
    assert client.post(gateway(server.script([], seen=seen)), json={}).status_code == 422
    assert seen == []


@both_wires
def test_a_session_talks_through_it(gateway, server, wire):
    url = gateway(server.agent(lambda _: [STARTED, chunk("text", "m", delta="Yes"), FINISHED]))
    run = Session(HttpTransport(url, protobuf=wire is PROTOBUF), "t").send("Hi").wait()
    assert (run.status, run.text) == ("success", "Yes")


@both_wires
@pytest.mark.parametrize("is_silent", [True, False], ids=["silent", "talking"])
def test_leaving_closes_the_upstream(gateway, server, client, wire, is_silent):
    closed = []

    async def upstream(_):
        try:
            yield STARTED
            while True:
                await asyncio.sleep(3600 if is_silent else 0.001)
                yield chunk("text", "m", delta="x")
        finally:
            closed.append(True)

    url, headers = gateway(server.agent(upstream, keep_alive=None)), {"accept": wire.content_type}
    with client.stream("POST", url, json=run_input(), headers=headers) as response:
        assert next(response.iter_bytes()).startswith(wire.encode(STARTED))
    eventually(lambda: closed)


def test_leaving_closes_an_upstream_that_has_sent_no_headers(gateway, server):
    heard = []

    async def upstream(request):
        heard.append(await request.json())
        heard.append(await request.receive())
        return Response()

    body, port = json.dumps(run_input()).encode(), urlsplit(gateway(server.handle(upstream))).port
    with socket.create_connection(("127.0.0.1", port)) as connection:
        head = b"POST / HTTP/1.1\r\nhost: gateway\r\ncontent-type: application/json\r\n"
        connection.sendall(head + b"content-length: %d\r\n\r\n" % len(body) + body)
        eventually(lambda: heard)
    eventually(lambda: heard[-1] == {"type": "http.disconnect"})
