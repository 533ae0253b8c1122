"""The adapter for an `aiohttp.ClientSession`."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from functools import partial

import aiohttp
import yarl
from aiohttp.abc import AbstractStreamWriter

from agui_codec.client.http.exchange import AsyncResponse, Exchange, HttpResponse

# The session's other requests are traced too, and for them this is None.
_starting: ContextVar[Exchange | None] = ContextVar("agui_codec request", default=None)


async def _enter_queue(session: aiohttp.ClientSession, *_: object) -> None:
    if (exchange := _starting.get()) and (pool := session.connector):
        limits = {"limit": pool.limit, "limit_per_host": pool.limit_per_host}
        named = " and ".join(f"{name}={value}" for name, value in limits.items() if value)
        exchange.pool_advice = f"raise {named} in its aiohttp.TCPConnector, where 0 means no limit"


async def _leave_queue(*_: object) -> None:
    if exchange := _starting.get():
        exchange.pool_advice = None


_POOL_TRACE = aiohttp.TraceConfig()
_POOL_TRACE.on_connection_queued_start.append(_enter_queue)
_POOL_TRACE.on_connection_queued_end.append(_leave_queue)
_POOL_TRACE.freeze()


class _NotifyingPayload(aiohttp.BytesPayload):
    """A request body that calls `about_to_send` once aiohttp has a connection to write it to."""

    def __init__(self, content: bytes, about_to_send: Callable[[], None]) -> None:
        super().__init__(content, content_type="application/json")
        self._about_to_send = about_to_send

    async def write(self, writer: AbstractStreamWriter) -> None:
        self._about_to_send()
        await super().write(writer)

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._about_to_send()
        await super().write_with_length(writer, content_length)


@asynccontextmanager
async def post(
    session: aiohttp.ClientSession, exchange: Exchange, about_to_send: Callable[[], None]
) -> AsyncIterator[AsyncResponse]:
    url = exchange.endpoint.url
    with _watching_pool(session, exchange):
        response = await session.post(
            # Otherwise yarl rewrites the escapes, which breaks a signed URL.
            yarl.URL(url, encoded=url.isascii()),
            data=_NotifyingPayload(exchange.body, about_to_send),
            headers=exchange.endpoint.headers,
            timeout=aiohttp.ClientTimeout(total=None),
            allow_redirects=False,
            raise_for_status=False,
            auto_decompress=False,
        )
    try:
        read = partial(_read, response.content)
        yield HttpResponse(response.status, response.headers.items(), read, response.request_info)
    finally:
        # A connection whose body has ended is back in the pool already.
        response.close()


@contextmanager
def _watching_pool(session: aiohttp.ClientSession, exchange: Exchange) -> Iterator[None]:
    """Only a trace tells the wait for the pool from an agent that cannot be reached."""
    traces = session.trace_configs
    if isinstance(traces, list) and _POOL_TRACE not in traces:
        traces.append(_POOL_TRACE)
    token = _starting.set(exchange)
    try:
        yield
    finally:
        _starting.reset(token)


async def _read(body: aiohttp.StreamReader) -> bytes:
    if (error := body.exception()) is None:
        return await body.readany()
    # aiohttp would raise at once, and lose what arrived before the connection broke.
    body.set_exception(None)  # type: ignore[arg-type]
    chunk = body.read_nowait()
    body.set_exception(error)
    if not chunk:
        raise error
    return chunk
