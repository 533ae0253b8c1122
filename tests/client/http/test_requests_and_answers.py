"""What every library sends, and what is made of its answer."""

import asyncio
import json
import os
import socket
import threading
import traceback
from itertools import repeat

import anyio
import httpx2
import pytest

from agui_codec import (
    DecodeError,
    FrameTooLargeError,
    HttpStatusError,
    InvalidEventError,
    ProtocolError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.client import AsyncHttpTransport, Rewriter
from agui_codec.client.http import async_io
from agui_codec.starlette import EventStreamResponse
from tests.client.http.conftest import CALLERS, only
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, RUN, SECRET, WHOLE_RUN, chunk, head
from tests.support import PROTOBUF, RECORDINGS, both_wires, collect, portable_events, sse
from tests.support.runs import FAILED, FINISHED, STARTED, delta, event, run_input, user
from tests.support.server import eventually

FOREVER = 3600


@both_wires
def test_our_client_against_our_server(via, server, wire):
    events = [
        event
        for recording in RECORDINGS[:1] + RECORDINGS[-2:]
        for event in portable_events(recording)
    ]
    content_types = []

    async def handler(request):
        response = EventStreamResponse(events)

        async def app(scope, receive, send):
            async def note(message):
                content_types.extend(
                    v for n, v in message.get("headers", []) if n == b"content-type"
                )
                await send(message)

            await response(scope, receive, note)

        return app

    assert via.collect(server.handle(handler), protobuf=wire is PROTOBUF) == (events, None)
    assert content_types == [wire.content_type.encode()]


@pytest.mark.parametrize(
    ("protobuf", "accept"),
    [(False, "text/event-stream"), (True, f"text/event-stream, {PROTOBUF.content_type}")],
)
def test_request(via, server, protobuf, accept):
    seen, warnings = [], []
    url = server.script([sse(*RUN)], seen=seen).replace("//", "//me:p%40ss@")
    activity = {"id": "a", "role": "activity", "activityType": "", "content": {}}
    sent = run_input(messages=[user("한\ud83d"), activity], parentRunId=None, extra=1)
    options = {"headers": {"X-Trace": "7", "Accept": "*/*"}, "on_warning": warnings.append}
    assert via.collect(url, sent, protobuf=protobuf, **options) == (RUN, None)
    ((request, body),) = seen
    assert body == run_input(messages=[user("한\ud83d")], protocolVersion="1.0")
    assert (request.method, request.headers.getlist("accept")) == ("POST", [accept])
    assert request.headers["content-type"] == "application/json"
    assert (request.headers["x-trace"], request.headers["authorization"]) == (
        "7",
        "Basic bWU6cEBzcw==",
    )
    assert [warning.path for warning in warnings] == ["/extra"]


def test_version_can_be_withheld_from_an_older_server(via, server):
    seen = []
    via.collect(server.script([], seen=seen), run_input(protocolVersion=None))
    assert seen[0][1] == run_input()


@pytest.mark.parametrize("content", [7, object()])
def test_malformed_input_is_never_sent(via, server, content):
    seen = []
    with pytest.raises(ProtocolError, match="run input at /messages/0/content"):
        via.collect(server.script([], seen=seen), run_input(messages=[user(content)]))
    assert seen == []


@only(CALLERS)
def test_callers_client_is_used_and_stays_open(via, server):
    seen = []
    via.configure(headers={"x-own": "1"})
    url = server.script([sse(*RUN)], seen=seen)
    assert [via.collect(url), via.collect(url)] == [(RUN, None)] * 2
    assert [request.headers["x-own"] for request, _ in seen] == ["1", "1"]


@pytest.mark.parametrize("status", [301, 303, 307])
def test_no_redirect_is_followed(via, peer, status):
    server = peer([head(status, location="/moved"), chunk(b"moved"), END], WHOLE_RUN)
    with pytest.raises(HttpStatusError, match="redirects are not followed") as raised:
        via.collect(server.url)
    error = raised.value
    assert (error.status, error.headers["location"], error.body) == (status, "/moved", "moved")
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("location", "target"),
    [
        ("/agent/", "{origin}/agent/"),
        (f"https://me:{SECRET}@127.0.0.1:1/in?code={SECRET}#{SECRET}", "https://127.0.0.1:1/in"),
        ("/in/t0ken-of-ours", "{origin}/in/[redacted]"),
        ("http://[", None),
        (None, None),
    ],
)
def test_a_refused_redirect_names_its_target_without_credentials(via, peer, location, target):
    server = peer([head(307, location=location), END])
    with pytest.raises(HttpStatusError) as raised:
        via.collect(server.url, headers={"x-token": "t0ken-of-ours"})
    named = f", which redirects to '{target.format(origin=server.url[:-1])}'" if target else ""
    expected = f"HTTP 307 from {server.url}{named} (redirects are not followed)"
    assert str(raised.value) == f"{expected}; no body could be read"


