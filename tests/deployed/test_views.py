"""The manual's views on real servers, with several clients at once on both wires."""

import time
from contextlib import ExitStack, closing
from itertools import count
from typing import NamedTuple

import httpx2
import pytest

from agui_codec import read_events
from tests.deployed.agents import FLOOD_PADDING, GREETING, LAST_TOKENS, token
from tests.deployed.programs import PROXY_READ_TIMEOUT, AppServer, app_server, nginx, wait_until
from tests.support import PROTOBUF, SSE
from tests.support.runs import run_input, user

DEPLOYMENTS = [
    ("django-wsgi", "threads"),
    ("django-wsgi", "gevent"),
    ("django-asgi", "uvicorn"),
    ("django-asgi", "hypercorn"),
    ("flask", "threads"),
    ("flask", "gevent"),
    ("fastapi", "uvicorn"),
    ("fastapi", "hypercorn"),
    ("aiohttp", "aiohttp"),
    ("gateway", "uvicorn"),
    ("gateway", "hypercorn"),
]
KEEP_ALIVE = 0.25
KINDS = ["sync", "threaded", "async"]
numbers = count()

every_kind = pytest.mark.parametrize("kind", KINDS)
both_routes = pytest.mark.parametrize("route", ["direct", "nginx"])


class Deployment(NamedTuple):
    servers: list[AppServer]
    """The first runs the agents, and the last takes the clients."""
    urls: dict[str, str]


class Visitor:
    """A client with a connection of its own, which reads only when it is told to."""

    def __init__(self, url, tls, control, kind, wire):
        self.url, self.control, self.kind, self.wire = url, control, kind, wire
        self.id = f"{kind}-{wire.name}-{next(numbers)}"
        self.client = httpx2.Client(verify=tls, http2=True, timeout=10)

    def arrive(self):
        """Starts a run and reads the greeting, which only arrives if nothing holds it back."""
        body = run_input(threadId=self.id, messages=[user(self.kind)])
        headers = {"accept": self.wire.content_type}
        request = self.client.build_request("POST", self.url, json=body, headers=headers)
        response = self.client.send(request, stream=True).raise_for_status()
        assert response.headers["content-type"].startswith(self.wire.content_type)
        assert (response.http_version == "HTTP/2") == self.url.startswith("https:")
        chunks = response.iter_bytes()
        self.events = read_events(chunks, self.wire.content_type, on_warning=pytest.fail)
        assert self.next_delta() == GREETING
        assert self.record()["has_context"]

    def next_delta(self):
        event = next(each for each in self.events if "delta" in each or "message" in each)
        assert event["type"] == "TEXT_MESSAGE_CONTENT", event
        return event["delta"]

    def order(self, order):
        self.control.give_order(self.id, order)

    def record(self):
        return self.control.records([self.id])[0]

    def end(self):
        return wait_until(lambda: self.record()["end"])

    def finish(self, order="finish"):
        """Has the agent finish, and checks that every token that it sent has arrived, in order."""
        self.order(order)
        *events, last = self.events
        assert (last["type"], self.end()) == ("RUN_FINISHED", "finished")
        sent = range(1, self.record()["tokens"] + 1)
        expected = [token(number, FLOOD_PADDING) for number in sent[:-LAST_TOKENS]]
        expected += [token(number) for number in sent[-LAST_TOKENS:]]
        assert [event["delta"] for event in events if "delta" in event] == expected

    def close(self):
        self.client.close()


def stall(visitors):
    """Has the agents flood clients that do not read, until each agent is paused."""

    def are_paused():
        before = [visitor.record() for visitor in visitors]
        time.sleep(0.25)
        after = [visitor.record() for visitor in visitors]
        return before == after and all(record["tokens"] for record in after)

    for visitor in visitors:
        visitor.order("flood")
    assert wait_until(are_paused, seconds=30)
    assert not any(visitor.record()["end"] for visitor in visitors), "a whole flood was buffered"


