"""`RelayResponse` as an ASGI application, before an upstream that sends exactly the given bytes."""

import gc
import gzip
import json
import threading
from contextlib import AsyncExitStack, ExitStack, nullcontext
from math import inf
from weakref import WeakSet

import aiohttp
import anyio
import httpx2
import pytest
from starlette.background import BackgroundTask
from starlette.middleware.base import BaseHTTPMiddleware

from agui_codec import ConfigError, ProtocolError, Relay, SecretRedactor
from agui_codec.client import AsyncHttpTransport, HttpTransport
from agui_codec.starlette import RelayResponse
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, RUN, WHOLE_RUN, Peer, chunk, head
from tests.support import PROTOBUF, SSE, both_wires, sse
from tests.support.runs import FINISHED, STARTED, event, read, run_input, user

NOWHERE = "http://127.0.0.1:9/"
CLIENTS = {
    "default": ("asyncio", None),
    "default on trio": ("trio", None),
    "aiohttp": ("asyncio", aiohttp.ClientSession),
    "httpx2": ("asyncio", httpx2.AsyncClient),
}


class Visit:
    """A client of the gateway, and what the gateway's `on_end` has been given."""

    def __init__(self, wire=SSE, writes_before_stalling=inf):
        self.wire, self.body, self.is_whole, self.ended = wire, b"", False, []
        self.status, self.headers = None, {}
        self.has_left, self.may_go_on = anyio.Event(), anyio.Event()
        self._writes_left = writes_before_stalling

    async def call(self, transport, sent=None, **options):
        options.setdefault("on_end", self.ended.append)
        headers = [(b"accept", self.wire.content_type.encode()), (b"cookie", b"the=clients")]
        response = RelayResponse(transport, sent or run_input(), **options)
        await response({"type": "http", "headers": headers}, self.receive, self.send)
        return self

    async def receive(self):
        await self.has_left.wait()
        return {"type": "http.disconnect"}

    async def send(self, message):
        if message["type"] == "http.response.start":
            self.status, self.headers = message["status"], dict(message["headers"])
            return
        self._writes_left -= 1
        if self._writes_left < 0:
            await self.may_go_on.wait()
        self.body, self.is_whole = self.body + message["body"], not message["more_body"]

    @property
    def events(self):
        assert self.is_whole
        return read(self.body, self.wire.content_type).events

    @property
    def relay(self):
        (relay,) = self.ended
        return relay


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.005)


@pytest.fixture(params=CLIENTS)
def with_upstream(request):
    """Gives a function that runs `test(transport, upstream)` on the client's event loop."""
    backend, client_class = CLIENTS[request.param]

    def run(test, *scripts, **options):
        async def main():
            async with AsyncExitStack() as stack:
                client = client_class and await stack.enter_async_context(client_class())
                # aiohttp keeps no cookies of a host that is named by its address.
                url = f"http://localhost:{upstream.port}/"
                with anyio.fail_after(60):
                    return await test(AsyncHttpTransport(url, client=client, **options), upstream)

        upstream = peers.enter_context(Peer(scripts))
        return anyio.run(main, backend=backend)

    with ExitStack() as peers:
        yield run


def one_visit(wire=SSE, **options):
    return lambda transport, upstream: Visit(wire).call(transport, **options)


@both_wires
@pytest.mark.parametrize("theirs", [SSE, PROTOBUF], ids=["from sse", "from protobuf"])
def test_compressed_run_is_relayed_and_can_be_billed(with_upstream, wire, theirs):
    run = [
        STARTED,
        event("CUSTOM", name="a.b", value=1),
        FINISHED | {"usage": [{"inputTokens": 3}]},
    ]
    start = head(content_type=theirs.content_type, content_encoding="gzip", x_secret=1)
    script = [start, chunk(gzip.compress(theirs.body(run))), END]
    visit = with_upstream(one_visit(wire, headers={"x-own": "1"}), script, protobuf=True)
    assert (visit.status, visit.body, visit.is_whole) == (200, wire.body(run), True)
    assert visit.headers[b"content-type"] == wire.content_type.encode()
    assert (visit.headers[b"x-own"], b"x-secret" in visit.headers) == (b"1", False)
    relay = visit.relay
    assert (relay.status, relay.usage, relay.event_count) == ("success", [{"inputTokens": 3}], 3)


