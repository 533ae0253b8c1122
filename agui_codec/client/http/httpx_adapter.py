"""The adapter for httpx2 and httpx, which share their interface.

When the caller gave no client, each run makes an httpx2 client of its own. Only then is httpx2
imported, since a caller may have httpx alone.
"""

from __future__ import annotations

import os
import socket
import ssl
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import (
    AsyncResponse,
    Chunks,
    Exchange,
    HttpResponse,
    SyncResponse,
)
from agui_codec.client.http.sync_io import SocketGuard, attribute_of_caller
from agui_codec.errors import ConfigError

if TYPE_CHECKING:
    from httpcore2 import AsyncNetworkStream
    from httpx2 import AsyncClient, Client, Response

# A peer that has vanished is noticed within a minute. macOS names the first wait TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}

_loading_certificates = threading.Lock()
_shared_contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}


@contextmanager
def post(client: Client | None, exchange: Exchange, guard: SocketGuard) -> Iterator[SyncResponse]:
    trace = _Trace(guard, is_own_client=client is None)
    with ExitStack() as stack:
        if client is None:
            import httpx2

            client = stack.enter_context(httpx2.Client(verify=_tls_context(exchange.endpoint)))
        if not _is_traced(client, exchange):
            guard.about_to_send()
        request = _request(exchange, trace, exchange.timeouts.longest_silence)
        response = stack.enter_context(client.stream(**request))
        body = [response.content] if response.is_stream_consumed else response.stream
        assert isinstance(body, Iterable)
        yield _response_of(response, iter(body))


class _Trace:
    """Follows the steps that httpcore reports, and tells the guard about the run's socket."""

    def __init__(self, guard: SocketGuard, is_own_client: bool) -> None:
        self._guard = guard
        self._is_own_client = is_own_client
        self._copy: socket.socket | None = None

    def __call__(self, step: str, info: Mapping[str, Any]) -> None:
        guard = self._guard
        if step.endswith("connect_tcp.complete"):
            guard.hold(connection := _socket_of(info["return_value"]))
            if self._is_own_client:
                _keep_alive(connection)
        elif step.endswith("start_tls.started"):
            self._copy = guard.hold_copy()
        elif ".start_tls." in step:
            guard.hold(_socket_of(info.get("return_value")))
            if self._copy:
                self._copy.close()
        elif step.startswith("http2.") or step == "http11.response_closed.started":
            guard.release()  # The connection is shared with other requests, or about to be.
        elif step == "http11.send_request_headers.started":
            guard.hold(_socket_of(attribute_of_caller("_network_stream")))
        if _is_about_to_send(step, info):
            guard.about_to_send()


@asynccontextmanager
async def async_post(
    client: AsyncClient | None, exchange: Exchange, about_to_send: Callable[[], None]
) -> AsyncIterator[AsyncResponse]:
    trace = _AsyncTrace(about_to_send, is_own_client=client is None)
    async with AsyncExitStack() as stack:
        if client is None:
            import httpx2

            client = httpx2.AsyncClient(verify=_tls_context(exchange.endpoint))
            await stack.enter_async_context(client)
        if not _is_traced(client, exchange):
            about_to_send()
        stack.push_async_callback(trace.close_unused_stream)
        response = await stack.enter_async_context(client.stream(**_request(exchange, trace, None)))
        body = response.aiter_bytes() if response.is_stream_consumed else response.stream
        assert isinstance(body, AsyncIterable)
        chunks = aiter(body)
        if hasattr(chunks, "aclose"):
            stack.push_async_callback(chunks.aclose)
        yield _response_of(response, partial(_next_chunk, chunks))


class _AsyncTrace:
    """Follows the steps that httpcore reports for an async request."""

    def __init__(self, about_to_send: Callable[[], None], is_own_client: bool) -> None:
        self._about_to_send = about_to_send
        self._is_own_client = is_own_client
        self._unused_stream: AsyncNetworkStream | None = None

    async def __call__(self, step: str, info: Mapping[str, Any]) -> None:
        if step.endswith("connect_tcp.complete"):
            self._unused_stream = info["return_value"]
            if self._is_own_client:
                _keep_alive(_socket_of(self._unused_stream))
        elif _is_about_to_send(step, info):
            self._unused_stream = None
            self._about_to_send()
        elif step.startswith("http2."):
            self._unused_stream = None  # Other requests may be using it.

    async def close_unused_stream(self) -> None:
        """httpcore may leave a new connection open if it is cancelled before it sends on it."""
        if self._unused_stream is not None:
            await self._unused_stream.aclose()


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    async for chunk in chunks:
        if chunk:
            return chunk
    return b""


def _request(exchange: Exchange, trace: object, silence: float | None) -> dict[str, Any]:
    """Returns the arguments of `client.stream`.

    The timeouts replace the client's own, and also end a call that nobody waits for any more.
    """
    endpoint, connect = exchange.endpoint, exchange.timeouts.longest_connect
    timeouts = {"pool": connect, "connect": connect, "write": silence, "read": silence}
    return {
        "method": "POST",
        "url": endpoint.url,
        "content": exchange.body,
        "headers": endpoint.headers,
        "follow_redirects": False,
        "extensions": {"timeout": timeouts, "trace": trace},
        **({"auth": lambda request: request} if endpoint.uses_url_auth else {}),
    }


def _response_of(response: Response, chunks: Chunks) -> HttpResponse[Chunks]:
    status, headers = response.status_code, response.headers.items()
    return HttpResponse(status, headers, chunks, response.request, response.is_stream_consumed)


def _is_traced(client: Client | AsyncClient, exchange: Exchange) -> bool:
    """Tells whether the transport reports its steps. Any other counts as sending from the start."""
    try:
        transport = client._transport_for_url(type(client.base_url)(exchange.endpoint.url))
    except AttributeError:
        return False
    kinds = {kind.__name__ for kind in type(transport).__mro__}
    return not kinds.isdisjoint(("HTTPTransport", "AsyncHTTPTransport"))


def _is_about_to_send(step: str, info: Mapping[str, Any]) -> bool:
    """A proxy's CONNECT is still part of connecting."""
    return step.endswith("send_request_headers.started") and info["request"].method != b"CONNECT"


def _socket_of(network_stream: Any) -> object:
    return network_stream and network_stream.get_extra_info("socket")


def check_url(endpoint: Endpoint) -> None:
    """Refuses a URL that a run's own client could not use."""
    import httpx2

    try:
        httpx2.URL(endpoint.url)
    except (httpx2.InvalidURL, ValueError):
        raise ConfigError("the URL's host is malformed") from None


def _keep_alive(connection: Any) -> None:
    """Turns on TCP keep-alive. A client that was given socket options would ignore proxies."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    """Loading the trusted certificates is slow, so a process does it once, and only for https."""
    import httpx2

    if not endpoint.uses_tls:
        return _trusting_nobody()
    trusted = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    with _loading_certificates:
        context = _shared_contexts.get(trusted) or httpx2.create_ssl_context()
        # truststore loads nothing ahead, and one of its contexts runs one handshake at a time.
        if not type(context).__module__.startswith("truststore"):
            _shared_contexts[trusted] = context
    return context


@cache
def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
