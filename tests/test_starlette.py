import asyncio
import logging
import threading
from contextlib import ExitStack
from contextvars import ContextVar
from itertools import count
from typing import Annotated

import anyio
import fastapi
import httpx2
import pytest
from ag_ui import core
from fastapi import Depends, FastAPI, Request
from pydantic import TypeAdapter
from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import PlainTextResponse

from agui_codec import ConfigError, decode_events
from agui_codec.cli.mock_agent import mock_agent
from agui_codec.events import Event, RunAgentInput
from agui_codec.starlette import EventStreamResponse, read_run_input
from tests.server.doors import async_source, sync_source
from tests.support import PROTOBUF, SSE, both_wires
from tests.support.runs import FAILED, FINISHED, STARTED, run_input, user
from tests.support.server import eventually

RUN = [STARTED, FINISHED]
TICK = {"type": "CUSTOM", "name": "acme.tick", "value": 1}


@pytest.fixture(scope="module")
def client():
    with httpx2.Client(timeout=30, limits=httpx2.Limits(max_keepalive_connections=0)) as client:
        yield client


def post(client, url, accept=SSE.content_type):
    response = client.post(url, json=run_input(), headers={"accept": accept})
    return response, list(decode_events(response.content, response.headers["content-type"]))


@pytest.mark.parametrize(
    ("accept", "options", "wire"),
    [
        (SSE.content_type, {}, SSE),
        (PROTOBUF.content_type, {}, PROTOBUF),
        ("*/*", {}, SSE),
        ("*/*", {"wildcards": True}, PROTOBUF),
        (PROTOBUF.content_type, {"protobuf": False}, SSE),
    ],
)
def test_negotiation_and_headers(server, client, accept, options, wire):
    models = [core.RunStartedEvent(thread_id="t", run_id="r"), FINISHED]
    url = server.agent(lambda _: models, headers={"Vary": "Origin", "X-Own": "1"}, **options)
    response, events = post(client, url, accept)
    assert (response.content, events) == (wire.body(RUN), RUN)
    names = ["content-type", "vary", "cache-control", "x-accel-buffering", "x-own"]
    values = [wire.content_type, "Origin, Accept", "no-cache", "no", "1"]
    assert [response.headers[name] for name in names] == values


def test_a_header_may_be_given_twice():
    cookies = Headers(raw=[(b"set-cookie", b"a=1"), (b"set-cookie", b"b=2")])
    assert EventStreamResponse([], headers=cookies).headers.getlist("set-cookie") == ["a=1", "b=2"]


@both_wires
@pytest.mark.parametrize("is_async", [False, True])
def test_each_event_is_sent_at_once(server, client, wire, is_async):
    received = threading.Event()

    def produce(_):
        yield STARTED
        yield FINISHED if received.wait(30) else FAILED

    async def produce_async(_):
        yield STARTED
        yield FINISHED if await anyio.to_thread.run_sync(received.wait, 30) else FAILED

    url = server.agent(produce_async if is_async else produce)
    with client.stream(
        "POST", url, json=run_input(), headers={"accept": wire.content_type}
    ) as response:
        events = decode_events(response.iter_bytes(), wire.content_type)
        assert next(events) == STARTED
        received.set()
        assert list(events) == [FINISHED]


@both_wires
def test_keep_alives(server, client, wire):
    async def produce(_):
        yield STARTED
        await anyio.sleep(0.05)
        yield FINISHED

    response, events = post(client, server.agent(produce, keep_alive=0.002), wire.content_type)
    assert (events, wire.keep_alive in response.content) == (RUN, True)


@pytest.mark.parametrize("is_async", [False, True])
def test_burst_stops_quietly_when_the_client_leaves(server, client, caplog, is_async):
    stopped = []

    def produce(_):
        try:
            yield STARTED
            yield from (TICK for _ in count())
        finally:
            stopped.append(True)

    async def produce_async(_):
        try:
            yield STARTED
            while True:
                yield TICK
        finally:
            stopped.append(True)

    url = server.agent(produce_async if is_async else produce)
    with client.stream("POST", url, json=run_input()) as response:
        assert next(response.iter_bytes())
    eventually(lambda: stopped == [True])
    assert caplog.messages == []


@pytest.mark.parametrize("leaves", [True, False])
def test_producer_with_its_own_tasks_and_async_cleanup(server, client, caplog, leaves):
    cleaned = []

    async def produce(_):
        try:
            async with anyio.create_task_group():
                yield STARTED
                if leaves:
                    await anyio.sleep(3600)
                yield {"type": "RAW", "event": object()}
        finally:
            await anyio.sleep(0.01)
            cleaned.append(True)

    with client.stream("POST", server.agent(produce, protobuf=False), json=run_input()) as response:
        events = decode_events(response.iter_bytes())
        assert next(events) == STARTED
        assert leaves or [event["type"] for event in events] == ["RUN_ERROR"]
    eventually(lambda: cleaned)
    logged = [record.message for record in caplog.records if record.name == "agui_codec"]
    assert ["/event" in message for message in logged] == [True] * (not leaves)


