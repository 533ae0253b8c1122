"""The httpx2 client that a run makes for itself when the caller gave none."""

import os
import socket
import ssl
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import cache
from typing import Any

import httpx2

from agui_codec.client.http import with_httpx
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import AsyncAnswer, BlockingAnswer, Exchange
from agui_codec.client.http.line import Line
from agui_codec.errors import ConfigError

# A peer that has vanished is noticed within a minute. macOS names the first wait TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}

_loading = threading.Lock()
_shared_contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}


def check_url(endpoint: Endpoint) -> None:
    try:
        httpx2.URL(endpoint.url)
    except (httpx2.InvalidURL, ValueError):
        raise ConfigError("the URL's host is malformed") from None


@contextmanager
def post(exchange: Exchange, line: Line) -> Iterator[BlockingAnswer]:
    with (
        httpx2.Client(verify=_tls_context(exchange.endpoint)) as client,
        with_httpx.post(client, exchange, line, _keep_alive) as answer,
    ):
        yield answer


@asynccontextmanager
async def async_post(
    exchange: Exchange, about_to_send: Callable[[], None]
) -> AsyncIterator[AsyncAnswer]:
    async with (
        httpx2.AsyncClient(verify=_tls_context(exchange.endpoint)) as client,
        with_httpx.async_post(client, exchange, about_to_send, _keep_alive) as answer,
    ):
        yield answer


def _keep_alive(connection: Any) -> None:
    """Set on the socket, since a client that is given socket options ignores proxy variables."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    """Loading the trusted certificates is slow, so a process does it once, and only for https."""
    if not endpoint.uses_tls:
        return _trusting_nobody()
    trusted = os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR")
    with _loading:
        context = _shared_contexts.get(trusted) or httpx2.create_ssl_context()
        # truststore loads nothing ahead, and one of its contexts runs one handshake at a time.
        if not type(context).__module__.startswith("truststore"):
            _shared_contexts[trusted] = context
    return context


@cache
def _trusting_nobody() -> ssl.SSLContext:
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
