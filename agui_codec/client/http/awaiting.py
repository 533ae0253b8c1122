"""A run on an async client, under asyncio or trio."""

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

from agui_codec.client.http.exchange import AsyncAnswer, Exchange
from agui_codec.client.transport import AsSent
from agui_codec.streams.adapters import DecoderOptions, adecode_events

# An adapter calls its second argument when it is about to send.
AsyncPost = Callable[[Exchange, Callable[[], None]], AbstractAsyncContextManager[AsyncAnswer]]


@asynccontextmanager
async def async_run(
    post: AsyncPost, new_exchange: Callable[[], Exchange], options: DecoderOptions
) -> AsyncIterator[AsyncIterator[AsSent]]:
    exchange = new_exchange()
    async with AsyncExitStack() as response:
        answer = await _start(post, exchange, response)
        if not exchange.accepts(answer):
            with suppress(Exception), anyio.fail_after(exchange.time_left()):
                await _read_excerpt(answer, exchange)
            raise exchange.refusal(answer)
        body = _body(answer, exchange, response)
        content_type = answer.headers["content-type"]
        async with (
            aclosing(body),
            aclosing(adecode_events(body, content_type, **options)) as events,
        ):
            yield events


async def _start(post: AsyncPost, exchange: Exchange, response: AsyncExitStack) -> AsyncAnswer:
    with exchange.starting(), anyio.fail_after(exchange.time_left()) as scope:

        def about_to_send() -> None:
            # A deadline that has fired cannot be moved, and its cancellation is still on the way.
            if scope.cancel_called:
                raise TimeoutError
            exchange.mark_sent()
            seconds = exchange.time_left()
            scope.deadline = inf if seconds is None else anyio.current_time() + seconds

        return await response.enter_async_context(post(exchange, about_to_send))


async def _read_excerpt(answer: AsyncAnswer, exchange: Exchange) -> None:
    inflater = answer.inflater()
    while chunk := await answer.chunks():
        if not all(map(exchange.add_to_excerpt, inflater.pieces(chunk) if inflater else (chunk,))):
            break


async def _body(
    answer: AsyncAnswer, exchange: Exchange, response: AsyncExitStack
) -> AsyncGenerator[bytes, None]:
    inflater = answer.inflater()
    is_timed = exchange.timeouts.longest_silence is not None

    async def read_in_time() -> bytes:
        # A cancel scope must not span a yield, and costs too much to open for nothing.
        exchange.await_agent()
        with anyio.fail_after(exchange.time_left()):
            return await answer.chunks()

    read = read_in_time if is_timed else answer.chunks
    async with response:
        with exchange.reading():
            while chunk := await read():
                for piece in inflater.pieces(chunk) if inflater else (chunk,):
                    yield piece
                    if is_timed and exchange.deadline.has_passed:
                        raise TimeoutError