@pytest.mark.parametrize("scheme", ["https:", ""])
def test_a_refused_redirect_keeps_no_password_of_its_target(via, peer, scheme):
    location, shown = (f"{scheme}//{user}127.0.0.1:1/in?page=2" for user in (f"me:{SECRET}@", ""))
    page = '<a href="{}">moved</a> {{"see":"http://127.0.0.1","ask":"a@b"}}'
    server = peer([head(307, location=location), chunk(page.format(location).encode()), END])
    with pytest.raises(HttpStatusError) as raised:
        via.collect(server.url)
    assert (raised.value.headers["location"], raised.value.body) == (shown, page.format(shown))
    assert SECRET not in str(raised.value)


def test_refusal_with_no_body_and_a_repeated_header(via, peer):
    answer = b"HTTP/1.1 429 X\r\nContent-Length: 0\r\nVary: a\r\nVary: b\r\n\r\n"
    with pytest.raises(HttpStatusError, match="HTTP 429") as raised:
        via.collect(peer([answer]).url)
    assert (raised.value.headers, raised.value.body) == (
        {"content-length": "0", "vary": "a, b"},
        "",
    )


def test_connection_closed_with_no_answer_is_not_retried(via, peer):
    server = peer(WHOLE_RUN, [CLOSE], WHOLE_RUN)
    via.collect(server.url)
    with pytest.raises(TransportError, match="could not be started"):
        via.collect(server.url)
    assert len(server.requests) == 2


def test_large_request_and_an_escaped_query_arrive_unchanged(via, peer):
    server = peer(WHOLE_RUN)
    sent = run_input(messages=[user("x" * 300_000)], protocolVersion="1.0")
    assert via.collect(f"{server.url[:-1]}?sig=a%2Fb%3D", sent) == (RUN, None)
    assert server.requests[0].startswith(b"POST /?sig=a%2Fb%3D HTTP/1.1")
    assert json.loads(server.requests[0].partition(b"\r\n\r\n")[2]) == sent


def test_decoder_options(via, server):
    assert type(via.collect(server.script([sse(*RUN)]), max_frame_size=9)[1]) is FrameTooLargeError


def test_401_hides_the_credentials_that_the_server_echoes(via, server):
    body = f"bad token {SECRET}, key k3y-in-query, password pa55word".encode()
    url = server.script([body], 401, www_authenticate=f"Bearer {SECRET}")
    url = url.replace("//", "//me:pa55word@") + "?api_key=k3y-in-query"
    transport = via.transport(url, headers={"Authorization": f"Bearer {SECRET}"})
    with pytest.raises(HttpStatusError) as raised, via.style.run(transport):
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
@only(CALLERS)
def test_secret_of_the_callers_client_is_hidden_in_any_form(via, server, echo):
    via.configure(headers={"x-token": f"{SECRET}/1"})
    with pytest.raises(HttpStatusError) as raised:
        via.collect(server.script([echo.encode()], 401))
    assert SECRET[:6] not in raised.value.body