def test_agent_gets_the_input_as_it_is_and_only_the_headers_of_its_run(with_upstream):
    activity = {"id": "a", "role": "activity", "activityType": "A", "content": {}}
    sent = run_input(messages=[activity, user("é")])

    async def two_users(transport, upstream):
        await Visit().call(transport, sent, upstream_headers={"X-User": "ann"})
        await Visit().call(transport, sent)
        return [request.partition(b"\r\n\r\n")[::2] for request in upstream.requests]

    sets_a_cookie = [head(set_cookie="user=ann"), *WHOLE_RUN[1:]]
    first, second = with_upstream(two_users, sets_a_cookie, WHOLE_RUN, headers={"x-key": "k"})
    assert json.loads(first[1]) == json.loads(second[1]) == sent
    assert (b"x-user: ann" in first[0].lower(), b"ann" in second[0]) == (True, False)
    assert b"x-key: k" in second[0].lower()
    assert b"cookie" not in (first[0] + second[0]).lower()


@pytest.mark.parametrize(
    ("script", "options", "status", "ending"),
    [
        ([head(429), chunk(b"sk-" + b"secret" * 5), END], {}, 429, "unsent"),
        ([CLOSE], {}, 502, "unsent"),
        ([head(204, transfer_encoding=None)], {}, 502, "unsent"),
        ([], {"idle_timeout": 0.2}, 504, "truncated"),
    ],
)
def test_refusal(with_upstream, script, options, status, ending):
    redactor = SecretRedactor(prefixes=["sk-"])
    visit = with_upstream(one_visit(middleware=[redactor]), script, **options)
    assert (visit.status, visit.is_whole, visit.relay.status) == (status, True, ending)
    assert "secret" not in repr([visit.body, visit.relay.error, vars(visit.relay.error)])


@both_wires
@pytest.mark.parametrize(
    ("last_steps", "options", "code"),
    [
        ([chunk(b'data: {"type":"CUS'), CLOSE], {}, "truncated"),
        ([chunk(sse(STARTED))], {}, "upstream_invalid"),
        ([], {"idle_timeout": 0.5}, "truncated"),
    ],
    ids=["dies", "invalid", "stalls"],
)
def test_failure_within_the_stream(with_upstream, wire, last_steps, options, code):
    async def test(transport, upstream):
        visit = await Visit(wire).call(transport)
        await until(lambda: upstream.connections[0].fileno() == -1)
        return visit

    visit = with_upstream(test, [*FALLS_SILENT, *last_steps], **options)
    first, last = visit.events
    assert (visit.status, first, last["code"]) == (200, STARTED, code)
    assert visit.relay.status == ("truncated" if code == "truncated" else "rejected")


@both_wires
def test_silent_agents_client_gets_keep_alives(with_upstream, wire):
    has_waited = threading.Event()

    async def test(transport, upstream):
        visit = Visit(wire)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: visit.call(transport, keep_alive=0.01))
            await until(lambda: visit.body.endswith(wire.keep_alive * 2))
            has_waited.set()
        return visit

    assert with_upstream(test, [*FALLS_SILENT, has_waited, chunk(sse(FINISHED)), END]).events == RUN


@pytest.mark.parametrize("how", ["leaves", "is cancelled"])
@pytest.mark.parametrize(
    ("script", "last_byte", "ending"),
    [
        ([], b"", "truncated"),
        (FALLS_SILENT, sse(STARTED), "truncated"),
        (WHOLE_RUN[:2], sse(*RUN), "success"),
    ],
    ids=["unanswered", "silent", "finished"],
)
def test_upstream_is_closed_when_the_client_goes(with_upstream, how, script, last_byte, ending):
    async def test(transport, upstream):
        visit = Visit()

        async def on_end(relay):
            await anyio.sleep(0)
            visit.ended.append(relay)

        async with anyio.create_task_group() as tasks:
            tasks.start_soon(lambda: visit.call(transport, on_end=on_end))
            await until(lambda: upstream.requests and visit.body == last_byte)
            visit.has_left.set() if how == "leaves" else tasks.cancel_scope.cancel()
        await until(lambda: upstream.connections[0].fileno() == -1)
        return visit

    visit = with_upstream(test, script)
    assert visit.relay.status == ending
    assert ("cancelled" in str(visit.relay.error)) == (how != "leaves" and ending != "success")
    assert visit.status == (200 if script else 499 if how == "leaves" else None)


def test_http_middleware_gets_a_response_though_the_client_left_first(with_upstream):
    async def test(transport, upstream):
        async def note_status(request, call_next):
            response = await call_next(request)
            statuses.append(response.status_code)
            return response

        visit, statuses = Visit(), []
        app = BaseHTTPMiddleware(RelayResponse(transport, run_input()), note_status)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(app, {"type": "http", "headers": []}, visit.receive, visit.send)
            await until(lambda: upstream.requests)
            visit.has_left.set()
        return statuses

    assert with_upstream(test, []) == [499]


