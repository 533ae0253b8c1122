"""The adapter for httpx2 and httpx, which share their interface. httpx2 is the default on trio.

A run's request carries the `trace` extension, through which httpcore reports each step: connecting,
sending, and over which version of HTTP. A mock reports nothing, and neither does the wait for the
pool. So a run is assumed to be sent until a step, or the pool's own timeout, shows that it is not.

httpcore's manual lists the names of those steps, but says that they may change. If they do, runs
count as sent from the start, HTTP/2 is not refused, and a stop may not close the connection.
"""

from __future__ import annotations

import ssl
import sys
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from agui_codec.client.cancellation import is_on_asyncio
from agui_codec.client.http import defaults
from agui_codec.client.http.exchange import AsyncResponse, Exchange, SyncResponse
from agui_codec.client.http.sync_io import Disconnector
from agui_codec.errors import ConfigError

if TYPE_CHECKING:
    from httpx2 import AsyncClient, Client, Request, Response

_CONNECTING = ("connect_tcp.started", "connect_unix_socket.started")
_CONNECTED = ("connect_tcp.complete", "connect_unix_socket.complete", "start_tls.complete")
_HTTP2 = (
    "the run was not sent, since the client would use HTTP/2, where httpx cannot stop one stream; "
    "use a client without http2=True"
)


class _Trace:
    """Follows httpcore's steps. `stream` is the run's connection, while a stop has to close it."""

    def __init__(self, exchange: Exchange) -> None:
        self.stream: Any = None
        self._exchange = exchange

    def follow(self, step: str, info: Mapping[str, Any]) -> None:
        if step.startswith("http2.") or step.endswith("response_closed.started"):
            self.stream = None  # Other requests may use it from now on.
        if step.endswith(_CONNECTING):
            self._exchange.mark_connecting()
        elif step.endswith(_CONNECTED):
            self.stream = info["return_value"]
        elif step == "http2.send_request_headers.started":
            raise ConfigError(_HTTP2)
        # A proxy's CONNECT is still part of connecting.
        elif step.endswith("send_request_headers.started") and info["request"].method != b"CONNECT":
            self._exchange.about_to_send()


def post(
    client: Client, exchange: Exchange, disconnector: Disconnector, cleanup: ExitStack
) -> SyncResponse:
    """Sends the request, and returns once the response's headers have arrived."""
    steps = _Trace(exchange)
    has_steps = False

    def hold(stream: Any, awaits_tls: bool = False) -> None:
        disconnector.hold_socket(stream and stream.get_extra_info("socket"), awaits_tls)

    def trace(step: str, info: Mapping[str, Any]) -> None:
        nonlocal has_steps
        before, has_steps = steps.stream, True
        steps.follow(step, info)
        if (awaits_tls := step.endswith("start_tls.started")) or steps.stream is not before:
            hold(steps.stream, awaits_tls)

    request = _request(client, exchange, trace, exchange.timeouts.longest_silence)
    response = client.send(request, **_send_options(exchange))
    cleanup.callback(response.close)
    # A reused connection is known only from the response. The trace lets go of it again when the
    # response is closed.
    if has_steps and not response.is_closed and response.http_version != "HTTP/2":
        steps.stream = response.extensions.get("network_stream")
        hold(steps.stream)
    body = [response.content] if response.is_stream_consumed else response.stream
    assert isinstance(body, Iterable)
    answer = SyncResponse(*_head_of(response))
    answer.read = partial(next, filter(None, body), b"")
    return answer


async def post_on_own_client(
    client_class: type[AsyncClient], exchange: Exchange, cleanup: AsyncExitStack
) -> AsyncResponse:
    """Sends the request through a new client, which serves this run alone."""
    proxy = defaults.proxy_for(exchange.endpoint)
    # httpx would load the certificates even for a run that needs none.
    tls = defaults.tls_context(exchange.endpoint, proxy) or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client = client_class(verify=tls, proxy=proxy, trust_env=False)
    await cleanup.enter_async_context(client)
    return await async_post(client, exchange, cleanup, is_own_client=True)