def test_secret_in_the_query_of_the_callers_client_is_hidden(style, server):
    client = getattr(httpx2, style.client_class)(params={"token": SECRET})
    with style.enter(client), pytest.raises(HttpStatusError) as raised:
        style.collect(server.script([SECRET.encode()], 401), client=client)
    assert raised.value.body == "[redacted]"


@only(CALLERS)
def test_malformed_header_of_the_callers_client_is_not_shown(via, peer):
    via.configure(headers={"x-token": f"{SECRET}\n"})
    with pytest.raises(TransportError) as raised:
        via.collect(peer(WHOLE_RUN).url)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def test_endless_error_body_is_cut(via, server):
    with pytest.raises(HttpStatusError) as raised:
        via.collect(server.script(repeat("é".encode() * 100), 500))
    assert raised.value.body == "é" * 2048


@pytest.mark.parametrize("content_type", ["text/html", "application/json"])
def test_200_that_is_no_stream(via, server, content_type):
    with pytest.raises(DecodeError, match=f"{content_type}.*starts with '<h1>Sign in"):
        via.collect(server.script([b"<h1>Sign in"], content_type=content_type))


@pytest.mark.parametrize("content_type", [None, "text/plain", "text/html, text/event-stream"])
def test_stream_whose_content_type_is_untidy(via, server, content_type):
    body = b'data: {"type":"A"}\n\n'
    assert via.collect(server.script([body], content_type=content_type)) == ([{"type": "A"}], None)


@pytest.mark.parametrize("content_type", [None, "text/plain", "text/event-stream"])
def test_200_with_an_error_text_hides_the_credentials_that_it_echoes(via, peer, content_type):
    text = f"\n\nerror: bad token {SECRET}\nTry again.".encode()
    script = [head(content_type=content_type), chunk(text[:22]), 0.01, chunk(text[22:]), END]
    transport = via.transport(peer(script, script).url, headers={"x-token": SECRET})
    with via.style.run(transport) as events:
        errors = [collect(events)[1]]
    with pytest.raises(DecodeError) as raised:
        via.style.wait(via.style.session(transport).send("Hello"))
    for error in [*errors, raised.value]:
        assert str(error).endswith("the first is 'error: bad token [redacted]'")
        assert SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize("start", [b"\xef\xbb\xbf", f"{SECRET}\n{'x' * 9000}\r".encode()], ids=len)
def test_events_that_hold_a_credential_are_not_taken_for_an_error_text(via, peer, start):
    echo = delta("text", "m", SECRET)
    body = sse(echo)
    script = [head(content_type=None), chunk(start + body[:2]), 0.01, chunk(body[2:]), END]
    assert via.collect(peer(script).url, headers={"x-token": SECRET}) == ([echo], None)


# A token as long as a JWT is always clipped where a message quotes it.
TOKEN = f"{SECRET}/{'x' * 200}"
POINTER = "/" + TOKEN.replace("/", "~1")
ECHOES = {
    "invalid frame": b"data: bad token %b\n\n" % TOKEN.encode(),
    "run error": sse(FAILED | {"message": f"bad token {TOKEN}"}),
    "unknown error": sse({"type": "error", "message": f"bad token {TOKEN}"}),
    "breach": sse(delta("text", TOKEN)),
    "unknown field": sse(FINISHED | {TOKEN: 1}),
    "failed patch": sse(event("STATE_DELTA", delta=[{"op": "remove", "path": POINTER}])),
}


@pytest.mark.parametrize("wrap", [lambda same: same, Rewriter.wrap], ids=["plain", "wrapped"])
@pytest.mark.parametrize("echo", ECHOES)
def test_session_hides_the_credentials_that_a_stream_echoes(style, peer, echo, wrap):
    server, warnings = peer([*FALLS_SILENT, chunk(ECHOES[echo]), END]), []
    transport = style.transport(server.url, headers={"Authorization": f"Bearer {TOKEN}"})
    run = style.session(wrap(transport), on_warning=warnings.append).send("Hello")
    collect(style.each(run))
    shown = [*map(repr, warnings)]
    if run.error is not None:
        shown += [*traceback.format_exception(run.error), repr(vars(run.error))]
    assert "[redacted]" in str(shown)
    assert SECRET[:6] not in str(shown)


