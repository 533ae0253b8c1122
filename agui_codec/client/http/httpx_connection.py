"""Gives a run a connection to itself from an httpx client's pool, so that it can be closed.

httpcore cannot reset an HTTP/2 stream, and does not say which pooled connection a request took.
But it pools connections by host. So a run names its host with an object that equals only itself,
and a run that ends cleanly hands that object, and thereby its connection, on to a later run.
"""

from __future__ import annotations

import socket
import sys
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from agui_codec.client.http.exchange import Exchange
from agui_codec.errors import ConfigError

if TYPE_CHECKING:
    from httpx2 import URL, AsyncClient, Client, Request, Response

_CONNECTED = ("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")
_FREED = ("receive_response_body.complete", "http11.response_closed.started")
# A peer that has vanished is noticed within a minute. macOS names the first wait TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_POOL_ADVICE = "raise max_connections in the client's Limits, or set it to None"
_SHARED_HTTP2 = (
    "the run was not sent, since it could not be stopped: httpx cannot reset an HTTP/2 stream, and "
    "this client would share the run's connection, as it does when a hook, an auth or a transport "
    "replaces the request's URL. Change only the path or the query, with request.url.copy_with(), "
    "or use a client without http2=True"
)


class _PoolKey(bytes):
    """A host that equals only itself. `stream` is the latest connection that was made for it."""

    stream: Any = None
    idle_keys: deque[_PoolKey]
    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


# Only a pool's connections keep their keys alive, so an origin is forgotten when the pool does so.
_idle_keys: WeakValueDictionary[tuple[int, str, bytes], deque[_PoolKey]] = WeakValueDictionary()


def _take_key(client: object, url: URL) -> _PoolKey:
    idle_keys = _idle_keys.setdefault((id(client), url.scheme, url.netloc), deque())
    with suppress(IndexError):
        while True:
            key = idle_keys.pop()
            if (connection := socket_of(key.stream)) and connection.fileno() != -1:
                return key
    key = _PoolKey(url.raw_host)
    key.idle_keys = idle_keys
    return key


@cache
def _keyed_url_class(url_class: Any) -> Any:
    """httpx and httpx2 each have their own URL class."""

    def copy_with(url: Any, **parts: object) -> object:
        copy = url_class.copy_with(url, **parts)
        is_same_origin = (copy.scheme, copy.netloc) == (url.scheme, url.netloc)
        return _keyed_url(copy, url.give_key) if is_same_origin else copy

    members = {"raw_host": property(lambda url: url.give_key()), "copy_with": copy_with}
    return type(url_class.__name__, (url_class,), members)


def _keyed_url(url: Any, give_key: Callable[[], bytes]) -> Any:
    keyed = _keyed_url_class(url.__class__)(url)
    keyed.give_key = give_key
    return keyed


class RunConnection:
    """Follows the steps that httpcore reports, to know which connection is the run's alone.

    `stream` is that connection's network stream, while a run that stops has to close it.
    """

    def __init__(
        self, client: Client | AsyncClient, request: Request, exchange: Exchange, is_own: bool
    ) -> None:
        self.stream: Any = None
        self._exchange = exchange
        self._is_own_client = is_own
        self._url = request.url
        self._key = _take_key(client, request.url)
        self._transport = _standard_transport(client, request.url)
        self._gave_key = self._is_awaiting_body = False
        if not is_own:
            request.url = _keyed_url(request.url, self._give_key)

    @property
    def reports_sending(self) -> bool:
        """A mock or a custom transport may send without reporting a step."""
        return self._transport is not None

    def follow(self, step: str, info: Mapping[str, Any]) -> None:
        """Raises `ConfigError` rather than let the run go out on a shared HTTP/2 connection."""
        self._exchange.pool_advice = None
        if step.endswith(_CONNECTED):
            self.stream = info["return_value"]
            if self._is_own_client and "connect_tcp" in step:
                _keep_alive(socket_of(self.stream))
        elif step == "http2.send_connection_init.started" and not self._has_key(info["request"]):
            self.stream = None  # Other requests may be using it.
        elif is_about_to_send(step, info):
            if self._has_key(info["request"]):
                self.stream = self._key.stream = self.stream or self._key.stream
            if step.startswith("http2.") and self.stream is None:
                raise ConfigError(_SHARED_HTTP2)
            self._is_awaiting_body = True
        elif step.endswith(_FREED):
            self.stream, self._is_awaiting_body = None, False

    def learn_from(self, response: Response) -> None:
        """Without its key, a reused HTTP/1.1 connection is known only once the response begins."""
        if self._is_awaiting_body and self.stream is None:
            self.stream = response.extensions.get("network_stream")

    def to_close(self) -> list[Any]:
        """Returns what a run that stops has to close.

        If only the stream were closed, httpcore could go on counting its place in the pool as used.
        """
        pool = getattr(self._transport, "_pool", None)
        if self.stream is None or pool is None:
            return [self.stream] if self.stream else []
        httpcore, url = sys.modules[type(pool).__module__.partition(".")[0]], self._url
        address = httpcore.URL(scheme=url.raw_scheme, host=self._key, port=url.port, target="/")
        pooled = [each for each in pool.connections if each.can_handle_request(address.origin)]
        return [self.stream, *pooled]

    def hand_on(self) -> None:
        """Leaves the connection to a later run, unless this one has to close it."""
        if self.stream is None and self._key.stream is not None:
            self._key.idle_keys.append(self._key)

    def _give_key(self) -> bytes:
        """A transport reads the host just before it asks its pool, whose wait is not reported."""
        if not self._gave_key:
            self._gave_key, self._exchange.pool_advice = True, _POOL_ADVICE
        return self._key

    def _has_key(self, request: Any) -> bool:
        """A request that a proxy is to forward has the proxy's host by now."""
        is_forwarded = request.url.target.startswith(b"http://")
        return request.url.host is self._key or (is_forwarded and self._gave_key)


def _standard_transport(client: object, url: URL) -> object:
    transport = getattr(client, "_transport_for_url", lambda _: None)(url)
    kinds = {kind.__name__ for kind in type(transport).__mro__}
    return None if kinds.isdisjoint(("HTTPTransport", "AsyncHTTPTransport")) else transport


def is_about_to_send(step: str, info: Mapping[str, Any]) -> bool:
    """A proxy's CONNECT is still part of connecting."""
    return step.endswith("send_request_headers.started") and info["request"].method != b"CONNECT"


def socket_of(network_stream: Any) -> Any:
    return network_stream and network_stream.get_extra_info("socket")


def _keep_alive(connection: Any) -> None:
    """Turns on TCP keep-alive. A client that was given socket options would ignore proxies."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
