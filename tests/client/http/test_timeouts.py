"""Each timeout ends each wait that it covers, on every library."""

import gzip
import threading
import time
from itertools import chain, cycle

import pytest

from agui_codec import HttpStatusError, TransportError, TruncatedRunError
from tests.client.http.conftest import BLOCKING, CALLERS, ONE_OF_EACH, only
from tests.client.http.peer import (
    END,
    FALLS_SILENT,
    RUN,
    WHOLE_RUN,
    chunk,
    head,
    no_thread_is_left,
)
from tests.support import collect, sse
from tests.support.runs import FINISHED, STARTED
from tests.support.server import eventually

PING = b": ping\n\n"
# Ends a wait that would never end.
SHORT = 0.05
# Leaves a loaded machine the time to connect and send.
ENOUGH = 0.4

either_timeout = pytest.mark.parametrize("timeout", ["timeout", "connect_timeout"])


def is_unsent(timeout):
    return pytest.raises(TransportError, match=f"no connection within its {timeout} of {SHORT} s")


@pytest.fixture(autouse=True)
def ends_promptly():
    start = time.monotonic()
    yield
    assert time.monotonic() - start < 8


@either_timeout
def test_slow_dns_and_nothing_is_sent_afterwards(via, peer, slow_dns, timeout):
    server = peer(WHOLE_RUN)
    with slow_dns(), is_unsent(timeout):
        via.collect(f"http://localhost:{server.port}/", **{timeout: SHORT})
    no_thread_is_left()
    server.sees_every_connection_closed()
    assert server.requests == []


@either_timeout
def test_unanswered_handshake(via, peer, timeout):
    server = peer()
    with is_unsent(timeout):
        via.collect(f"https://127.0.0.1:{server.port}/", **{timeout: SHORT})
    no_thread_is_left()
    server.sees_every_connection_closed()


@only(CALLERS)
@either_timeout
def test_full_pool_and_nothing_is_sent_afterwards(via, peer, timeout):
    via.configure(pool_size=1)
    server = peer(FALLS_SILENT, WHOLE_RUN)
    with via.run(server.url), is_unsent(timeout):
        via.collect(server.url, **{timeout: SHORT})
    no_thread_is_left()
    assert via.collect(server.url) == (RUN, None)
    assert len(server.requests) == 2


@only(ONE_OF_EACH)
@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
def test_no_answer_to_a_request_that_was_sent(via, peer, timeout):
    server = peer(WHOLE_RUN, [])
    via.collect(server.url)
    with pytest.raises(TruncatedRunError, match=f"its {timeout} of {ENOUGH} s"):
        via.collect(server.url, **{timeout: ENOUGH})
    server.sees_every_connection_closed()


@only(CALLERS)
@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
def test_headers_that_drip_on_a_reused_connection(via, peer, timeout):
    server = peer(WHOLE_RUN, chain([b"HTTP/1.1 200 OK\r\nx: "], cycle([0.02, b"x"])))
    via.collect(server.url)
    with pytest.raises(TruncatedRunError, match=f"its {timeout}"):
        via.collect(server.url, **{timeout: ENOUGH})
    assert len(server.connections) == 1
    server.sees_every_connection_closed()


@only(ONE_OF_EACH)
@pytest.mark.parametrize("talk", ["chunks", "then silence", "gzip"])
def test_timeout_bounds_a_run_that_talks(via, peer, talk):
    script = {
        "chunks": chain(FALLS_SILENT, cycle([0.01, chunk(PING)])),
        "then silence": [head(transfer_encoding=None), sse(STARTED), 0.1, PING],
        "gzip": chain(
            [head(content_encoding="gzip"), chunk(gzip.compress(sse(STARTED)))],
            cycle([chunk(gzip.compress(PING * 9999))]),
        ),
    }[talk]
    server = peer(script)
    events, error = via.collect(server.url, timeout=ENOUGH)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)
    assert f"its timeout of {ENOUGH} s" in str(error)


@only(ONE_OF_EACH)
def test_idle_timeout_counts_only_the_agents_silence(via, peer):
    """Pings keep the run alive, and so does a reader that takes its time."""
    pings = [0.05, chunk(PING)] * 20
    server = peer([*FALLS_SILENT, *pings, chunk(sse(FINISHED))])
    with via.run(server.url, idle_timeout=ENOUGH) as events:
        assert next(events) == STARTED
        time.sleep(ENOUGH + 0.05)
        rest, error = collect(events)
    assert (rest, type(error)) == ([FINISHED], TruncatedRunError)
    assert f"sent nothing within its idle_timeout of {ENOUGH} s" in str(error)
    server.sees_every_connection_closed()


@only(ONE_OF_EACH)
def test_silence_is_no_timeout_by_default(via, peer):
    script = [ENOUGH + 0.05, *FALLS_SILENT, 0.1, chunk(sse(FINISHED)), END]
    assert via.collect(peer(script).url, connect_timeout=ENOUGH) == (RUN, None)


@only(BLOCKING[1:])
def test_deadline_of_a_finished_run_spares_its_connection(via, peer):
    server = peer(WHOLE_RUN, [ENOUGH + 0.1, *WHOLE_RUN])
    with via.run(server.url, timeout=ENOUGH) as events:
        assert list(events) == RUN
        assert via.collect(server.url) == (RUN, None)
    assert len(server.connections) == 1


@only(ONE_OF_EACH)
def test_stalled_error_body_still_gives_the_status(via, peer, monkeypatch):
    monkeypatch.setattr("agui_codec.client.http.exchange._EXCERPT_SECONDS", 0.2)
    server = peer([head(503) + chunk(b"busy")])
    with pytest.raises(HttpStatusError, match=r"HTTP 503 .* 'busy'"):
        via.collect(server.url)
    server.sees_every_connection_closed()


@only(["own"])
def test_no_timer_outlives_its_run(via, peer):
    before = set(threading.enumerate())
    assert via.collect(peer(WHOLE_RUN).url, timeout=60) == (RUN, None)
    eventually(lambda: threading.Timer not in map(type, set(threading.enumerate()) - before))