@pytest.mark.parametrize("moment", ["burst", "stalled write", "wait", "finish"])
def test_finally_may_await_whenever_the_client_leaves(server, client, moment):
    saved, has_left = [], threading.Event()

    async def produce(_):
        try:
            yield STARTED
            while moment in ("burst", "stalled write"):
                yield TICK | {"value": "x" * (1 if moment == "burst" else 2**22)}
            if moment == "wait":
                await anyio.sleep_forever()
            yield FINISHED
        finally:
            while not has_left.is_set():
                await anyio.sleep(0.001)
            await anyio.sleep(0.05)
            saved.append(True)

    with client.stream("POST", server.agent(produce, protobuf=False), json=run_input()) as response:
        events = decode_events(response.iter_bytes())
        assert next(events) == STARTED
        assert moment != "finish" or next(events) == FINISHED
    has_left.set()
    eventually(lambda: saved)


def test_failed_start_closes_the_producer():
    closed = []

    async def produce():
        try:
            yield STARTED
        finally:
            closed.append(True)

    async def send(message):
        raise ConnectionResetError

    async def main():
        events = produce()
        await anext(events)
        with pytest.raises(ConnectionResetError):
            await EventStreamResponse(events)({"type": "http", "headers": []}, None, send)
        assert closed == [True]

    asyncio.run(main())


def test_blocked_sync_producers_starve_nobody(server, client):
    waiting, release = [], threading.Event()

    def produce(_):
        waiting.append(True)
        release.wait(60)
        yield RUN

    async def unrelated(request):
        return PlainTextResponse(await anyio.to_thread.run_sync(str, "free"))

    url = server.agent(produce)
    with ExitStack() as stack:
        stack.callback(release.set)
        for _ in range(50):
            stack.enter_context(client.stream("POST", url, json=run_input()))
        eventually(lambda: len(waiting) == 50)
        assert client.get(server.handle(unrelated)).text == "free"


@both_wires
def test_gzip_middleware_holds_nothing_back(server, client, wire):
    received = threading.Event()

    def produce():
        yield STARTED
        yield FINISHED if received.wait(5) else FAILED

    url = server.mount(GZipMiddleware(EventStreamResponse(produce()), minimum_size=1))
    headers = {"accept": wire.content_type, "accept-encoding": "gzip"}
    with client.stream("POST", url, headers=headers) as response:
        events = decode_events(response.iter_bytes(), wire.content_type)
        assert next(events) == STARTED
        received.set()
        assert list(events) == [FINISHED]


def test_checks_can_be_turned_off(server, client):
    assert post(client, server.agent(lambda _: [TICK]))[1][0]["type"] == "RUN_ERROR"
    assert post(client, server.agent(lambda _: [TICK], check=False))[1] == [TICK]


def test_mock_agent_serves_a_broken_recording(server, client):
    assert post(client, server.mount(mock_agent([TICK], 0, protobuf=True)))[1] == [TICK]


def test_fastapi_documents_the_endpoint_and_takes_our_types(server, client):
    app = FastAPI()

    @app.post("/{path}", response_class=EventStreamResponse)
    async def agent(sent: RunAgentInput):
        return EventStreamResponse([STARTED | {"input": sent}, FINISHED])

    operation = app.openapi()["paths"]["/{path}"]["post"]
    assert list(operation["responses"]["200"]["content"]) == [SSE.content_type]
    assert post(client, server.mount(app))[1][0]["input"] == run_input()
    assert TypeAdapter(Event).validate_python(TICK) == TICK


@pytest.mark.skipif(not hasattr(fastapi, "sse"), reason="this FastAPI has no yielding endpoints")
def test_fastapi_endpoint_that_yields(server, client):
    app = FastAPI()

    @app.post("/{path}", response_class=EventStreamResponse)
    async def agent():
        yield RUN

    assert post(client, server.mount(app))[1] == RUN


def test_response_on_trio():
    async def produce():
        for event in RUN:
            yield event

    async def main():
        transport = httpx2.ASGITransport(EventStreamResponse(produce(), protobuf=False))
        async with httpx2.AsyncClient(transport=transport) as in_process:
            return (await in_process.post("http://agent.test")).content

    assert anyio.run(main, backend="trio") == SSE.body(RUN)