async def async_post(
    client: AsyncClient, exchange: Exchange, cleanup: AsyncExitStack, is_own_client: bool = False
) -> AsyncResponse:
    """Sends the request, and returns once the response's headers have arrived."""
    steps = _Trace(exchange)

    async def trace(step: str, info: Mapping[str, Any]) -> None:
        steps.follow(step, info)
        if is_own_client and step.endswith("connect_tcp.complete"):
            defaults.keep_alive(steps.stream.get_extra_info("socket"))

    async def send() -> Response:
        response = await client.send(request, **_send_options(exchange))
        cleanup.push_async_callback(response.aclose)
        if not exchange.uses_cookie_jar:
            for cookie in response.cookies.jar:
                with suppress(KeyError):
                    client.cookies.jar.clear(cookie.domain, cookie.path, cookie.name)
        return response

    @cleanup.push_async_callback
    async def close_stream() -> None:
        """Closes the connection that httpcore leaves open if a TLS handshake is cancelled."""
        if steps.stream is not None:
            await steps.stream.aclose()

    request = _request(client, exchange, trace, None)
    response = await (_in_child_task(send) if _can_lose_cancellation() else send())
    body = response.aiter_bytes() if response.is_stream_consumed else response.stream
    assert isinstance(body, AsyncIterable)
    chunks = aiter(body)
    if hasattr(chunks, "aclose"):
        cleanup.push_async_callback(chunks.aclose)
    answer = AsyncResponse(*_head_of(response))
    answer.read = partial(_next_chunk, chunks)
    return answer


def _can_lose_cancellation() -> bool:
    """Tells whether connecting in the caller's task could swallow its `Task.cancel()`.

    anyio cancels the task that connects once it is connected, and swallows that cancellation.
    asyncio counts cancellations only from Python 3.11. Before that, one of the caller's that comes
    at the same moment is swallowed with it.
    """
    return is_on_asyncio() and sys.version_info < (3, 11)


async def _in_child_task(send: Any) -> Response:
    """Awaits `send` in a task group, which repeats any cancellation until the child ends."""
    import anyio

    outcomes: list[Response | Exception] = []

    async def keep_outcome() -> None:
        try:
            outcomes.append(await send())
        except Exception as error:  # The group would wrap it in an ExceptionGroup.
            outcomes.append(error)

    async with anyio.create_task_group() as group:
        group.start_soon(keep_outcome)
    if not outcomes:  # A hook or a transport raised a cancellation, which the group has dropped.
        raise anyio.get_cancelled_exc_class()
    if isinstance(outcomes[0], Exception):
        raise outcomes[0]
    return outcomes[0]


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    async for chunk in chunks:
        if chunk:
            return chunk
    return b""


def _request(
    client: Client | AsyncClient, exchange: Exchange, trace: object, silence: float | None
) -> Request:
    """Builds the request, with timeouts that replace the client's own.

    They also end a call on the helper thread that nobody waits for any more.
    """
    endpoint, timeouts = exchange.endpoint, exchange.timeouts
    # The pool has to give up before our own timer does, since only then is the run known as unsent.
    pool_limits = timeouts.connect_timeout, 0.9 * (timeouts.longest_silence or 0)
    pool = min(filter(None, pool_limits), default=None)
    limits = {"pool": pool, "connect": timeouts.longest_connect, "write": silence, "read": silence}
    request = client.build_request(
        "POST",
        endpoint.url,
        content=exchange.body,
        headers=endpoint.headers,
        extensions={"timeout": limits, "trace": trace},
    )
    # httpx adds the jar's cookies only to a request that has no such header.
    has_own_cookies = "cookie" in endpoint.headers or "cookie" in client.headers
    if not (exchange.uses_cookie_jar or has_own_cookies):
        request.headers.pop("cookie", None)
    exchange.assume_sent()
    return request


def _send_options(exchange: Exchange) -> dict[str, Any]:
    auth = {"auth": lambda request: request} if exchange.endpoint.uses_url_auth else {}
    return {"stream": True, "follow_redirects": False, **auth}


def _head_of(response: Response) -> tuple[int, Iterable[tuple[str, str]], Request, bool]:
    headers = response.headers.items()
    return response.status_code, headers, response.request, response.is_stream_consumed
