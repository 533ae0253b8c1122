"""Runs a request on an async HTTP client, within its timeouts, under asyncio or trio."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import (
    AbstractAsyncContextManager,
    AsyncExitStack,
    aclosing,
    asynccontextmanager,
    suppress,
)
from math import inf

import anyio

from agui_codec.client.http.exchange import AsyncResponse, Exchange
from agui_codec.client.transport import AsSent
from agui_codec.pipeline.adapters import DecoderOptions, adecode_events

# An adapter calls its second argument when it is about to send.
AsyncPost = Callable[[Exchange, Callable[[], None]], AbstractAsyncContextManager[AsyncResponse]]


@asynccontextmanager
async def async_run(
    post: AsyncPost, new_exchange: Callable[[], Exchange], options: DecoderOptions
) -> AsyncIterator[AsyncIterator[AsSent]]:
    """Starts a run on entry, gives its events as sent, and closes the response on exit."""
    exchange = new_exchange()
    async with AsyncExitStack() as cleanup:
        response = await _start(post, exchange, cleanup)
        if not exchange.accepts(response):
            with suppress(Exception), anyio.fail_after(exchange.time_left()):
                await _read_excerpt(response, exchange)
            raise exchange.refusal(response)
        body = _body(response, exchange, cleanup)
        content_type = response.headers.get("content-type")
        async with (
            aclosing(body),
            aclosing(adecode_events(body, content_type, **options)) as events,
        ):
            yield events


async def _start(post: AsyncPost, exchange: Exchange, cleanup: AsyncExitStack) -> AsyncResponse:
    with exchange.starting(), anyio.fail_after(exchange.time_left()) as scope:

        def about_to_send() -> None:
            # A deadline that has fired cannot be moved, and its cancellation is still on the way.
            if scope.cancel_called:
                raise TimeoutError
            exchange.mark_sent()
            seconds = exchange.time_left()
            scope.deadline = inf if seconds is None else anyio.current_time() + seconds

        return await cleanup.enter_async_context(post(exchange, about_to_send))


async def _read_excerpt(response: AsyncResponse, exchange: Exchange) -> None:
    inflater = response.inflater()
    while chunk := await response.chunks():
        if not all(map(exchange.add_to_excerpt, inflater.pieces(chunk) if inflater else (chunk,))):
            break


async def _body(
    response: AsyncResponse, exchange: Exchange, cleanup: AsyncExitStack
) -> AsyncGenerator[bytes, None]:
    inflater = response.inflater()
    is_timed = exchange.timeouts.longest_silence is not None

    async def read_in_time() -> bytes:
        # A cancel scope must not span a yield, and is too slow to open when there is no timeout.
        exchange.restart_idle_timer()
        with anyio.fail_after(exchange.time_left()):
            return await response.chunks()

    read = read_in_time if is_timed else response.chunks
    async with cleanup:
        with exchange.reading():
            while chunk := await read():
                for piece in inflater.pieces(chunk) if inflater else (chunk,):
                    yield piece
                    if is_timed and exchange.deadline.has_passed:
                        raise TimeoutError