def broken(error):
    raise RuntimeError("the handler failed too")


@both_wires
@pytest.mark.parametrize(
    ("last", "options", "message"),
    [
        (OSError("password=hunter2"), {}, "The agent failed."),
        ({"type": "RAW", "event": object()}, {}, "The agent failed."),
        (OSError("no flour"), {"describe_error": str}, "no flour"),
        (OSError("no flour"), {"describe_error": broken}, "The agent failed."),
    ],
)
def test_exception_is_logged_and_becomes_run_error(
    server, client, caplog, wire, last, options, message
):
    async def produce(_):
        yield STARTED
        if isinstance(last, Exception):
            raise last
        yield last
        yield FINISHED

    with caplog.at_level(logging.ERROR, "agui_codec"):
        _, events = post(client, server.agent(produce, **options), wire.content_type)
    assert events == [STARTED, {"type": "RUN_ERROR", "message": message}]
    assert caplog.records[0].exc_info


def test_producers_own_run_error_is_not_repeated(server, client):
    def produce(_):
        yield FAILED
        raise OSError

    assert post(client, server.agent(produce))[1] == [FAILED]


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("last", "outcome"),
    [(FINISHED, "commit"), (LookupError(), "LookupError"), ({"type": "RAW"}, "ProtocolError")],
)
def test_a_dependency_sees_a_failure_and_the_body_is_whole(server, client, is_async, last, outcome):
    app, outcomes, background = FastAPI(), [], []

    def transaction():
        try:
            yield
        except Exception as error:
            outcomes.append(type(error).__name__)
            raise
        outcomes.append("commit")

    @app.post("/{path}", dependencies=[Depends(transaction)])
    async def agent():
        source = (async_source if is_async else sync_source)([STARTED, last])
        return EventStreamResponse(source, background=BackgroundTask(background.append, True))

    _, events = post(client, server.mount(app))
    eventually(lambda: outcomes)
    has_failed = last is not FINISHED
    assert events[-1]["type"] == ("RUN_ERROR" if has_failed else "RUN_FINISHED")
    assert (outcomes, bool(background)) == ([outcome], not has_failed)


@pytest.mark.parametrize("is_async", [False, True])
def test_the_producer_has_the_context_of_a_def_view(server, client, is_async):
    app, tenant = FastAPI(), ContextVar("tenant")

    def produce():
        yield [STARTED, TICK | {"value": tenant.get(None)}, FINISHED]

    @app.post("/{path}")
    def agent():
        tenant.set("acme")
        return EventStreamResponse(async_source(produce()) if is_async else produce())

    assert post(client, server.mount(app))[1][1]["value"] == "acme"


def test_background_task_runs_afterwards(server, client):
    done = []
    post(client, server.agent(lambda _: RUN, background=BackgroundTask(done.append, True)))
    eventually(lambda: done == [True])


def test_unusable_keep_alive():
    with pytest.raises(ConfigError, match="keep_alive"):
        EventStreamResponse([], keep_alive=0)


@pytest.fixture(scope="module")
def fastapi_url(server):
    app = FastAPI()

    async def small_input(request: Request):
        return await read_run_input(request, max_size=10_000)

    @app.post("/{path}")
    async def agent(sent: Annotated[RunAgentInput, Depends(small_input)]):
        return EventStreamResponse([STARTED | {"input": sent}, FINISHED])

    return server.mount(app)


def test_input_is_enforced_for_the_producer(client, fastapi_url):
    sent = run_input(messages=[user("hi") | {"name": None}], extra=1, state={"k": None})
    started, _ = decode_events(client.post(fastapi_url, json=sent).content)
    assert started["input"] == run_input(messages=[user("hi")], state={"k": None})


@pytest.mark.parametrize(
    ("body", "content_type", "status", "cause"),
    [
        (b"{oops", "application/json", 400, "not JSON"),
        (b"\xff", "application/json", 400, "not UTF-8"),
        (b"[" * 9000, "application/json", 400, "deeper than 128"),
        (b" " * 10_001, "application/json", 413, "larger than 10000"),
        (b"{}", "text/plain", 415, "application/json"),
        (b"null", "Application/JSON; charset=utf-8", 422, "expected an object"),
        (b'{"threadId":"t","runId":["\\ud83d"]}', "application/json", 422, "/runId"),
        (b'{"thread_id":"t"}', "application/json", 422, "/runId"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_an_http_error_and_no_stream(
    client, fastapi_url, body, content_type, status, cause
):
    response = client.post(fastapi_url, content=body, headers={"content-type": content_type})
    assert response.status_code == status
    assert cause in response.json()["detail"]