def test_session_removes_only_a_urls_user_from_what_the_agent_says(style, peer):
    said = "//@ts-ignore in https://{}cdn.test/npm//react@19"
    failure = FAILED | {"message": f"bad {said.format('me:word@')}"}
    server = peer([*FALLS_SILENT, chunk(sse(failure)), END])
    run = style.session(style.transport(server.url)).send("Hello")
    collect(style.each(run))
    assert str(run.error) == f"the agent failed: 'bad {said.format('')}'"


def test_code_of_a_failed_run_stays_as_it_was_sent(style, peer):
    server = peer([*FALLS_SILENT, chunk(sse(FAILED | {"code": "premium_required"})), END])
    run = style.session(style.transport(server.url, headers={"Cookie": "plan=premium"})).send("Hi")
    collect(style.each(run))
    assert run.error.code == "premium_required"


def test_error_that_leaves_a_transports_block_hides_the_credentials(style, peer):
    server = peer([head(), chunk(ECHOES["invalid frame"]), END])
    transport = style.transport(server.url, headers={"x-token": TOKEN})
    with pytest.raises(InvalidEventError) as raised, style.run(transport) as events:
        next(events)["type"]
    assert SECRET[:6] not in str(raised.value)
    assert raised.value.payload == "bad token [redacted]"


@pytest.mark.parametrize("status", [102, 103])
def test_interim_response_is_passed_over_or_named(via, peer, status):
    interim = head(status, content_type=None, transfer_encoding=None)
    is_late = via.library in ("own", "requests") and not via.call
    server = peer([interim] if is_late else [interim, *WHOLE_RUN], WHOLE_RUN)
    if is_late:
        with pytest.raises(HttpStatusError, match=f"HTTP {status} .* interim response.* httpx"):
            via.collect(server.url)
    assert via.collect(server.url) == (RUN, None)
    # On the same connection, a run could have read the late answer to the one before it.
    assert len(server.connections) == 1 + is_late


def test_a_corrupt_chunk_ends_the_run(via, peer, monkeypatch):
    monkeypatch.setattr(async_io, "_LONGEST_SLEEP", 0.02)
    has_begun = threading.Event()
    server = peer([*FALLS_SILENT, has_begun, 0.1, b"HTTP/1.1 500 X\r\n\r\n", CLOSE])
    with via.run(server.url, timeout=8) as events:
        has_begun.set()
        received, error = collect(events)
    assert (received, type(error)) == ([STARTED], TruncatedRunError)
    assert "the connection was lost" in str(error)


def test_refused_connection(via):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/"
        with pytest.raises(TransportError, match="could not be started") as plain:
            via.collect(url)
        with pytest.raises(TransportError, match="could not be started") as with_query:
            via.collect(f"{url}?k={SECRET}|")
    assert "Connect" in type(plain.value.__cause__).__name__
    assert SECRET not in "".join(traceback.format_exception(with_query.value))


def test_answer_that_is_not_http_does_not_show_the_query(via, peer):
    with pytest.raises(TransportError) as raised:
        via.collect(peer([b"nonsense\r\n\r\n", CLOSE]).url + f"?k={SECRET}")
    assert SECRET not in "".join(traceback.format_exception(raised.value))


def endless_agent(server):
    stopped = []

    async def produce(_):
        try:
            yield STARTED
            await anyio.sleep(FOREVER)
        finally:
            stopped.append(True)

    return server.agent(produce), stopped


def test_early_break_stops_the_producer(via, server):
    url, stopped = endless_agent(server)
    with via.run(url) as events:
        assert next(events) == STARTED
    eventually(lambda: stopped and server.connection_count == 0)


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
        url = server.agent(produce, check=False)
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