@pytest.mark.parametrize("failing_write", ["event", "keep-alive"])
@pytest.mark.parametrize("error_class", [ConnectionResetError, FileNotFoundError, ValueError])
def test_write_that_fails_ends_the_run_and_is_its_error(with_upstream, failing_write, error_class):
    class Failing(Visit):
        async def send(self, message):
            if "body" in message and (self.body or failing_write == "event"):
                raise error_class
            await super().send(message)

    async def test(transport, upstream):
        visit = Failing()
        with pytest.raises(ValueError) if error_class is ValueError else nullcontext():  # noqa: PT011
            await visit.call(transport, keep_alive=0.05)
        await until(lambda: upstream.connections[0].fileno() == -1)
        return visit

    relay = with_upstream(test, FALLS_SILENT).relay
    assert (relay.status, type(relay.error)) == ("truncated", error_class)


@pytest.mark.parametrize("token", ["s3cr3t-t0ken", "s3cr3t" * 50])
def test_runs_own_credentials_are_not_in_its_error(with_upstream, token):
    visit = one_visit(upstream_headers={"Authorization": f"Bearer {token}"})
    error = with_upstream(visit, [*FALLS_SILENT, chunk(sse(f"bad token {token}"))]).relay.error
    assert "bad token" in str(error)
    assert "s3cr3t" not in repr([error, vars(error)])


def test_slow_client_slows_the_upstream(with_upstream):
    flood, sent_count = chunk(sse(event("CUSTOM", name="a.b", value="x" * 2**20))), 0

    def script():
        nonlocal sent_count
        yield from FALLS_SILENT
        for _ in range(200):
            yield flood
            sent_count += 1

    async def test(transport, upstream):
        visit, counts = Visit(writes_before_stalling=1), [0]
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(visit.call, transport)
            while not counts[-1] or counts[-3:] != [sent_count] * 3:
                await anyio.sleep(0.05)
                counts.append(sent_count)
            visit.has_left.set()

    with_upstream(test, script())
    assert sent_count < 50  # The system's buffers hold a few megabytes.


def test_finished_run_does_not_wait_for_the_collector(with_upstream):
    async def test(transport, upstream):
        relays = WeakSet()
        await Visit().call(transport, on_end=relays.add)
        await until(lambda: not relays)

    gc.disable()
    try:
        with_upstream(test, WHOLE_RUN)
    finally:
        gc.enable()


def test_failure_is_logged_unless_on_end_takes_it(with_upstream, caplog):
    with_upstream(one_visit(), [head(500), END])
    assert caplog.messages == []
    with_upstream(one_visit(on_end=None), [head(500), END])
    assert ["HTTP 500" in each for each in caplog.messages] == [True]


def test_background_task_runs_unless_the_run_failed(with_upstream):
    ran = []
    for name, script in (
        ("refused", [head(500), END]),
        ("cut", [*FALLS_SILENT, END]),
        ("whole", WHOLE_RUN),
    ):
        with_upstream(one_visit(background=BackgroundTask(ran.append, name)), script)
    assert ran == ["whole"]


@pytest.mark.parametrize("script", [WHOLE_RUN, [head(500), END]], ids=["answered", "refused"])
def test_a_run_makes_one_relay(with_upstream, script, monkeypatch):
    def new_relay(*arguments, **options):
        made.append(Relay(*arguments, **options))
        return made[-1]

    made = []
    monkeypatch.setattr("agui_codec.starlette.Relay", new_relay)
    with_upstream(one_visit(), script)
    assert len(made) == 1


def test_transports_limit_on_frames_applies(with_upstream):
    visit = with_upstream(one_visit(), WHOLE_RUN, max_frame_size=10)
    assert visit.events[-1]["code"] == "upstream_invalid"


@pytest.mark.parametrize(
    ("transport", "options", "error_class"),
    [
        (HttpTransport(NOWHERE), {}, ConfigError),
        (AsyncHttpTransport(NOWHERE, keep_raw=False), {}, ConfigError),
        (AsyncHttpTransport(NOWHERE), {"types": {"TEXT"}}, ConfigError),
        (AsyncHttpTransport(NOWHERE), {"max_frame_size": 0}, ConfigError),
        (
            AsyncHttpTransport(NOWHERE),
            {"types": {"RAW"}, "middleware": [SecretRedactor(prefixes=["sk-"])]},
            ConfigError,
        ),
        (AsyncHttpTransport(NOWHERE), {"upstream_headers": {"a": "b\r\nc: d"}}, ConfigError),
        (AsyncHttpTransport(NOWHERE), {"run_input": {"threadId": 1}}, ProtocolError),
    ],
)
def test_misuse_is_refused_in_the_view(transport, options, error_class):
    with pytest.raises(error_class):
        RelayResponse(transport, **{"run_input": run_input(), **options})
