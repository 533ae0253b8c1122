"""The adapter for aiohttp, which is the default client on asyncio.

It relies on one detail that aiohttp's manual does not promise: `StreamReader.set_exception` can set
an error aside until the buffer is empty. If a later version lacks that, the events that arrived
just before a connection broke are lost, and the run is still truncated.
"""

import socket
from collections.abc import Iterator, Mapping
from contextlib import AsyncExitStack
from functools import partial
from typing import Any

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from yarl import URL

from agui_codec.client.http import defaults
from agui_codec.client.http.exchange import AsyncResponse, Exchange

_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)
# aiohttp's own limit of 8 KiB is less than some cookies and security policies need.
_LONGEST_HEADER = 64 * 1024


class _NotifyingPayload(aiohttp.BytesPayload):
    """A request body that tells the exchange once aiohttp has a connection to write it to."""

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(exchange.body, content_type="application/json")
        self._exchange, self._content = exchange, exchange.body

    def __reduce__(self) -> tuple[type[bytes], tuple[bytes]]:
        """Pickles as plain bytes, so that a recorder such as vcrpy can store the request."""
        return bytes, (self._content,)

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._exchange.about_to_send()
        await super().write_with_length(writer, content_length)


async def post_on_own_session(exchange: Exchange, cleanup: AsyncExitStack) -> AsyncResponse:
    """Sends the request through a new session, which serves this run alone."""
    proxy = defaults.proxy_for(exchange.endpoint)
    tls = defaults.tls_context(exchange.endpoint, proxy)
    connector = aiohttp.TCPConnector(
        ssl=tls or True, limit=0, use_dns_cache=False, socket_factory=_new_socket
    )
    session = aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        proxy=proxy,
        max_field_size=_LONGEST_HEADER,
    )
    cleanup.push_async_callback(session.close)
    return await post(session, exchange, cleanup)


def _new_socket(address: Any) -> socket.socket:
    defaults.keep_alive(connection := socket.socket(*address[:3]))
    return connection


async def post(
    session: aiohttp.ClientSession, exchange: Exchange, cleanup: AsyncExitStack
) -> AsyncResponse:
    """Sends the request, and returns once the response's headers have arrived."""
    endpoint = exchange.endpoint
    # Otherwise yarl rewrites the escapes, which breaks a signed URL.
    url = URL(endpoint.url, encoded=endpoint.url.isascii())
    avoids_jar = not (
        exchange.uses_cookie_jar or isinstance(session.cookie_jar, aiohttp.DummyCookieJar)
    )
    exchange.pool_advice = _pool_advice(session.connector)
    response = await session.post(
        url,
        data=_NotifyingPayload(exchange),
        headers=endpoint.headers,
        cookies=_jar_overrides(session, url, endpoint.headers) if avoids_jar else None,
        timeout=_NO_TIMEOUT,
        allow_redirects=False,
        raise_for_status=False,
        auto_decompress=False,
    )
    # A connection whose body has ended is back in the pool already.
    cleanup.callback(response.close)
    if avoids_jar and response.cookies:
        # `response.cookies` holds only the last cookie of each name.
        received = " ".join(response.headers.getall("set-cookie"))
        session.cookie_jar.clear(lambda c: c.key in response.cookies and c.coded_value in received)
    answer = AsyncResponse(response.status, response.headers.items(), response.request_info)
    answer.read, answer.cut = response.content.readany, response.close
    answer.leftover = partial(_leftover, response.content)
    answer.cut_if_lost = partial(_close_if_lost, response)
    return answer


def _pool_advice(pool: aiohttp.BaseConnector | None) -> str | None:
    """Names the pool's limits as a possible cause of a connect timeout.

    Only a trace on the caller's session could tell a wait for the pool from a slow connection.
    """
    limits = {"limit": pool.limit, "limit_per_host": pool.limit_per_host} if pool else {}
    if named := " and ".join(f"{name}={value}" for name, value in limits.items() if value):
        return f"; if the client's pool is full, raise {named} in its aiohttp.TCPConnector"
    return None


def _jar_overrides(
    session: aiohttp.ClientSession, url: URL, headers: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Yields a replacement for each cookie in the session's jar, which a request cannot turn off.

    The value is the one in the run's own `Cookie` header, or else empty. `post` takes what a run
    received out of the jar again, and this covers the moment before it has. It is a generator so
    that it reads the jar when aiohttp does, after any tracer has been awaited.
    """
    header = headers.get("cookie", session.headers.get("cookie", ""))
    own = dict(pair.strip().partition("=")[::2] for pair in header.split(";"))
    for name in session.cookie_jar.filter_cookies(url):
        yield name, own.get(name, "")


def _close_if_lost(response: aiohttp.ClientResponse) -> None:
    """Closes a response whose connection is gone, so that its reader wakes.

    After a corrupt HTTP chunk, aiohttp drops the connection but lets the reader wait forever.
    """
    if response.connection is not None and response.connection.transport is None:
        response.close()


def _leftover(body: aiohttp.StreamReader) -> bytes:
    """Returns the bytes that arrived before the connection broke, which aiohttp will not read."""
    if (error := body.exception()) is None:
        return b""
    body.set_exception(None)  # type: ignore[arg-type]
    try:
        return body.read_nowait()
    finally:
        body.set_exception(error)
