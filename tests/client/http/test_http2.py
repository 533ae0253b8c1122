"""Over HTTP/2, every way of stopping a run reaches the agent, and harms no other request."""

import copy
import pickle
import ssl
import sys
import threading
from functools import partial

import anyio
import httpx2
import pytest

from agui_codec import ConfigError, TransportError, TruncatedRunError
from agui_codec.client import HttpTransport
from tests.client.http.conftest import HTTPX, only, patiently
from tests.client.http.peer import END, FALLS_SILENT, RUN, WHOLE_RUN, no_thread_is_left
from tests.client.http.test_stopping import aborted_after, cancel_by_scope, cancel_the_task
from tests.support import collect, sse
from tests.support.runs import FINISHED, STARTED, run_input
from tests.support.server import eventually

WHOLE = [sse(*RUN), END]
SILENCES = {"headers": [], "body": [sse(STARTED)]}
either_silence = pytest.mark.parametrize("silence", SILENCES)
cancellations = pytest.mark.parametrize(
    ("via", "cancel"),
    [
        ("httpx2-asyncio", cancel_the_task),
        ("httpx-asyncio", cancel_by_scope),
        ("httpx2-trio", cancel_by_scope),
    ],
    indirect=["via"],
)


def use_http2(via, **options):
    via.configure(http1=False, http2=True, **options)


class TakingTurns:
    """A wrapping transport, which passes each request to the next of its HTTP/2 transports."""

    def __init__(self, via, count=1):
        library = sys.modules[via.library]
        new = library.AsyncHTTPTransport if via.call else library.HTTPTransport
        limits = library.Limits(max_connections=1)
        self.inner = [
            new(http1=False, http2=True, verify=False, limits=limits) for _ in range(count)
        ]

    def handle_request(self, request):
        self.inner.append(self.inner.pop(0))
        return self.inner[0].handle_request(request)

    async def handle_async_request(self, request):
        self.inner.append(self.inner.pop(0))
        return await self.inner[0].handle_async_request(request)

    def __enter__(self):
        pass

    async def __aenter__(self):
        pass

    def __exit__(self, *_):
        for each in self.inner:
            each.close()

    async def __aexit__(self, *_):
        for each in self.inner:
            await each.aclose()


def check_leaving_stops(via, server, url=None):
    with via.run(url or server.url) as events:
        assert next(events) == STARTED
    eventually(lambda: not server.running)


def check_stop(via, http2_peer, script, stop):
    """Stops a run on a connection that is used again, while another run waits for its end."""
    use_http2(via, pool_size=2)
    stopped = threading.Event()
    server = http2_peer([sse(STARTED), stopped, sse(FINISHED), END], WHOLE, script, WHOLE)
    with via.run(server.url) as other_run:
        assert via.collect(server.url, timeout=20) == (RUN, None)
        stop(server)
        eventually(lambda: server.running == {0})
        assert (len(server.requests), len(server.connections)) == (3, 2)
        # This needs the stopped run's place in the pool.
        assert via.collect(server.url, timeout=20) == (RUN, None)
        stopped.set()
        assert collect(other_run) == (RUN, None)
    no_thread_is_left()


async def read(transport):
    async with transport.run(run_input()) as events:
        async for _ in events:
            pass


@only(HTTPX)
def test_leaving_the_loop(via, http2_peer):
    def leave(server):
        for _ in via.style.each(via.style.session(via.transport(server.url), "t").send("Hi")):
            break

    def leave_the_block(server):
        with via.run(server.url) as events:
            assert next(events) == STARTED

    check_stop(via, http2_peer, SILENCES["body"], leave_the_block if via.call else leave)


@only(["httpx2", "httpx"])
@either_silence
def test_abort_from_another_thread(via, http2_peer, silence):
    def abort(server):
        error = TruncatedRunError if silence == "body" else TransportError
        with aborted_after(via.transport(server.url), error) as received:
            eventually(lambda: received if silence == "body" else 2 in server.running)

    check_stop(via, http2_peer, SILENCES[silence], abort)