@pytest.fixture(scope="module", params=DEPLOYMENTS, ids="-".join)
def deployment(request, database, tls):
    app, server = request.param
    with ExitStack() as stack:

        def start(app, server, *arguments, **settings):
            return stack.enter_context(app_server(app, server, database, *arguments, **settings))

        if app == "gateway":
            # Otherwise the gateway's pool would keep idle sockets, which look like leaks.
            agent = start("fastapi", "uvicorn", "--header=connection:close", keep_alive=KEEP_ALIVE)
            servers = [agent, start(app, server, agent_url=agent.url)]
        else:
            servers = [start(app, server, keep_alive=KEEP_ALIVE)]
        url = servers[-1].url
        proxy = stack.enter_context(nginx(url))
        # A server starts some things with its first request, and keeps them.
        for kind in KINDS:
            with closing(Visitor(url, tls, servers[0].control, kind, SSE)) as visitor:
                visitor.arrive()
                visitor.finish()
        yield Deployment(
            servers, {"direct": url, "nginx": proxy, "impatient": f"{proxy}impatient/"}
        )


@pytest.fixture
def visit(deployment, tls, leaving_nothing):
    """Gives a function that starts a run of each kind on each wire, and returns the visitors."""
    with ExitStack() as stack:
        for server in deployment.servers:
            stack.enter_context(leaving_nothing(server))

        def visit(route, *kinds):
            url, control = deployment.urls[route], deployment.servers[0].control
            visitors = [
                Visitor(url, tls, control, kind, wire) for kind in kinds for wire in (SSE, PROTOBUF)
            ]
            for visitor in visitors:
                stack.callback(dismiss, visitor)
                visitor.arrive()
            return visitors

        yield visit


def dismiss(visitor):
    """Ends a run that a failed test has left open, so that it does not fail the next."""
    visitor.close()
    visitor.order("finish")


@both_routes
@every_kind
def test_overlapping_runs_lose_no_event(visit, route, kind):
    visitors = visit(route, kind, kind, kind)
    for visitor in visitors:
        visitor.order("finish")
    for visitor in visitors:
        visitor.finish()


@both_routes
@every_kind
def test_leaving_stops_a_talking_agent_and_no_other(visit, route, kind):
    leaving, staying = visit(route, kind), visit(route, kind)
    for visitor in leaving:
        visitor.order("talk")
        assert visitor.next_delta() == token(1)
        visitor.close()
    assert [visitor.end() for visitor in leaving] == ["stopped", "stopped"]
    for visitor in staying:
        visitor.finish()


@every_kind
def test_leaving_stops_an_agent_that_never_waits(visit, kind):
    for visitor in visit("direct", kind):
        visitor.order("rush")
        assert visitor.next_delta() == token(1)
        visitor.close()
        assert visitor.end() == "stopped"


@both_routes
def test_leaving_stops_a_silent_agent(visit, route):
    # A sync agent can be stopped only at a yield.
    visitors = visit(route, "sync", "async")
    for visitor in visitors:
        visitor.close()
    assert [visitor.end() for visitor in visitors] == ["stopped"] * 4


@pytest.mark.parametrize(
    ("route", "kind"), [*(("direct", kind) for kind in KINDS), ("nginx", "async")]
)
def test_stalled_clients_pause_their_agents_and_then_finish_or_leave(visit, route, kind):
    leaving, staying = visit(route, kind), visit(route, kind)
    stall(leaving + staying)
    for visitor in visit(route, kind):
        visitor.finish()
    for visitor in leaving:
        visitor.close()
    assert [visitor.end() for visitor in leaving] == ["stopped", "stopped"]
    for visitor in staying:
        visitor.finish()


def test_a_silent_run_outlasts_the_read_timeout_of_a_proxy(visit):
    visitors = visit("impatient", *KINDS)
    time.sleep(PROXY_READ_TIMEOUT + 0.5)
    for visitor in visitors:
        visitor.finish()


@both_routes
@every_kind
def test_a_failed_agents_work_is_rolled_back_and_its_body_is_whole(
    visit, deployment, database, route, kind
):
    def saved():
        ids = [visitor.id for visitor in failing + saving]
        query = "SELECT thread_id FROM loaves WHERE thread_id = ANY(%s)"
        return {row[0] for row in database.execute(query, [ids])}

    failing, saving = visit(route, kind), visit(route, kind)
    for visitor in failing:
        visitor.order("fail")
        # Reading to the end raises if the body is cut off.
        assert [event["type"] for event in visitor.events] == ["RUN_ERROR"]
    for visitor in saving:
        visitor.finish("save")
    # Django has no transaction around a streaming body.
    if not deployment.servers[0].name.startswith("django"):
        expected = {visitor.id for visitor in saving}
        assert wait_until(saved, expected.issubset) == expected
