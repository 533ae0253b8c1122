"""The adapter for a `requests.Session`.

requests does not say which connection a request took until its response begins, and a run has to be
stopped before that too. So the pools of the session's adapter are watched as they lend connections.
"""

import http.client
import io
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any
from weakref import WeakMethod

from requests import Response, Session
from requests.adapters import HTTPAdapter

from agui_codec.client.http.exchange import Exchange, HttpResponse, SyncResponse
from agui_codec.client.http.sync_io import SocketGuard

_READ_SIZE = 64 * 1024
_POOL_ADVICE = "raise the HTTPAdapter's pool_maxsize, or turn its pool_block off"


class _NotifyingBody(bytearray):
    """A request body that tells the guard when urllib3, once connected, begins to read it.

    It is a file for urllib3, and bytes for any code that signs the request.
    """

    def __init__(self, exchange: Exchange, guard: SocketGuard) -> None:
        super().__init__(exchange.body)
        self.exchange, self.guard = exchange, guard
        self.connection: object = None
        self._file = io.BytesIO(exchange.body)
        self.seek, self.tell = self._file.seek, self._file.tell

    def read(self, size: int = -1) -> bytes:
        self.guard.hold(_socket_of(self.connection))
        self.guard.about_to_send()
        return self._file.read(size)


# The watchers do nothing for the session's other requests, where this is None.
_sending: ContextVar[_NotifyingBody | None] = ContextVar("agui_codec request", default=None)


@contextmanager
def post(session: Session, exchange: Exchange, guard: SocketGuard) -> Iterator[SyncResponse]:
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    if isinstance(adapter := session.get_adapter(endpoint.url), HTTPAdapter):
        _watch(adapter, "cert_verify", _watch_pool)
    else:
        guard.about_to_send()  # Another kind of adapter may send without telling us.
    own_hooks = session.hooks.get("response") or []
    own_hooks = [own_hooks] if callable(own_hooks) else own_hooks
    with ExitStack() as stack:
        stack.callback(_sending.reset, _sending.set(body := _NotifyingBody(exchange, guard)))
        response = session.post(
            endpoint.url,
            data=body,
            headers=endpoint.headers,
            auth=(lambda request: request) if endpoint.uses_url_auth else None,
            timeout=(timeouts.longest_connect, timeouts.longest_silence),
            allow_redirects=False,
            stream=True,
            hooks={"response": [partial(_close_on_exit, stack), *own_hooks, _hide_redirect]},
        )
        stack.callback(response.close)  # Another kind of session may run no hooks.
        stack.callback(guard.release)
        was_read = response.raw.closed
        chunks = iter([response.content]) if was_read else _chunks(response.raw, guard)
        headers = getattr(response, "all_headers", None) or response.headers.items()
        yield HttpResponse(response.status_code, headers, chunks, response.request, was_read)


def _watch(target: object, name: str, watcher: Callable[..., object]) -> None:
    """Has `watcher` stand in for a method of this one object, and get that method first."""
    if hasattr(target, name) and name not in vars(target):
        # urllib3 closes a pool when it is dropped, which a cycle would put off.
        method: Any = WeakMethod(getattr(target, name))
        setattr(target, name, lambda *args, **options: watcher(method(), *args, **options))


def _watch_pool(cert_verify: Callable[..., None], conn: object, *args: Any, **options: Any) -> None:
    """`cert_verify` is the public method that is shown each request's pool, which it calls conn."""
    _watch(conn, "_put_conn", _take_back)
    if "_put_conn" in getattr(conn, "__dict__", ()):
        _watch(conn, "_get_conn", _lend)
    cert_verify(conn, *args, **options)


def _lend(get_conn: Any, timeout: float | None = None) -> object:
    body = _sending.get()
    # A hook may make a request of its own while the run has its connection.
    if body is None or body.connection is not None:
        return get_conn(timeout)
    body.exchange.pool_advice = _POOL_ADVICE if get_conn.__self__.block else None
    body.connection = get_conn(timeout or body.exchange.timeouts.longest_connect)
    body.exchange.pool_advice = None
    return body.connection


def _take_back(put_conn: Callable[[object], None], conn: object) -> None:
    """A retry, an auth or a hook may free the connection. None stands for one that broke."""
    if (body := _sending.get()) is not None and conn in (None, body.connection):
        body.connection = None
        body.guard.release()
    put_conn(conn)


def _socket_of(connection: object) -> object:
    sock = getattr(connection, "sock", None)
    return getattr(sock, "socket", sock)  # TLS inside a proxy's TLS wraps the socket.


def _chunks(raw: Any, guard: SocketGuard) -> Iterator[bytes]:
    """Uses `read1`, since `stream` holds back what has arrived, and loses it on a disconnect."""
    below = getattr(raw, "_fp", None)
    if not isinstance(below, http.client.HTTPResponse):
        guard.release()  # `raw` frees the connection at a time of its own choosing.
        return iter(partial(getattr(raw, "read1", raw.read), _READ_SIZE), b"")
    if not guard.has_socket:
        guard.hold(_socket_of(raw.connection))
    return _chunks_below_urllib3(below, raw, guard)


def _chunks_below_urllib3(
    body: http.client.HTTPResponse, raw: Any, guard: SocketGuard
) -> Iterator[bytes]:
    """urllib3's own `read1` costs over twice as much for each HTTP chunk, and is new in 2.2."""
    read = body.read1
    while chunk := read(_READ_SIZE):
        yield chunk
    if body.length:
        raise http.client.IncompleteRead(b"", body.length)
    body.close()
    guard.release()
    raw.release_conn()


def _close_on_exit(stack: ExitStack, response: Response, **_: object) -> None:
    """Runs before the caller's hooks, which may raise."""
    stack.callback(response.close)


def _hide_redirect(response: Any, **_: object) -> None:
    """Otherwise requests reads and inflates a redirect's whole body, even without following it."""
    response.all_headers = list(response.headers.items())
    response.headers.pop("location", None)
