"""Streams a producer's events as the answer to a request."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import count

import anyio
from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.server.failure import DescribeError
from agui_codec.server.loops import running_loop
from agui_codec.server.sources import Source
from agui_codec.server.stream import DEFAULT_HEADERS, EventStream, checked_keep_alive

# ASGI's `send` need not fail once the client has left: the server learns that when the loop turns.
# Until then, asyncio logs each write to the lost connection after the fifth.
_WRITES_PER_TURN = 4


class EventStreamResponse(Response):
    """An `EventStream` of `events`, with its options, on the wire that the request accepts.

    `content` is the name by which FastAPI passes the events of an endpoint that yields them.
    """

    media_type = SSE_MEDIA_TYPE

    def __init__(
        self,
        events: Source | None = None,
        *,
        check: bool = True,
        protobuf: bool = True,
        wildcards: bool = False,
        keep_alive: float | None = 15.0,
        describe_error: DescribeError | None = None,
        headers: Mapping[str, str] | None = None,
        background: BackgroundTask | None = None,
        status_code: int = 200,
        content: Source | None = None,
    ) -> None:
        source = content if events is None else events
        if source is None:
            raise TypeError("EventStreamResponse needs the events to send")
        self.status_code = status_code
        self.background = background
        self.init_headers(headers)
        self.headers.add_vary_header("Accept")
        for name, value in DEFAULT_HEADERS.items():
            self.headers.setdefault(name, value)
        self._stream_for = partial(
            EventStream,
            source,
            check=check,
            protobuf=protobuf,
            wildcards=wildcards,
            keep_alive=checked_keep_alive(keep_alive),
            describe_error=describe_error,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        stream = self._stream_for(",".join(Headers(scope=scope).getlist("accept")))
        self.headers["content-type"] = stream.content_type
        start = {"type": "http.response.start", "status": self.status_code}
        try:
            await send({**start, "headers": self.raw_headers})
            await _until_client_leaves(stream, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await stream.aclose()
        if self.background is not None:
            await self.background()


async def _until_client_leaves(stream: EventStream, receive: Receive, send: Send) -> None:
    async def watch_client() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async def write(chunk: bytes) -> None:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if next(writes) % _WRITES_PER_TURN == 0:
            await sleep(0)

    writes, sleep = count(1), running_loop().sleep
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch_client)
        await stream.send_to(write)
        # Some ASGI servers say this way that the client has left.
        with suppress(OSError):
            await send({"type": "http.response.body", "body": b"", "more_body": False})
        tasks.cancel_scope.cancel()
