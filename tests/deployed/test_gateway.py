"""The manual's gateway on real servers, before upstreams that refuse, stall and die."""

import queue
import threading
import time
from contextlib import ExitStack

import httpx2
import pytest

from agui_codec import read_events
from tests.client.http.peer import CLOSE, END, FALLS_SILENT, RUN, WHOLE_RUN, Peer, chunk, head
from tests.deployed.programs import PROXY_READ_TIMEOUT, app_server, nginx
from tests.support import both_wires, sse
from tests.support.runs import FINISHED, STARTED, run_input

IDLE_TIMEOUT = PROXY_READ_TIMEOUT + 1.5
# Otherwise the gateway's pool would keep idle sockets, which look like leaks.
ONE_RUN = [head(connection="close"), *WHOLE_RUN[1:], CLOSE]


@pytest.fixture(scope="module", params=["uvicorn", "hypercorn"])
def gateway(request, database, tls):
    scripts = queue.SimpleQueue()
    with ExitStack() as stack:
        upstream = stack.enter_context(Peer(iter(scripts.get_nowait, None)))
        settings = {"agent_url": upstream.url, "keep_alive": 0.25, "idle_timeout": IDLE_TIMEOUT}
        server = stack.enter_context(app_server("gateway", request.param, database, **settings))
        proxy = stack.enter_context(nginx(server.url))
        # A server starts some things with its first request, and keeps them.
        scripts.put(ONE_RUN)
        httpx2.post(server.url, json=run_input(), verify=tls).raise_for_status()
        yield server, upstream, scripts, {"direct": server.url, "nginx": proxy}


@pytest.fixture(params=["direct", "nginx"])
def call(request, gateway, tls, leaving_nothing):
    """Gives a function that starts a run, to which the upstream answers by a script."""
    server, upstream, scripts, urls = gateway
    with leaving_nothing(server), httpx2.Client(verify=tls, http2=True, timeout=20) as client:

        def call(script, wire=None, is_impatient=False, **options):
            scripts.put(script)
            url = urls[request.param] + "impatient/" * (is_impatient and request.param == "nginx")
            headers = {"accept": wire.content_type} if wire else {}
            sent = client.build_request("POST", url, json=run_input(), headers=headers, **options)
            return client.send(sent, stream=True)

        call.upstream, call.client = upstream, client
        yield call
    upstream.sees_every_connection_closed()


def events_of(response, wire):
    return read_events(response.iter_bytes(), wire.content_type, on_warning=pytest.fail)


@pytest.mark.parametrize(
    ("script", "status", "retry_after"),
    [
        ([head(429, retry_after=7), chunk(b"secret"), END, CLOSE], 429, "7"),
        ([head(503, retry_after=9), chunk(b"secret"), END, CLOSE], 503, "9"),
        ([head(401), chunk(b"secret"), END, CLOSE], 502, None),
        ([CLOSE], 502, None),
        ([], 504, None),
    ],
    ids=["429", "503", "401", "hangs up", "never answers"],
)
def test_refusal(call, script, status, retry_after):
    response = call(script)
    assert (response.status_code, response.headers.get("retry-after")) == (status, retry_after)
    assert response.read() == b'{"detail":"The agent is not available."}'


@both_wires
@pytest.mark.parametrize("last_steps", [[CLOSE], []], ids=["dies", "stalls"])
def test_upstream_that_stops_in_the_middle_of_a_frame(call, wire, last_steps):
    script = [*FALLS_SILENT, chunk(b'data: {"type":"CUSTOM","name":"secr'), *last_steps]
    first, last = events_of(call(script, wire), wire)
    assert (first, last["code"]) == (STARTED, "truncated")


@both_wires
def test_gateways_own_keep_alives_outlast_the_read_timeout_of_a_proxy(call, wire):
    has_waited = threading.Event()
    script = [ONE_RUN[0], chunk(sse(STARTED)), has_waited, chunk(sse(FINISHED)), END, CLOSE]
    response = call(script, wire, is_impatient=True)
    time.sleep(PROXY_READ_TIMEOUT + 0.5)
    has_waited.set()
    assert list(events_of(response, wire)) == RUN


def test_leaving_closes_an_upstream_that_has_not_answered(call):
    start = time.monotonic()
    with pytest.raises(httpx2.ReadTimeout):
        call([], timeout=0.5)
    call.client.close()
    call.upstream.sees_every_connection_closed()
    assert time.monotonic() - start < IDLE_TIMEOUT
