"""The adapter for urllib3, which is the default client in blocking code."""

import io
import socket
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any
from urllib.parse import unquote

import urllib3

from agui_codec.client.http import defaults
from agui_codec.client.http.exchange import Exchange, SyncResponse
from agui_codec.client.http.sync_io import Disconnector
from agui_codec.errors import ConfigError

_READ_SIZE = 64 * 1024

if not hasattr(urllib3.HTTPResponse, "shutdown"):
    raise ConfigError("HttpTransport needs urllib3 2.3 or later")


class NotifyingBody(bytearray):
    """A request body that calls `about_to_send` when urllib3, once connected, reads it.

    It is a file for urllib3, and bytes for any code that signs the request.
    """

    def __init__(self, content: bytes, about_to_send: Callable[[], None]) -> None:
        super().__init__(content)
        self._about_to_send = about_to_send
        self._file = io.BytesIO(content)
        self.seek, self.tell = self._file.seek, self._file.tell

    def read(self, size: int = -1) -> bytes:
        self._about_to_send()
        return self._file.read(size)


def post(exchange: Exchange, disconnector: Disconnector, cleanup: ExitStack) -> SyncResponse:
    """Sends the request on a new connection, and returns once the headers have arrived."""
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    manager = cleanup.enter_context(_new_manager(exchange))
    pool = cleanup.enter_context(manager.connection_from_url(endpoint.url))

    class Connection(pool.ConnectionCls):  # type: ignore[misc, name-defined]
        """Shows the run its socket before the response begins. The pool is this run's own."""

        def __setattr__(self, name: str, value: object) -> None:
            super().__setattr__(name, value)
            if name == "sock" and isinstance(value, socket.socket):
                defaults.keep_alive(value)
                disconnector.hold_socket(value, awaits_tls=endpoint.uses_tls)

    pool.ConnectionCls = Connection
    response = manager.urlopen(
        "POST",
        endpoint.url,
        body=NotifyingBody(exchange.body, exchange.about_to_send),
        headers={**endpoint.headers, "content-length": str(len(exchange.body))},
        timeout=urllib3.Timeout(connect=timeouts.longest_connect, read=timeouts.longest_silence),
        retries=False,
        redirect=False,
        preload_content=False,
        decode_content=False,
    )
    cleanup.callback(response.close)
    answer = SyncResponse(response.status, response.headers.items(), None)
    answer.read = reader_of(response)
    return answer


def _new_manager(exchange: Exchange) -> urllib3.PoolManager:
    proxy = defaults.proxy_for(exchange.endpoint)
    tls = defaults.tls_context(exchange.endpoint, proxy)
    if proxy is None:
        return urllib3.PoolManager(ssl_context=tls)
    user = urllib3.util.parse_url(proxy).auth
    headers = urllib3.make_headers(proxy_basic_auth=user and unquote(user))
    return urllib3.ProxyManager(
        proxy, proxy_headers=headers, ssl_context=tls, proxy_ssl_context=tls
    )


def reader_of(body: Any) -> Callable[[], bytes]:
    """Returns a function that reads whatever has arrived of a body, without decompressing it.

    It uses `read1`, since `stream` holds back a part of a chunk, and loses it on a disconnect.
    """
    if isinstance(body, urllib3.BaseHTTPResponse):
        return partial(body.read1, _READ_SIZE, False)
    return partial(getattr(body, "read1", body.read), _READ_SIZE)
