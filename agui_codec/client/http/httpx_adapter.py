"""The adapter for httpx2 and httpx, which share their interface.

When the caller gave no client, each run makes an httpx2 client of its own. Only then is httpx2
imported, since a caller may have httpx alone.
"""

from __future__ import annotations

import os
import socket
import ssl
import sys
import threading
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from agui_codec.client.cancellation import running_asyncio_loop
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import (
    AsyncResponse,
    Chunks,
    Exchange,
    HttpResponse,
    SyncResponse,
)
from agui_codec.client.http.httpx_connection import RunConnection, is_about_to_send, socket_of
from agui_codec.client.http.sync_io import SocketGuard
from agui_codec.errors import ConfigError

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Client, Request, Response

_loading_certificates = threading.Lock()
_shared_contexts: dict[tuple[str | None, str | None], ssl.SSLContext] = {}


@contextmanager
def post(client: Client | None, exchange: Exchange, guard: SocketGuard) -> Iterator[SyncResponse]:
    is_own_client = client is None
    with ExitStack() as stack:
        if client is None:
            import httpx2

            client = stack.enter_context(httpx2.Client(verify=_tls_context(exchange.endpoint)))
        request = _request(client, exchange, exchange.timeouts.longest_silence)
        connection = RunConnection(client, request, exchange, is_own_client)
        trace = _Trace(connection, guard)
        stack.callback(connection.hand_on)
        stack.callback(trace.close_connection)
        if not connection.reports_sending:
            guard.about_to_send()
        with connection.sending(request, trace):
            response = client.send(request, **_send_options(exchange))
        stack.callback(response.close)
        connection.learn_from(response)
        guard.hold(socket_of(connection.stream))
        body = [response.content] if response.is_stream_consumed else response.stream
        assert isinstance(body, Iterable)
        yield _response_of(response, iter(body))


class _Trace:
    """Tells the guard about the run's socket at each step that httpcore reports."""

    def __init__(self, connection: RunConnection, guard: SocketGuard) -> None:
        self._connection = connection
        self._guard = guard
        self._copy: socket.socket | None = None

    def __call__(self, step: str, info: Mapping[str, Any]) -> None:
        self._connection.follow(step, info)
        self._guard.hold(socket_of(self._connection.stream))
        if self._copy:
            self._copy.close()
        if step.endswith("start_tls.started"):
            self._copy = self._guard.hold_copy()
        elif is_about_to_send(step, info):
            self._guard.about_to_send()
        elif step == "http2.response_closed.started":
            self.close_connection()  # The pool is about to look for a place for those who wait.

    def close_connection(self) -> None:
        self._guard.release()
        for each in self._connection.to_close():
            each.close()


@asynccontextmanager
async def async_post(
    client: AsyncClient | None, exchange: Exchange, about_to_send: Callable[[], None]
) -> AsyncIterator[AsyncResponse]:
    is_own_client = client is None
    async with AsyncExitStack() as stack:
        if client is None:
            import httpx2

            client = httpx2.AsyncClient(verify=_tls_context(exchange.endpoint))
            await stack.enter_async_context(client)
        request = _request(client, exchange, None)
        connection = RunConnection(client, request, exchange, is_own_client)
        stack.callback(connection.hand_on)
        stack.push_async_callback(_close_connection, connection)
        if not connection.reports_sending:
            about_to_send()
        with connection.sending(request, partial(_async_trace, connection, about_to_send)):
            send = _send_in_child_task if _can_lose_cancellation() else _send
            response = await send(client, request, exchange, stack)
        body = response.aiter_bytes() if response.is_stream_consumed else response.stream
        assert isinstance(body, AsyncIterable)
        chunks = aiter(body)
        if hasattr(chunks, "aclose"):
            stack.push_async_callback(chunks.aclose)
        yield _response_of(response, partial(_next_chunk, chunks))


async def _send(
    client: AsyncClient, request: Request, exchange: Exchange, stack: AsyncExitStack
) -> Response:
    response = await client.send(request, **_send_options(exchange))
    stack.push_async_callback(response.aclose)
    return response


def _can_lose_cancellation() -> bool:
    """anyio cancels the task that connects once it is connected, and swallows that cancellation.

    asyncio counts cancellations only from Python 3.11. Before that, a caller's `Task.cancel()` that
    comes at the same moment is swallowed with it.
    """
    return running_asyncio_loop() is not None and sys.version_info < (3, 11)


async def _send_in_child_task(
    client: AsyncClient, request: Request, exchange: Exchange, stack: AsyncExitStack
) -> Response:
    """The group passes this task's cancellation on to the child, and repeats it until that ends."""
    import anyio

    outcomes: list[Response | Exception] = []

    async def send() -> None:
        try:
            outcomes.append(await _send(client, request, exchange, stack))
        except Exception as error:  # The group would wrap it in an ExceptionGroup.
            outcomes.append(error)

    async with anyio.create_task_group() as group:
        group.start_soon(send)
    if not outcomes:  # A hook or a transport raised a cancellation, which the group has dropped.
        raise anyio.get_cancelled_exc_class()
    (outcome,) = outcomes
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


async def _async_trace(
    connection: RunConnection, about_to_send: Callable[[], None], step: str, info: Mapping[str, Any]
) -> None:
    connection.follow(step, info)
    if is_about_to_send(step, info):
        about_to_send()


async def _close_connection(connection: RunConnection) -> None:
    """Each is closed even if closing another raises a cancellation."""
    async with AsyncExitStack() as stack:
        for each in connection.to_close():
            stack.push_async_callback(each.aclose)


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    async for chunk in chunks:
        if chunk:
            return chunk
    return b""


def _request(client: Client | AsyncClient, exchange: Exchange, silence: float | None) -> Request:
    """The timeouts replace the client's own, and also end a call that nobody waits for any more."""
    endpoint, connect = exchange.endpoint, exchange.timeouts.longest_connect
    timeouts = {"pool": connect, "connect": connect, "write": silence, "read": silence}
    return client.build_request(
        "POST",
        endpoint.url,
        content=exchange.body,
        headers=endpoint.headers,
        extensions={"timeout": timeouts},
    )


def _send_options(exchange: Exchange) -> dict[str, Any]:
    auth = {"auth": lambda request: request} if exchange.endpoint.uses_url_auth else {}
    return {"stream": True, "follow_redirects": False, **auth}


def _response_of(response: Response, chunks: Chunks) -> HttpResponse[Chunks]:
    status, headers = response.status_code, response.headers.items()
    return HttpResponse(status, headers, chunks, response.request, response.is_stream_consumed)


def check_url(endpoint: Endpoint) -> None:
    """Refuses a URL that a run's own client could not use."""
    import httpx2

    try:
        httpx2.URL(endpoint.url)
    except (httpx2.InvalidURL, ValueError):
        raise ConfigError("the URL's host is malformed") from None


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
