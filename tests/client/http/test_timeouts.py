"""Each timeout ends each wait that it covers, on every library."""

import asyncio
import gzip
import threading
import time
from itertools import chain, cycle, takewhile

import pytest

from agui_codec import HttpStatusError, TransportError, TruncatedRunError
from tests.client.http.conftest import BLOCKING, CALLERS, ONE_OF_EACH, only, patiently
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
from tests.support.runs import FINISHED, STARTED, run_input
from tests.support.server import eventually

PING = b": ping\n\n"

either_timeout = pytest.mark.parametrize("timeout", ["timeout", "connect_timeout"])


def is_unsent(timeout, seconds):
    """No pool is blamed, though aiohttp and requests do not say whether theirs is full."""
    message = f"no connection within its {timeout} of {seconds:g} s($|; if the client's pool)"
    return pytest.raises(TransportError, match=message)


@either_timeout
@patiently
def test_slow_dns_and_nothing_is_sent_afterwards(via, peer, slow_dns, timeout, seconds):
    server = peer(WHOLE_RUN)
    with slow_dns(), is_unsent(timeout, seconds):
        via.collect(f"http://localhost:{server.port}/", **{timeout: seconds})
    no_thread_is_left()
    server.sees_every_connection_closed()
    assert server.requests == []


@either_timeout
@patiently
def test_unanswered_handshake(via, peer, timeout, seconds):
    server = peer()
    with is_unsent(timeout, seconds):
        via.collect(f"https://127.0.0.1:{server.port}/", **{timeout: seconds})
    no_thread_is_left()
    server.sees_every_connection_closed()


@only(CALLERS)
@either_timeout
@patiently
def test_full_pool_is_named_and_nothing_is_sent_afterwards(via, peer, timeout, seconds):
    via.configure(pool_size=1)
    server = peer(FALLS_SILENT, WHOLE_RUN)
    setting = {"requests": "pool_maxsize", "aiohttp": "limit=1 in its aiohttp.TCPConnector"}
    message = f"within its {timeout} of {seconds:g} s.* pool is full. "
    message += f"raise .*{setting.get(via.library, 'max_connections')}"
    with via.run(server.url) as events:
        assert next(events) == STARTED
        with pytest.raises(TransportError, match=message):
            via.collect(server.url, **{timeout: seconds})
    no_thread_is_left()
    assert via.collect(server.url) == (RUN, None)
    assert len(server.requests) == 2


@only(ONE_OF_EACH)
@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
@patiently
def test_no_answer_to_a_request_that_was_sent(via, peer, timeout, seconds):
    server = peer(WHOLE_RUN, [])
    via.collect(server.url)
    with pytest.raises(TruncatedRunError, match=f"its {timeout} of {seconds:g} s"):
        via.collect(server.url, **{timeout: seconds})
    server.sees_every_connection_closed()


@only(CALLERS)
@pytest.mark.parametrize("timeout", ["timeout", "idle_timeout"])
@patiently
def test_headers_that_drip_on_a_reused_connection(via, peer, timeout, seconds):
    gave_up = threading.Event()
    drip = takewhile(lambda _: not gave_up.is_set(), cycle([0.02, b"x"]))
    server = peer(WHOLE_RUN, chain([b"HTTP/1.1 200 OK\r\nx: "], drip, [b"\r\n\r\n"]))
    via.collect(server.url)
    with pytest.raises(TruncatedRunError, match=f"its {timeout}"):
        via.collect(server.url, **{timeout: seconds})
    assert len(server.connections) == 1
    if not via.call:
        gave_up.set()  # A blocking client's connection is closed once the response has begun.
    server.sees_every_connection_closed()


