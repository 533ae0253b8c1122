import asyncio
import gzip
import os
import socket
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, cycle, repeat

import anyio
import httpx
import httpx2
import pytest
from starlette.responses import Response

from agui_codec import (
    ConfigError,
    DecodeError,
    FrameTooLargeError,
    HttpStatusError,
    ProtocolError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.client import AsyncHttpTransport, AsyncTransport, HttpTransport, Transport
from tests.support import PROTOBUF, RECORDINGS, ROOT, both_wires, portable_events, run_python, sse
from tests.support.runs import FINISHED, STARTED, delta, run_input, user
from tests.support.server import eventually

RUN = [STARTED, FINISHED]
SECRET = "s3cr3t-t0ken"
FOREVER = 3600


@both_wires
def test_our_client_against_our_server(style, server, wire):
    events = [
        event
        for recording in RECORDINGS[:1] + RECORDINGS[-2:]
        for event in portable_events(recording)
    ]
    content_types = []

    def note(response):
        content_types.append(response.headers["content-type"])
        return anyio.sleep(0) if style.client_class == "AsyncClient" else None

    url = server.agent(lambda _: events)
    with style.enter(
        getattr(httpx2, style.client_class)(event_hooks={"response": [note]})
    ) as client:
        assert style.collect(url, protobuf=wire is PROTOBUF, client=client) == (events, None)
    assert content_types == [wire.content_type]


@pytest.mark.parametrize(
    ("protobuf", "accept"),
    [(False, "text/event-stream"), (True, f"text/event-stream, {PROTOBUF.content_type}")],
)
def test_request(style, server, protobuf, accept):
    seen, warnings = [], []
    url = server.script([sse(*RUN)], seen=seen).replace("//", "//me:p%40ss@")
    activity = {"id": "a", "role": "activity", "activityType": "", "content": {}}
    sent = run_input(messages=[user("한\ud83d"), activity], parentRunId=None, extra=1)
    options = {"headers": {"X-Trace": "7", "Accept": "*/*"}, "on_warning": warnings.append}
    assert style.collect(url, sent, protobuf=protobuf, **options) == (RUN, None)
    ((request, body),) = seen
    assert body == run_input(messages=[user("한\ud83d")], protocolVersion="1.0")
    assert (request.method, request.headers.getlist("accept")) == ("POST", [accept])
    assert request.headers["content-type"] == "application/json"
    assert (request.headers["x-trace"], request.headers["authorization"]) == (
        "7",
        "Basic bWU6cEBzcw==",
    )
    assert [warning.path for warning in warnings] == ["/extra"]


def test_version_can_be_withheld_from_an_older_server(style, server):
    seen = []
    style.collect(server.script([], seen=seen), run_input(protocolVersion=None))
    assert seen[0][1] == run_input()


@pytest.mark.parametrize("content", [7, object()])
def test_malformed_input_is_never_sent(style, server, content):
    seen = []
    with pytest.raises(ProtocolError, match="run input at /messages/0/content"):
        style.collect(server.script([], seen=seen), run_input(messages=[user(content)]))
    assert seen == []


@pytest.mark.parametrize("library", [httpx, httpx2])
def test_callers_client_is_used_but_not_its_redirects_and_stays_open(style, server, library):
    seen = []
    target = server.script([sse(STARTED), 0.3, sse(FINISHED)], seen=seen)
    settings = {"headers": {"x-own": "1"}, "timeout": 0.1, "follow_redirects": True}
    with style.enter(getattr(library, style.client_class)(**settings)) as client:
        assert style.collect(target, client=client) == (RUN, None)
        with pytest.raises(HttpStatusError, match="redirects are not followed"):
            style.collect(server.script([], 307, location=target), client=client)
        assert not client.is_closed
    assert [request.headers["x-own"] for request, _ in seen] == ["1"]


def test_gzipped_stream(style, server):
    body = gzip.compress(sse(*RUN))
    url = server.script([body[:30], body[30:]], content_encoding="gzip")
    assert style.collect(url) == (RUN, None)


def test_decoder_options(style, server):
    assert (
        type(style.collect(server.script([sse(*RUN)]), max_frame_size=9)[1]) is FrameTooLargeError
    )


def test_401_hides_the_credentials_that_the_server_echoes(style, server):
    body = f"bad token {SECRET}, key k3y-in-query, password pa55word".encode()
    url = server.script([body], 401, www_authenticate=f"Bearer {SECRET}")
    url = url.replace("//", "//me:pa55word@") + "?api_key=k3y-in-query"
    transport = style.transport(url, headers={"Authorization": f"Bearer {SECRET}"})
    with pytest.raises(HttpStatusError) as raised, style.run(transport):
        pytest.fail("the block was entered")
    error = raised.value
    assert (error.status, error.headers["www-authenticate"]) == (401, "[redacted]")
    assert error.body == "bad token [redacted], key [redacted], password [redacted]"
    shown = f"{error!r} {vars(error)} {transport!r}"
    assert server.origin in shown
    assert not any(secret in shown for secret in (SECRET, "k3y-in-query", "pa55word"))


@pytest.mark.parametrize(
    "echo", [f"{'x' * 2040}{SECRET}/1", f"{SECRET}\\/1"], ids=["cut", "escaped"]
)
def test_secret_of_the_callers_client_is_hidden_in_any_form(style, server, echo):
    client = getattr(httpx2, style.client_class)(params={"token": f"{SECRET}/1"})
    with style.enter(client), pytest.raises(HttpStatusError) as raised:
        style.collect(server.script([echo.encode()], 401), client=client)
    assert SECRET[:6] not in raised.value.body


def test_error_of_the_callers_hook_does_not_show_the_query(server):
    hooks = {"response": [httpx2.Response.raise_for_status]}
    with httpx2.Client(event_hooks=hooks) as client:
        transport = HttpTransport(f"{server.script([], 401)}?k={SECRET}", client=client)
        with pytest.raises(TransportError) as raised, transport.run(run_input()):
            pass
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_timeout_of_a_body_that_ends_with_its_connection(style):
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:

        def answer():
            with listener.accept()[0] as connection:
                connection.sendall(b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n")
                for frame in (sse(STARTED), b": ping\n\n"):
                    time.sleep(0.1)
                    connection.sendall(frame)
                while connection.recv(9999):
                    pass

        pool.submit(answer)
        events, error = style.collect(f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=1)
    assert (events, "timeout of 1 s" in str(error)) == ([STARTED], True)


def test_endless_error_body_is_cut(style, server):
    with pytest.raises(HttpStatusError) as raised:
        style.collect(server.script(repeat("é".encode() * 100), 500))
    assert raised.value.body == "é" * 2048


def test_stalled_error_body_still_gives_the_status(style, server, monkeypatch):
    monkeypatch.setattr("agui_codec.client.exchange._EXCERPT_SECONDS", 0.3)
    with pytest.raises(HttpStatusError, match=r"HTTP 503 .* 'busy'"):
        style.collect(server.script([b"busy", FOREVER], 503))


@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_200_that_is_no_stream(style, server, content_type):
    with pytest.raises(DecodeError, match=f"{content_type}.*starts with '<h1>Sign in"):
        style.collect(server.script([b"<h1>Sign in"], content_type=content_type))


def test_refused_connection(style):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(TransportError, match="could not be started") as raised:
            style.collect(f"http://127.0.0.1:{unused.getsockname()[1]}/?token={SECRET}")
    assert isinstance(raised.value.__cause__, httpx2.ConnectError)
    assert SECRET not in str(raised.value)


@pytest.mark.parametrize(
    "after_start", [[FOREVER], cycle([0.01, b": ping\n\n"])], ids=["silent", "chatty"]
)
def test_timeout_bounds_the_whole_run(style, server, after_start):
    events, error = style.collect(server.script(chain([sse(STARTED)], after_start)), timeout=0.7)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)
    assert "timeout of 0.7 s" in str(error)


def test_timeout_before_the_answer_begins(style, server):
    async def never(request):
        await request.body()
        await request.receive()
        return Response()

    with pytest.raises(TruncatedRunError, match="timeout"):
        style.collect(server.handle(never), timeout=0.2)


def test_deadline_of_a_finished_run_spares_the_reused_connection(server):
    seen = []
    with httpx2.Client() as client:
        quick = HttpTransport(server.script([sse(*RUN)], seen=seen), client=client, timeout=1)
        slow = HttpTransport(server.script([1.3, sse(*RUN)], seen=seen), client=client)
        with quick.run(run_input()) as events:
            assert list(events) == RUN
            with slow.run(run_input()) as later:
                assert list(later) == RUN
    assert seen[0][0].client == seen[1][0].client


def test_six_seconds_of_silence_are_no_timeout(server):
    url = server.script([sse(STARTED), 6, sse(FINISHED)])

    def run(client):
        with HttpTransport(url, client=client, connect_timeout=1).run(run_input()) as events:
            return list(events)

    async def run_async():
        async with AsyncHttpTransport(url, connect_timeout=1).run(run_input()) as events:
            return [event async for event in events]

    with httpx.Client() as client, ThreadPoolExecutor() as pool:
        waiting = pool.map(run, [None, client])
        assert [asyncio.run(run_async()), *waiting] == [RUN] * 3


DYING_SERVER = """
import asyncio, socket, sys, uvicorn
async def app(scope, receive, send):
    headers, body = [(b"content-type", sys.argv[1])], bytes.fromhex(sys.argv[2])
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": True})
    await asyncio.sleep(60)
listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="error")).run([listener])
"""


@both_wires
def test_server_killed_mid_frame(style, wire):
    command = [sys.executable, "-c", DYING_SERVER, wire.content_type, wire.body(RUN)[:-5].hex()]
    with ExitStack() as stack:
        process = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, cwd=ROOT))
        stack.callback(process.kill)
        transport = style.transport(f"http://127.0.0.1:{int(process.stdout.readline())}/")
        events = stack.enter_context(style.run(transport))
        assert next(events) == STARTED
        process.kill()
        with pytest.raises(TruncatedRunError, match="connection was lost") as raised:
            next(events)
    assert isinstance(raised.value.__cause__, httpx2.TransportError)


