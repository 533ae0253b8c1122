"""Over HTTP/2, every way of stopping a run reaches the agent, and harms no other request."""

import ssl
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
def test_cancellation_at_any_step_loses_no_place_in_the_pool(via, http2_peer, cancel):
    use_http2(via, pool_size=1)
    server = http2_peer(*[SILENCES["body"]] * 99)

    async def steps(count):
        for _ in range(count):
            await anyio.sleep(0)

    for count in [*range(30), 60, 120, 240, *range(12)]:
        via.call(cancel, partial(read, via.transport(server.url)), partial(steps, count))
    with via.run(server.url) as events:
        assert next(events) == STARTED
    eventually(lambda: not server.running)


def test_stop_spares_the_callers_other_requests_through_a_wrapped_transport(http2_peer):
    class Wrapper(httpx2.BaseTransport):
        inner = httpx2.HTTPTransport(http1=False, http2=True, verify=False)
        handle_request, close = inner.handle_request, inner.close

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


def changing_the_url(change):
    def auth(request):
        request.url = change(request.url)
        return request

    return auth


@only(HTTPX)
def test_auth_may_add_to_the_query(via, http2_peer):
    use_http2(via, auth=changing_the_url(lambda url: url.copy_add_param("key", "k")))
    server = http2_peer(SILENCES["body"])
    with via.run(server.url):
        assert server.requests[0][b":path"] == b"/?key=k"
    server.sees_every_connection_closed()


@only(HTTPX)
def test_client_that_would_share_the_connection_is_refused_before_it_sends(via, http2_peer):
    use_http2(via, auth=changing_the_url(lambda url: type(via.client.base_url)(str(url))))
    server = http2_peer(WHOLE)
    run = via.style.session(via.transport(server.url), "t").send("Hi")
    with pytest.raises(ConfigError, match=r"cannot reset an HTTP/2 stream.*without http2=True"):
        via.style.wait(run)
    assert (run.status, server.requests) == ("unsent", [])
