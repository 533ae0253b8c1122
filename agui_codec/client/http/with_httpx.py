"""The adapter for httpx2 and httpx, which share their interface."""

import socket
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from functools import partial
from typing import Any

from agui_codec.client.http.exchange import Answer, AsyncAnswer, BlockingAnswer, Chunks, Exchange
from agui_codec.client.http.line import Line, attribute_of_caller

OnConnect = Callable[[Any], None]


@contextmanager
def post(
    client: Any, exchange: Exchange, line: Line, on_connect: OnConnect | None = None
) -> Iterator[BlockingAnswer]:
    trace = _Trace(line, on_connect)
    if not _reports_its_steps(client, exchange):
        line.about_to_send()
    with client.stream(**_request(exchange, trace, exchange.timeouts.longest_silence)) as response:
        chunks = iter([response.content] if response.is_stream_consumed else response.stream)
        yield _answer(response, chunks)


class _Trace:
    """httpcore reports each step of a request here."""

    def __init__(self, line: Line, on_connect: OnConnect | None) -> None:
        self._line = line
        self._on_connect = on_connect
        self._copy: socket.socket | None = None

    def __call__(self, step: str, info: Mapping[str, Any]) -> None:
        line = self._line
        if step.endswith("connect_tcp.complete"):
            line.hold(connection := _socket_of(info["return_value"]))
            if self._on_connect:
                self._on_connect(connection)
        elif step.endswith("start_tls.started"):
            self._copy = line.hold_copy()
        elif ".start_tls." in step:
            line.hold(_socket_of(info.get("return_value")))
            if self._copy:
                self._copy.close()
        elif step.startswith("http2.") or step == "http11.response_closed.started":
            line.release()  # The connection is shared with other requests, or about to be.
        elif step == "http11.send_request_headers.started":
            line.hold(_socket_of(attribute_of_caller("_network_stream")))
        if _is_about_to_send(step, info):
            line.about_to_send()


@asynccontextmanager
async def async_post(
    client: Any,
    exchange: Exchange,
    about_to_send: Callable[[], None],
    on_connect: OnConnect | None = None,
) -> AsyncIterator[AsyncAnswer]:
    trace = _AsyncTrace(about_to_send, on_connect)
    if not _reports_its_steps(client, exchange):
        about_to_send()
    async with AsyncExitStack() as stack:
        stack.push_async_callback(trace.close_unused_stream)
        response = await stack.enter_async_context(client.stream(**_request(exchange, trace, None)))
        chunks = aiter(response.aiter_bytes() if response.is_stream_consumed else response.stream)
        if hasattr(chunks, "aclose"):
            stack.push_async_callback(chunks.aclose)
        yield _answer(response, partial(_next_chunk, chunks))


class _AsyncTrace:
    def __init__(self, about_to_send: Callable[[], None], on_connect: OnConnect | None) -> None:
        self._about_to_send = about_to_send
        self._on_connect = on_connect
        self._unused_stream: Any = None

    async def __call__(self, step: str, info: Mapping[str, Any]) -> None:
        if step.endswith("connect_tcp.complete"):
            self._unused_stream = info["return_value"]
            if self._on_connect:
                self._on_connect(_socket_of(self._unused_stream))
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
    """The timeouts replace the client's own, and end a call that nobody waits for any more."""
    endpoint, connect = exchange.endpoint, exchange.timeouts.longest_connect
    timeouts = {"pool": connect, "connect": connect, "write": silence, "read": silence}
    return {
        "method": "POST",
        "url": endpoint.url,
        "content": exchange.body,
        "headers": endpoint.headers,
        "follow_redirects": False,
        "extensions": {"timeout": timeouts, "trace": trace},
        **({"auth": _as_it_is} if endpoint.signs_in_by_url else {}),
    }


def _as_it_is(request: object) -> object:
    return request


def _answer(response: Any, chunks: Chunks) -> Answer[Chunks]:
    answer = Answer(response.status_code, response.headers.items(), chunks, response.request)
    # A hook or a mock has read the body already.
    answer.is_inflated = response.is_stream_consumed
    return answer


def _reports_its_steps(client: Any, exchange: Exchange) -> bool:
    """Another kind of transport may send without a word, so it counts as sending from the start."""
    try:
        transport = client._transport_for_url(type(client.base_url)(exchange.endpoint.url))
    except AttributeError:
        return False
    kinds = {kind.__name__ for kind in type(transport).__mro__}
    return not kinds.isdisjoint(("HTTPTransport", "AsyncHTTPTransport"))


def _is_about_to_send(step: str, info: Mapping[str, Any]) -> bool:
    """A proxy's CONNECT is still part of connecting."""
    return step.endswith("send_request_headers.started") and info["request"].method != b"CONNECT"


def _socket_of(network_stream: Any) -> Any:
    return network_stream and network_stream.get_extra_info("socket")