@only(HTTPX)
@pytest.mark.parametrize(
    ("timeout", "silence"), [("timeout", "headers"), ("timeout", "body"), ("idle_timeout", "body")]
)
@patiently
def test_timeout(via, http2_peer, timeout, silence, seconds):
    def time_out(server):
        with (
            pytest.raises(TruncatedRunError, match=f"its {timeout} of"),
            via.run(server.url, **{timeout: seconds}) as events,
        ):
            list(events)

    check_stop(via, http2_peer, SILENCES[silence], time_out)


@cancellations
@either_silence
def test_cancellation(via, http2_peer, cancel, silence):
    def stop(server):
        is_running = partial(anyio.to_thread.run_sync, eventually, lambda: 2 in server.running)
        via.call(cancel, partial(read, via.transport(server.url)), is_running)

    check_stop(via, http2_peer, SILENCES[silence], stop)


@cancellations
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_cancellation_at_any_step_loses_no_place_in_the_pool(via, http2_peer, cancel, is_wrapped):
    use_http2(via, pool_size=1, transport=TakingTurns(via) if is_wrapped else None)
    server = http2_peer(*[SILENCES["body"]] * 99)

    async def steps(count):
        for _ in range(count):
            await anyio.sleep(0)

    for count in [*range(30), 60, 120, 240, *range(12)]:
        via.call(cancel, partial(read, via.transport(server.url)), partial(steps, count))
    check_leaving_stops(via, server)


@only(HTTPX)
def test_stop_through_a_transport_that_has_several_pools(via, http2_peer):
    via.configure(transport=TakingTurns(via, 2))
    server = http2_peer(WHOLE, WHOLE, SILENCES["body"])
    assert [via.collect(server.url) for _ in range(2)] == [(RUN, None)] * 2
    check_leaving_stops(via, server)


@only(["httpx2-asyncio", "httpx-trio"])
def test_stop_ends_an_attempt_that_a_retrying_transport_gave_up(via, http2_peer):
    class Retrying(sys.modules[via.library].AsyncHTTPTransport):
        async def handle_async_request(self, request):
            await (await super().handle_async_request(request)).aclose()
            return await super().handle_async_request(request)

    via.configure(transport=Retrying(http1=False, http2=True, verify=False))
    check_leaving_stops(via, http2_peer(SILENCES["body"], SILENCES["body"]))


@only(HTTPX)
def test_stop_when_the_caller_has_a_trace_of_its_own(via, http2_peer):
    def add_trace(request):
        request.extensions["trace"] = trace
        return request

    def trace(step, _):
        steps.append(step)
        return anyio.sleep(0) if via.call else None

    steps = []
    use_http2(via, auth=add_trace)
    check_leaving_stops(via, http2_peer(SILENCES["body"]))
    assert steps.count("http2.send_request_headers.started") == 1


@only(HTTPX)
def test_auth_may_fetch_a_token_with_the_runs_extensions(via, http2_peer):
    library = sys.modules[via.library]

    class FetchesToken(library.Auth):
        def auth_flow(self, request):
            url = request.url.join("/token")
            yield library.Request("POST", url, extensions=request.extensions)
            yield request

    use_http2(via, auth=FetchesToken())
    server = http2_peer([b"token", END], SILENCES["body"])
    check_leaving_stops(via, server)
    assert [each[b":path"] for each in server.requests] == [b"/token", b"/"]


@only(HTTPX)
def test_callers_code_sees_an_ordinary_request(via, http2_peer):
    def record(request):
        copies.extend([copy.deepcopy(request), pickle.loads(pickle.dumps(request))])
        assert request.url.raw_host == b"127.0.0.1"
        return request

    copies, server = [], http2_peer(SILENCES["body"])
    use_http2(via, auth=record)
    check_leaving_stops(via, server)
    assert [each.url for each in copies] == [server.url] * 2


