"""The adapter for an `aiohttp.ClientSession`."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import yarl
from aiohttp.abc import AbstractStreamWriter

from agui_codec.client.http.exchange import AsyncResponse, Exchange, HttpResponse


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