def endless_agent(server):
    stopped = []

    async def produce(_):
        try:
            yield STARTED
            await anyio.sleep(FOREVER)
        finally:
            stopped.append(True)

    return server.agent(produce), stopped


def test_early_break_closes_the_connection_and_stops_the_producer(style, server):
    url, stopped = endless_agent(server)
    with style.enter(getattr(httpx2, style.client_class)()) as client:
        with style.run(style.transport(url, client=client)) as events:
            assert next(events) == STARTED
        eventually(lambda: stopped and server.connection_count == 0)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
def test_cancellation_closes_the_connection(server, backend):
    url, stopped = endless_agent(server)

    async def main():
        with anyio.CancelScope() as scope:
            async with AsyncHttpTransport(url).run(run_input()) as events:
                async for _ in events:
                    scope.cancel()
        await anyio.to_thread.run_sync(eventually, lambda: stopped and not server.connection_count)
        return scope.cancelled_caught

    assert anyio.run(main, backend=backend)


def test_500_concurrent_runs_lose_no_event_and_leave_no_socket(server):
    resource = pytest.importorskip("resource")
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    arrived, all_arrived = [], asyncio.Event()

    async def produce(sent):
        arrived.append(sent["runId"])
        if len(arrived) == 500:
            all_arrived.set()
        await all_arrived.wait()
        for index in range(20):
            yield delta("text", sent["runId"], str(index))

    async def one(transport, run_id):
        async with transport.run(run_input(runId=run_id)) as events:
            return [event async for event in events]

    async def main():
        url = server.agent(produce)
        transports = [
            AsyncHttpTransport(url, protobuf=each, connect_timeout=60) for each in (False, True)
        ]
        return await asyncio.gather(*(one(transports[i % 2], str(i)) for i in range(500)))

    eventually(lambda: server.connection_count == 0)
    open_before = len(os.listdir("/dev/fd"))
    assert asyncio.run(main()) == [
        [delta("text", str(run), str(index)) for index in range(20)] for run in range(500)
    ]
    eventually(lambda: not server.connection_count and len(os.listdir("/dev/fd")) <= open_before)