def test_stop_spares_the_callers_other_requests_through_a_wrapped_transport(http2_peer):
    class Wrapper(httpx2.BaseTransport):
        def __init__(self):
            inner = httpx2.HTTPTransport(http1=False, http2=True, verify=False)
            self.handle_request, self.close = inner.handle_request, inner.close

    stopped = threading.Event()
    server = http2_peer([b"a", stopped, b"b", END], SILENCES["body"])
    client = httpx2.Client(transport=Wrapper(), timeout=20)
    with client, client.stream("GET", server.url) as other:
        with aborted_after(HttpTransport(server.url, client=client), TruncatedRunError) as received:
            eventually(lambda: received)
        eventually(lambda: server.running == {0})
        stopped.set()
        assert other.read() == b"ab"


@only(["httpx2"])
def test_run_that_is_aborted_before_it_is_sent_is_never_sent(via, http2_peer):
    server, in_hook, aborted = http2_peer(WHOLE, WHOLE), threading.Event(), threading.Event()
    use_http2(via)
    via.collect(server.url)
    via.client.event_hooks["request"].append(lambda _: (in_hook.set(), aborted.wait(30)))
    with aborted_after(via.transport(server.url), TransportError):
        assert in_hook.wait(30)
    aborted.set()
    no_thread_is_left()
    assert len(server.requests) == 1


@only(HTTPX)
@pytest.mark.parametrize("protocol", ["h2", "http/1.1"])
def test_whichever_protocol_tls_agrees_on(via, peer, http2_peer, protocol):
    authority = pytest.importorskip("trustme").CA()
    serving, calling = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(calling)
    serving.set_alpn_protocols([protocol])
    via.configure(http2=True, verify=calling)
    if protocol == "h2":
        server = http2_peer(WHOLE, SILENCES["body"], tls=serving)
    else:
        server = peer(WHOLE_RUN, FALLS_SILENT, tls=serving)
    url = server.url.replace("http", "https")
    assert via.collect(url) == (RUN, None)
    with via.run(url) as events:
        assert next(events) == STARTED
    assert len(server.connections) == 1
    server.sees_every_connection_closed()


@only(HTTPX)
@pytest.mark.parametrize("keeps_extensions", [False, True])
def test_auth_may_build_a_new_request_for_another_origin(via, http2_peer, keeps_extensions):
    def sign(request):
        return type(request)(
            request.method,
            f"{server.url}?key=k",
            headers=request.headers,
            content=request.content,
            extensions=request.extensions if keeps_extensions else None,
        )

    server = http2_peer(SILENCES["body"])
    use_http2(via, auth=sign)
    check_leaving_stops(via, server, http2_peer().url)
    assert server.requests[0][b":path"] == b"/?key=k"


@only(["httpx2", "httpx"])
def test_stop_spares_a_request_that_a_hook_has_made(via, http2_peer):
    def open_another(request):
        if request.method == "POST":
            others.append(via.client.send(type(request)("GET", server.url), stream=True))

    others, stopped = [], threading.Event()
    server = http2_peer([b"a", stopped, b"b", END], SILENCES["body"])
    use_http2(via, event_hooks={"request": [open_another]})
    with via.run(server.url):
        pass
    eventually(lambda: server.running == {0})
    stopped.set()
    assert others[0].read() == b"ab"


@only(HTTPX)
def test_transport_that_hides_its_pool_is_refused_before_it_sends(via, http2_peer):
    with via.style.enter(hidden := TakingTurns(via)):
        send = hidden.handle_async_request if via.call else hidden.handle_request
        via.configure(transport=sys.modules[via.library].MockTransport(lambda each: send(each)))
        server = http2_peer(WHOLE)
        run = via.style.session(via.transport(server.url), "t").send("Hi")
        with pytest.raises(ConfigError, match=r"cannot reset an HTTP/2 stream.*without http2=True"):
            via.style.wait(run)
    assert (run.status, server.requests) == ("unsent", [])