@only(ONE_OF_EACH)
@pytest.mark.parametrize("talk", ["chunks", "then silence", "gzip"])
@patiently
def test_timeout_bounds_a_run_that_talks(via, peer, talk, seconds):
    script = {
        "chunks": chain(FALLS_SILENT, cycle([0.01, chunk(PING)])),
        "then silence": [head(transfer_encoding=None), sse(STARTED), seconds / 4, PING],
        "gzip": chain(
            [head(content_encoding="gzip"), chunk(gzip.compress(sse(STARTED)))],
            cycle([chunk(gzip.compress(PING * 9999))]),
        ),
    }[talk]
    server = peer(script)
    events, error = via.collect(server.url, timeout=seconds)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)
    assert f"its timeout of {seconds:g} s" in str(error)


@only(ONE_OF_EACH)
@patiently
def test_idle_timeout_counts_only_the_agents_silence(via, peer, seconds):
    """Pings keep the run alive, and so does a reader that takes its time."""
    pings = [seconds / 8, chunk(PING)] * 20
    server = peer([*FALLS_SILENT, *pings, chunk(sse(FINISHED))])
    with via.run(server.url, idle_timeout=seconds) as events:
        assert next(events) == STARTED
        time.sleep(seconds + 0.05)
        rest, error = collect(events)
    assert (rest, type(error)) == ([FINISHED], TruncatedRunError)
    assert f"sent nothing within its idle_timeout of {seconds:g} s" in str(error)
    server.sees_every_connection_closed()


@only(ONE_OF_EACH)
@patiently
def test_silence_is_no_timeout_by_default(via, peer, seconds):
    script = [seconds + 0.05, *FALLS_SILENT, 0.1, chunk(sse(FINISHED)), END]
    assert via.collect(peer(script).url, connect_timeout=seconds) == (RUN, None)


@only(BLOCKING[1:])
@patiently
def test_deadline_of_a_finished_run_spares_its_connection(via, peer, seconds):
    server = peer(WHOLE_RUN, [seconds + 0.1, *WHOLE_RUN])
    with via.run(server.url, timeout=seconds) as events:
        assert list(events) == RUN
        assert via.collect(server.url) == (RUN, None)
    assert len(server.connections) == 1


@only(ONE_OF_EACH)
@patiently
def test_stalled_error_body_still_gives_the_status(via, peer, monkeypatch, seconds):
    monkeypatch.setattr("agui_codec.client.http.exchange._EXCERPT_SECONDS", seconds)
    server = peer([head(503) + chunk(b"busy")])
    with pytest.raises(HttpStatusError, match=r"HTTP 503 .* 'busy'"):
        via.collect(server.url)
    server.sees_every_connection_closed()


@only(["own"])
def test_no_timer_outlives_its_run(via, peer):
    before = set(threading.enumerate())
    assert via.collect(peer(WHOLE_RUN).url, timeout=60) == (RUN, None)
    eventually(lambda: threading.Timer not in map(type, set(threading.enumerate()) - before))


@only(["own-asyncio", "aiohttp-asyncio"])
def test_one_timer_serves_every_read(via, peer):
    turns = [threading.Event() for _ in range(20)]
    server = peer([head(), *(step for turn in turns for step in (turn, chunk(sse(STARTED))))])

    async def timers_of_the_reads():
        loop, timers = asyncio.get_running_loop(), []
        async with via.transport(server.url, idle_timeout=60).run(run_input()) as events:
            call_at = loop.call_at
            loop.call_at = lambda *args, **named: timers.append(args) or call_at(*args, **named)
            for turn in turns:
                turn.set()
                assert await anext(events) == STARTED
            del loop.call_at
        return timers

    assert via.call(timers_of_the_reads) == []


@only(["own-asyncio", "aiohttp-asyncio"])
@patiently
def test_a_loop_that_was_blocked_is_no_silence_of_the_agent(via, peer, seconds):
    blocked = threading.Event()
    server = peer([*FALLS_SILENT, blocked, chunk(sse(FINISHED)), END])

    def block():
        blocked.set()
        time.sleep(seconds * 2)

    async def read():
        async with via.transport(server.url, idle_timeout=seconds).run(run_input()) as events:
            first = await anext(events)
            asyncio.get_running_loop().call_soon(block)
            return [first, *[event async for event in events]]

    assert via.call(read) == RUN
