"""The adapter for a `requests.Session`."""

import http.client
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from requests import Response, Session
from requests.adapters import HTTPAdapter

from agui_codec.client.http.exchange import Exchange, HttpResponse, SyncResponse
from agui_codec.client.http.sync_io import SocketGuard, attribute_of_caller

_READ_SIZE = 64 * 1024


class _NotifyingBody(bytearray):
    """A request body that tells the guard when urllib3, once connected, begins to read it.

    It is a file for urllib3, and bytes for any code that signs the request.
    """

    def __init__(self, content: bytes, guard: SocketGuard) -> None:
        super().__init__(content)
        self._file = io.BytesIO(content)
        self._guard = guard
        self.seek, self.tell = self._file.seek, self._file.tell

    def read(self, size: int = -1) -> bytes:
        connection = attribute_of_caller("sock")
        # TLS inside a proxy's TLS wraps the socket.
        self._guard.hold(getattr(connection, "socket", connection))
        self._guard.about_to_send()
        return self._file.read(size)


@contextmanager
def post(session: Session, exchange: Exchange, guard: SocketGuard) -> Iterator[SyncResponse]:
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    # Another kind of adapter may send without telling us, so it counts as sending from the start.
    if not isinstance(session.get_adapter(endpoint.url), HTTPAdapter):
        guard.about_to_send()
    own_hooks = session.hooks.get("response") or []
    own_hooks = [own_hooks] if callable(own_hooks) else own_hooks
    with ExitStack() as stack:
        response = session.post(
            endpoint.url,
            data=_NotifyingBody(exchange.body, guard),
            headers=endpoint.headers,
            auth=(lambda request: request) if endpoint.uses_url_auth else None,
            timeout=(timeouts.longest_connect, timeouts.longest_silence),
            allow_redirects=False,
            stream=True,
            hooks={"response": [partial(_watch_release, stack, guard), *own_hooks, _hide_redirect]},
        )
        stack.callback(response.close)  # Another kind of session may run no hooks.
        stack.callback(guard.release)
        was_read = response.raw.closed
        chunks = iter([response.content]) if was_read else _chunks(response.raw)
        headers = getattr(response, "all_headers", None) or response.headers.items()
        yield HttpResponse(response.status_code, headers, chunks, response.request, was_read)


def _chunks(raw: Any) -> Iterator[bytes]:
    """Uses `read1`, since `stream` holds back what has arrived, and loses it on a disconnect."""
    below = getattr(raw, "_fp", None)
    if isinstance(below, http.client.HTTPResponse):
        return _chunks_below_urllib3(below, raw)
    return iter(partial(getattr(raw, "read1", raw.read), _READ_SIZE), b"")


def _chunks_below_urllib3(body: http.client.HTTPResponse, raw: Any) -> Iterator[bytes]:
    """urllib3's own `read1` costs over twice as much for each HTTP chunk, and is new in 2.2."""
    read = body.read1
    while chunk := read(_READ_SIZE):
        yield chunk
    if body.length:
        raise http.client.IncompleteRead(b"", body.length)
    body.close()
    raw.release_conn()


def _watch_release(stack: ExitStack, guard: SocketGuard, response: Response, **_: object) -> None:
    """Runs before the caller's hooks, which may raise, or read the body and free its connection."""
    raw = response.raw
    if release_conn := getattr(raw, "release_conn", None):

        def release() -> None:
            guard.release()
            release_conn()

        raw.release_conn = release
        stack.callback(delattr, raw, "release_conn")
    stack.callback(response.close)


def _hide_redirect(response: Any, **_: object) -> None:
    """Otherwise requests reads and inflates a redirect's whole body, even without following it."""
    response.all_headers = list(response.headers.items())
    response.headers.pop("location", None)
