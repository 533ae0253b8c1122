"""Gives a run a connection to itself from an httpx client's pool, so that it can be closed.

httpcore cannot reset an HTTP/2 stream, and does not say which pooled connection a request took.
But it pools connections by host. So as a run enters the pool, its host is replaced with an object
that equals only itself. A run that ends cleanly hands that object, and thereby its connection, on
to a later run. The caller's hooks, auth and transports come before the pool, and see none of this.
"""

from __future__ import annotations

import socket
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from inspect import iscoroutinefunction
from types import MethodType
from typing import TYPE_CHECKING, Any

from agui_codec.client.http.exchange import Exchange
from agui_codec.errors import ConfigError

if TYPE_CHECKING:
    from httpcore2 import Origin
    from httpcore2 import Request as PoolRequest
    from httpx2 import AsyncClient, Client, Request, Response

_Tracer = Callable[[str, Mapping[str, Any]], Any]

_SEND_METHODS = ("handle_request", "handle_async_request")
_CONNECTED = ("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")
_FREED = ("receive_response_body.complete", "http11.response_closed.started")
# A peer that has vanished is noticed within a minute. macOS names the first wait TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_POOL_ADVICE = "raise max_connections in the client's Limits, or set it to None"
_SHARED_HTTP2 = (
    "the run was not sent, since it could not be stopped: httpx cannot reset an HTTP/2 stream, and "
    "the client's transport hides the pool that could give the run a connection to itself. Have "
    "that transport keep the one that it wraps in an attribute, or use a client without http2=True"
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
_idle_keys: weakref.WeakValueDictionary[object, deque[_PoolKey]] = weakref.WeakValueDictionary()
# This is None for the client's other requests, except those that a run's hook or auth makes.
_starting: ContextVar[RunConnection | None] = ContextVar("agui_codec request", default=None)


def _take_key(pool: object, origin: Origin) -> _PoolKey:
    idle_keys = _idle_keys.setdefault((id(pool), str(origin)), deque())
    with suppress(IndexError):
        while True:
            key = idle_keys.pop()
            if (connection := socket_of(key.stream)) and connection.fileno() != -1:
                return key
    key = _PoolKey(origin.host)
    key.idle_keys = idle_keys
    return key


class RunConnection:
    """Follows the steps that httpcore reports, to know which connection is the run's alone.

    `stream` is that connection's network stream, while a run that stops has to close it.
    """

    def __init__(
        self, client: Client | AsyncClient, request: Request, exchange: Exchange, is_own: bool
    ) -> None:
        self.stream: Any = None
        transport = getattr(client, "_transport_for_url", lambda _: None)(request.url)
        # A mock or a custom transport may send without reporting a step.
        self.reports_sending = _is_a(transport, "HTTPTransport")
        self._exchange = exchange
        self._is_own_client = is_own
        self._extensions: Mapping[str, Any] = {}
        self._pools = [] if is_own else _pools_of(client)
        self._pool: Any = None
        self._origin: Origin | None = None
        self._key: _PoolKey | None = None
        self._is_awaiting_body = False

    @contextmanager
    def sending(self, request: Request, trace: _Tracer) -> Iterator[None]:
        """Inside the block, the client's pools show each request to `claim`."""
        request.extensions["trace"] = trace
        self._extensions = dict(request.extensions)
        for pool in self._pools:
            for name in _SEND_METHODS:
                if hasattr(pool, name):
                    vars(pool).setdefault(name, partial(_enter_pool, weakref.ref(pool), name))
        token = _starting.set(self)
        try:
            yield
        finally:
            _starting.reset(token)
            # A task that a hook has started keeps the variable's value.
            self._pools, self._extensions = [], {}

    def claim(self, pool: object, request: PoolRequest) -> None:
        """Gives the run's request a key and our trace. A retry or an auth may send it again."""
        if pool not in self._pools or not self._is_the_run(request):
            return
        origin = request.url.origin
        if self._key is None or pool is not self._pool or str(origin) != str(self._origin):
            self.hand_on()
            self.stream, self._key = None, _take_key(pool, origin)
        request.url.host = self._key
        self._pool, self._origin = pool, request.url.origin
        trace = _joined(self._extensions["trace"], request.extensions.get("trace"))
        request.extensions = {**self._extensions, **request.extensions, "trace": trace}
        self._exchange.pool_advice = _POOL_ADVICE  # The wait for the pool is not reported.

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
            if self._key is not None and self._has_key(info["request"]):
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
        if self.stream is None:
            return []
        pooled = self._pool.connections if self._pool else []
        return [self.stream, *(each for each in pooled if each.can_handle_request(self._origin))]

    def hand_on(self) -> None:
        """Leaves the connection to a later run, unless this one has to close it."""
        if self.stream is None and self._key is not None and self._key.stream is not None:
            self._key.idle_keys.append(self._key)

    def _is_the_run(self, request: PoolRequest) -> bool:
        """An auth may build the run's request anew, and may also make requests of its own."""
        accept = b"accept", self._exchange.endpoint.headers["accept"].encode()
        has_accept = accept in [(name.lower(), value) for name, value in request.headers]
        is_traced = request.extensions.get("trace") is self._extensions["trace"]
        return is_traced or (has_accept and request.method == b"POST")

    def _has_key(self, request: PoolRequest) -> bool:
        """A request that a proxy is to forward has the proxy's host by now."""
        return request.url.host is self._key or request.url.target.startswith(b"http://")


def _enter_pool(find_pool: Callable[[], object], name: str, request: PoolRequest) -> object:
    """Stands in for one pool's method. The class is asked each time, since mocks patch it."""
    pool = find_pool()
    if connection := _starting.get():
        connection.claim(pool, request)
    return getattr(type(pool), name)(pool, request)


def _pools_of(client: object) -> list[object]:
    """Looks through the attributes of the client, its transports, and those that they wrap."""
    pools, holders = [], [client]
    for holder in holders:
        if _is_a(holder, "ConnectionPool"):
            pools.append(holder)
            continue
        for each in _parts_of(getattr(holder, "__dict__", {}), depth=2):
            if any(hasattr(type(each), name) for name in _SEND_METHODS) and each not in holders:
                holders.append(each)
    return pools


def _parts_of(value: object, depth: int) -> list[object]:
    """Opens `depth` levels of containers, and takes a bound method for its object."""
    if depth and isinstance(value, dict | list | tuple | deque):
        items = list(value.values() if isinstance(value, dict) else value)
        return [part for item in items for part in _parts_of(item, depth - 1)]
    return [value.__self__ if isinstance(value, MethodType) else value]


def _is_a(value: object, name: str) -> bool:
    """Goes by name, since httpx and httpx2 each have a blocking and an async class."""
    return any(kind.__name__.removeprefix("Async") == name for kind in type(value).__mro__)


def _joined(ours: _Tracer, theirs: _Tracer | None) -> _Tracer:
    """A request has room for one trace, and a caller's hook may have put its own there."""
    if theirs is None or theirs is ours:
        return ours

    def both(step: str, info: Mapping[str, Any]) -> None:
        ours(step, info)
        theirs(step, info)

    async def await_both(step: str, info: Mapping[str, Any]) -> None:
        await ours(step, info)
        await theirs(step, info)

    return await_both if iscoroutinefunction(ours) else both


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
