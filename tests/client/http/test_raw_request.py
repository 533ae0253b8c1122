"""A run as a request whose body is read as bytes, which is what a gateway needs."""

import gzip

import aiohttp
import anyio
import pytest

from agui_codec import HttpStatusError, TransportError, TruncatedRunError
from agui_codec.client import AsyncHttpTransport
from tests.client.http.conftest import AWAITING, only, patiently
from tests.client.http.peer import CLOSE, END, RUN, WHOLE_RUN, chunk, head
from tests.support import sse
from tests.support.runs import run_input

SETS_A_COOKIE = [head(set_cookie="user=ann"), *WHOLE_RUN[1:]]


async def body_of(request):
    body = b""
    await request.send()
    try:
        while True:
            try:
                piece = await request.read()
            except Exception as error:
                piece = request.recover(error)
            if not piece:
                return body
            body += piece
    finally:
        await request.aclose()


@only(AWAITING)
def test_body_is_decompressed_and_headers_are_for_one_run(via, peer):
    packed = [head(content_encoding="gzip"), chunk(gzip.compress(sse(*RUN))), END]
    server = peer(packed, WHOLE_RUN)
    transport = via.transport(server.url, headers={"X-User": "nobody", "X-App": "shop"})
    for headers in ({"x-user": "ann"}, None):
        request = transport._relayed_request(run_input(), headers)
        assert (via.call(body_of, request), request.content_type) == (
            sse(*RUN),
            "text/event-stream",
        )
    first, second = (each.lower() for each in server.requests)
    assert b"x-user: ann\r\n" in first
    assert b"x-app: shop\r\n" in first
    assert (b"nobody" in first, b"x-user: nobody\r\n" in second) == (False, True)


@only(["aiohttp-asyncio", "own-asyncio"])
def test_a_read_is_aiohttps_own_once_events_have_begun(via, peer):
    async def reader():
        await request.send()
        await request.read()
        read = request.read
        await request.aclose()
        return read.__func__

    request = via.transport(peer(WHOLE_RUN).url, timeout=60)._request(run_input())
    assert via.call(reader) is aiohttp.StreamReader.readany


@only(AWAITING)
@pytest.mark.parametrize(
    ("script", "error_class", "has_timed_out"),
    [
        ([head(429, retry_after=7), END], HttpStatusError, False),
        ([head(503), chunk(b"busy")], HttpStatusError, False),
        ([CLOSE], TransportError, False),
        ([], TruncatedRunError, True),
    ],
    ids=["refusal", "stalled refusal", "hang-up", "silence"],
)
@patiently
def test_a_timeout_is_told_from_a_refusal(via, peer, script, error_class, has_timed_out, seconds):
    request = via.transport(peer(script).url, timeout=seconds)._request(run_input())
    with pytest.raises(error_class):
        via.call(request.send)
    assert request.has_timed_out == has_timed_out


@only(["httpx2-asyncio", "httpx-trio", "aiohttp-asyncio"])
@pytest.mark.parametrize("uses_cookie_jar", [True, False])
def test_cookies_of_a_shared_client(via, peer, uses_cookie_jar):
    server = peer(SETS_A_COOKIE, SETS_A_COOKIE, WHOLE_RUN)
    transport = via.transport(f"http://localhost:{server.port}/")
    for headers in (None, None, {"Cookie": "user=bob"}):
        request = transport._relayed_request(run_input(), headers)
        request = transport._request(run_input()) if uses_cookie_jar else request
        via.call(body_of, request)
    assert (b"cookie:" in server.requests[1].lower()) == uses_cookie_jar
    assert uses_cookie_jar or b"cookie: user=bob\r\n" in server.requests[2].lower()


@only(["httpx2-asyncio", "httpx-trio", "aiohttp-asyncio"])
def test_a_users_cookies_do_not_stay_in_a_shared_client(via, peer):
    answer = head(set_cookie="user=ann1; Path=/\r\nset-cookie: user=ann2; Path=/other")
    server = peer([head(set_cookie="app=shop"), END], [answer, END], WHOLE_RUN)
    transport = via.transport(f"http://localhost:{server.port}/")
    via.call(body_of, transport._request(run_input()))
    via.call(body_of, transport._relayed_request(run_input(), None))
    via.call(body_of, transport._request(run_input()))
    assert b"cookie: app=shop\r\n" in server.requests[2].lower()


def test_a_cookie_reaches_no_run_that_starts_while_a_tracer_waits(peer):
    async def run_another(*_):
        if len(server.requests) == 1:
            for headers in (None, {"Cookie": "theme=dark; user=bob"}):
                await body_of(transport._relayed_request(run_input(), headers))

    async def main():
        nonlocal transport
        tracer = aiohttp.TraceConfig()
        tracer.on_request_end.append(run_another)
        async with aiohttp.ClientSession(trace_configs=[tracer]) as client:
            transport = AsyncHttpTransport(f"http://localhost:{server.port}/", client=client)
            await body_of(transport._relayed_request(run_input(), None))
            return len(client.cookie_jar)

    server, transport = peer(SETS_A_COOKIE, WHOLE_RUN, WHOLE_RUN), None
    assert anyio.run(main) == 0
    assert b"ann" not in server.requests[1]
    assert b"Cookie: theme=dark; user=bob\r\n" in server.requests[2]
