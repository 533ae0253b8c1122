"""Runs over HTTP, through httpx2 or the caller's own httpx2 or httpx client."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import (
    AsyncExitStack,
    ExitStack,
    aclosing,
    asynccontextmanager,
    closing,
    contextmanager,
    suppress,
)
from functools import cached_property
from typing import TYPE_CHECKING, Any

from agui_codec._base.extras import needs_extra
from agui_codec._base.warning import handler_or_log
from agui_codec.client.deadline import Watchdog
from agui_codec.client.endpoint import Endpoint
from agui_codec.client.exchange import Exchange
from agui_codec.client.transport import AsSent
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.codec.general_encode import json_bytes
from agui_codec.errors import ConfigError
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.run_input import outgoing_input
from agui_codec.streams.adapters import DecoderOptions, adecode_events, decode_events

if TYPE_CHECKING:
    from typing_extensions import Unpack

_LONGEST_TIMEOUT = 366 * 24 * 3600


class _HttpSettings:
    # The class of client that it works with, and the method that only that class has.
    _CLIENT_CLASS: str
    _CLIENT_CLOSER: str

    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        protobuf: bool = False,
        timeout: float | None = None,
        connect_timeout: float | None = 10.0,
        client: Any = None,
        **options: Unpack[DecoderOptions],
    ) -> None:
        self._endpoint = Endpoint(str(url), headers, protobuf)
        self._timeout = _seconds("timeout", timeout)
        self._connect_timeout = _seconds("connect_timeout", connect_timeout)
        EventDecoder(**options)  # Refuses a bad option now rather than in the first run.
        self._options = options
        self._client = client
        if client is None:
            with needs_extra("http", type(self).__name__):
                import httpx2
            self._httpx2 = httpx2
            try:
                httpx2.URL(self._endpoint.url)
            except (httpx2.InvalidURL, ValueError):
                raise ConfigError("the URL's host is malformed") from None
        elif not hasattr(client, self._CLIENT_CLOSER):
            raise ConfigError(f"client must be an httpx2 or httpx {self._CLIENT_CLASS}")

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.shown!r})"

    def _exchange(self, run_input: RunAgentInput) -> Exchange:
        body = json_bytes(
            outgoing_input(run_input, handler_or_log(self._options.get("on_warning")))
        )
        return Exchange(self._endpoint, body, self._timeout, self._connect_timeout)

    def _client_for_one_run(self) -> Any:
        return getattr(self._httpx2, self._CLIENT_CLASS)(verify=self._tls_context)

    @cached_property
    def _tls_context(self) -> Any:
        """Shared by the runs, since loading the trusted certificates is slow."""
        return self._httpx2.create_ssl_context()


def _seconds(name: str, value: float | None) -> float | None:
    if value is not None and not (type(value) in (int, float) and 0 < value <= _LONGEST_TIMEOUT):
        raise ConfigError(f"{name} must be a positive number of seconds up to a year, or None")
    return value


class HttpTransport(_HttpSettings):
    """POSTs each run to `url`. It follows no redirect, retries nothing and never closes `client`.

    `timeout` bounds a whole run, and `connect_timeout` only the connection.
    """

    _CLIENT_CLASS, _CLIENT_CLOSER = "Client", "close"

    @contextmanager
    def run(self, input: RunAgentInput) -> Iterator[Iterator[AsSent]]:
        exchange = self._exchange(input)
        watchdog = Watchdog(exchange.deadline)
        with ExitStack() as stack:
            stack.callback(watchdog.stop)
            watchdog.start()
            with exchange.starting():
                client = self._client or stack.enter_context(self._client_for_one_run())
                request = exchange.request(trace=watchdog.trace)
                response = stack.enter_context(client.stream(**request))
            watchdog.watch(response.extensions.get("network_stream"))
            if not exchange.accepts(response):
                watchdog.start()
                with suppress(Exception), closing(response.iter_text()) as texts:
                    all(map(exchange.add_to_excerpt, texts))
                raise exchange.refusal(response)
            content_type = response.headers["content-type"]
            events = decode_events(_chunks(response, exchange), content_type, **self._options)
            yield stack.enter_context(closing(events))


def _chunks(response: Any, exchange: Exchange) -> Iterator[bytes]:
    with exchange.reading(), closing(response.iter_bytes()) as chunks:
        for chunk in chunks:
            yield chunk
            exchange.check_time()
        # Where a body ends with its connection, the watchdog's shutdown looks like that end.
        exchange.check_time()


class AsyncHttpTransport(_HttpSettings):
    """`HttpTransport` for asyncio and trio."""

    _CLIENT_CLASS, _CLIENT_CLOSER = "AsyncClient", "aclose"

    @asynccontextmanager
    async def run(self, input: RunAgentInput) -> AsyncIterator[AsyncIterator[AsSent]]:
        exchange = self._exchange(input)
        async with AsyncExitStack() as stack:
            with exchange.starting(), _until(exchange):
                client = self._client or await stack.enter_async_context(self._client_for_one_run())
                response = await stack.enter_async_context(client.stream(**exchange.request()))
            if not exchange.accepts(response):
                with suppress(Exception), _until(exchange):
                    await _read_excerpt(response, exchange)
                raise exchange.refusal(response)
            content_type = response.headers["content-type"]
            events = adecode_events(_achunks(response, exchange), content_type, **self._options)
            yield await stack.enter_async_context(aclosing(events))


def _until(exchange: Exchange) -> Any:
    import anyio  # Either client brings it.

    return anyio.fail_after(exchange.deadline.remaining())


async def _read_excerpt(response: Any, exchange: Exchange) -> None:
    async with aclosing(response.aiter_text()) as texts:
        async for text in texts:
            if not exchange.add_to_excerpt(text):
                break


async def _achunks(response: Any, exchange: Exchange) -> AsyncGenerator[bytes, None]:
    with exchange.reading():
        async with aclosing(response.aiter_bytes()) as chunks:
            while (chunk := await _next_chunk(chunks, exchange)) is not None:
                yield chunk
                exchange.check_time()


async def _next_chunk(chunks: AsyncIterator[bytes], exchange: Exchange) -> bytes | None:
    # A cancel scope must not span a yield, and costs too much to open for nothing.
    if exchange.deadline.remaining() is None:
        return await anext(chunks, None)
    with _until(exchange):
        return await anext(chunks, None)