@pytest.mark.parametrize("transport", [HttpTransport, AsyncHttpTransport])
@pytest.mark.parametrize(
    "settings",
    [
        *({"url": url} for url in ("", "agent.test", f"ftp://u:{SECRET}@agent.test", "http://")),
        *(
            {"url": f"http://agent.test{rest}"}
            for rest in (f":{SECRET}", ":99999", "/a b", "/\r\n")
        ),
        *({"url": url} for url in ("http://[::1", "http://999.1.1.1")),
        *(
            {"headers": {name: "x"}}
            for name in ("", f"Bearer {SECRET}", "a\r\nb", "Content-Length")
        ),
        *(
            {"headers": {"a": value}}
            for value in (f"{SECRET}\r\nb: c", f"{SECRET}\n", "é", " x", 7)
        ),
        *({"timeout": value} for value in (0, -1, 1e12, "5", float("nan"))),
        *({"connect_timeout": 0}, {"client": object()}, {"max_frame_size": 0}),
    ],
    ids=ascii,
)
def test_bad_settings_are_refused_at_construction(transport, settings):
    with pytest.raises(ConfigError) as raised:
        transport(**{"url": "http://agent.test", **settings})
    assert SECRET not in repr(raised.value)


def test_transports_satisfy_their_protocols():
    assert isinstance(HttpTransport("http://agent.test"), Transport)
    assert isinstance(AsyncHttpTransport("http://agent.test"), AsyncTransport)


def test_core_imports_no_http_client_and_no_event_loop():
    result = run_python("""
import sys, agui_codec, agui_codec.sdk, agui_codec.cli
from agui_codec.client import ReplayTransport, Session
print(Session(ReplayTransport([{"type": "RUN_ERROR", "message": ""}])).send("hi").wait().status)
print({"httpx", "httpx2", "asyncio", "anyio", "trio", "starlette"} & set(sys.modules))""")
    assert result.stdout == "failed\nset()\n"


@pytest.mark.parametrize(
    ("missing", "use", "extra"),
    [
        (
            "httpx2",
            "from agui_codec.client import HttpTransport as T; T('http://agent.test')",
            "http",
        ),
        ("starlette", "import agui_codec.starlette", "server"),
    ],
)
def test_missing_extra_says_how_to_install_it(missing, use, extra):
    result = run_python(f"import sys; sys.modules[{missing!r}] = None\n{use}")
    assert f"pip install 'agui-codec[{extra}]'" in result.stderr
