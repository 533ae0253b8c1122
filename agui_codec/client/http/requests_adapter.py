"""The adapter for a `requests.Session`.

requests does not say which connection a request took until its response begins. So a run that is
stopped before that ends at once, and its connection is closed when the response has begun.
"""

from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from requests import Response, Session

from agui_codec.client.http.exchange import Exchange, SyncResponse
from agui_codec.client.http.sync_io import Disconnector, shut_down
from agui_codec.client.http.urllib3_adapter import NotifyingBody, reader_of

_POOL_ADVICE = "; if the client's pool is full, raise pool_maxsize in its HTTPAdapter"


def post(
    session: Session, exchange: Exchange, disconnector: Disconnector, cleanup: ExitStack
) -> SyncResponse:
    """Sends the request, and returns once the response's headers have arrived."""
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    # A mock or another kind of adapter may answer without reading the body.
    if session.get_adapter(endpoint.url).send.__module__ != "requests.adapters":
        exchange.assume_sent()
    exchange.pool_advice = _POOL_ADVICE
    own_hooks = session.hooks.get("response") or []
    own_hooks = [own_hooks] if callable(own_hooks) else own_hooks
    response = session.post(
        endpoint.url,
        data=NotifyingBody(exchange.body, exchange.about_to_send),
        headers=endpoint.headers,
        auth=(lambda request: request) if endpoint.uses_url_auth else None,
        timeout=(timeouts.longest_connect, timeouts.longest_silence),
        allow_redirects=False,
        stream=True,
        hooks={"response": [partial(_close_on_exit, cleanup), *own_hooks, _hide_redirect]},
    )
    cleanup.callback(response.close)  # Another kind of session may run no hooks.
    headers = getattr(response, "all_headers", None) or response.headers.items()
    answer = SyncResponse(response.status_code, headers, response.request, response.raw.closed)
    if answer.is_inflated:
        answer.read = partial(next, iter([response.content]), b"")
    else:
        answer.read = reader_of(response.raw)
        if getattr(response.raw, "connection", None):
            disconnector.hold(partial(_cut, response.raw))
    return answer


def _cut(body: Any) -> None:
    """Shuts the response's socket down, unless its last read has returned it to the pool."""
    if connection := body.connection:
        if sock := getattr(connection, "sock", None):
            shut_down(getattr(sock, "socket", sock))  # TLS inside a proxy's TLS wraps the socket.
        else:  # A body that ends with its connection has taken the socket over.
            with suppress(OSError, RuntimeError, ValueError):
                body.shutdown()


def _close_on_exit(cleanup: ExitStack, response: Response, **_: object) -> None:
    """Has the response closed at the end. This hook runs before the caller's, which may raise."""
    cleanup.callback(response.close)


def _hide_redirect(response: Any, **_: object) -> None:
    """Removes `Location`, or requests would read and inflate a redirect's whole body."""
    response.all_headers = list(response.headers.items())
    response.headers.pop("location", None)
