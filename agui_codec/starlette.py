"""Reads a run's input and streams its events, on Starlette and FastAPI."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from contextvars import copy_context
from functools import partial
from itertools import count

from agui_codec._base.extras import needs_extra
from agui_codec._base.reporting import OnWarning
from agui_codec.errors import RunInputError
from agui_codec.events import RunAgentInput
from agui_codec.server.body import DescribeError
from agui_codec.server.chunk_writer import Write
from agui_codec.server.drivers import Source
from agui_codec.server.event_loop import RunningLoop
from agui_codec.server.input import (
    DEFAULT_MAX_REQUEST_SIZE,
    check_content_type,
    check_size,
    parse_run_input,
)
from agui_codec.server.stream import DEFAULT_HEADERS, EventStream, checked_keep_alive
from agui_codec.wire.media import SSE_MEDIA_TYPE, negotiate

with needs_extra("server", "agui_codec.starlette"):
    # The message names the first module that is missing, which should be Starlette itself.
    from starlette.background import BackgroundTask
    from starlette.datastructures import Headers
    from starlette.exceptions import HTTPException
    from starlette.requests import ClientDisconnect, Request
    from starlette.responses import Response
    from starlette.types import Receive, Scope, Send

    # isort: split
    import anyio

__all__ = ["EventStreamResponse", "read_run_input"]

# ASGI's `send` need not fail once the client has left: the server learns that when the loop turns.
# Until then, asyncio logs each write to the lost connection after the fifth.
_WRITES_PER_TURN = 4


async def read_run_input(
    request: Request,
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """Reads a request's body and returns the run's input, as `parse_run_input` does.

    A bad request raises `HTTPException` with status 400, 413, 415 or 422.
    """
    try:
        check_content_type(request.headers.get("content-type"))
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            check_size(len(body), max_size)
        return parse_run_input(body, max_size=max_size, on_warning=on_warning)
    except ClientDisconnect:
        raise HTTPException(400, "the run input was cut off") from None
    except RunInputError as error:
        raise HTTPException(error.status, str(error)) from None


class _RunResponse(Response):
    """What any response that streams a run needs: its headers, its wire, and its start and end."""

    media_type = SSE_MEDIA_TYPE

    def __init__(
        self,
        protobuf: bool,
        wildcards: bool,
        keep_alive: float | None,
        headers: Mapping[str, str] | None,
        background: BackgroundTask | None,
        status_code: int,
    ) -> None:
        self.status_code = status_code
        self.background = background
        self.init_headers(headers)
        self.headers.add_vary_header("Accept")
        for name, value in DEFAULT_HEADERS.items():
            self.headers.setdefault(name, value)
        self._protobuf, self._wildcards = protobuf, wildcards
        self._keep_alive = checked_keep_alive(keep_alive)

    def _negotiate(self, scope: Scope) -> str:
        """Returns the media type of the wire that the request asks for."""
        accept = ",".join(Headers(scope=scope).getlist("accept")) if self._protobuf else None
        return negotiate(accept, wildcards=self._wildcards)

    async def _start(self, send: Send, content_type: str) -> Write:
        """Sends the status and the headers, and returns the function that writes a chunk."""
        self.headers["content-type"] = content_type
        start = {"type": "http.response.start", "status": self.status_code}
        await send({**start, "headers": self.raw_headers})
        return lambda chunk: send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _end(self, send: Send) -> None:
        with suppress(OSError):  # Some ASGI servers say this way that the client has left.
            await send({"type": "http.response.body", "body": b"", "more_body": False})


class EventStreamResponse(_RunResponse):
    """A response that streams `events` on the wire that the request asks for.

    It takes the options of `EventStream` but `own_thread`, since a sync producer always has a
    thread here. `content` is another name for `events`, which FastAPI uses for an endpoint that
    yields them.

    If the stream fails, the client gets a RUN_ERROR and a whole body. The exception is then raised
    to the application, so that dependencies roll back, and `background` does not run.
    """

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
        super().__init__(protobuf, wildcards, keep_alive, headers, background, status_code)
        self._context = copy_context()
        self._stream_for = partial(
            EventStream, source, check=check, keep_alive=keep_alive, describe_error=describe_error
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        content_type = self._negotiate(scope)
        stream = self._context.run(self._stream_for, content_type)
        try:
            write = await self._start(send, content_type)
            async with _until_disconnect(receive):
                await stream.send_to(_with_turns(write))
                await self._end(send)
        finally:
            with anyio.CancelScope(shield=True):
                await stream.aclose()
        if stream.error is not None:
            raise stream.error
        if self.background is not None:
            await self.background()


@asynccontextmanager
async def _until_disconnect(receive: Receive) -> AsyncIterator[None]:
    """Cancels the block when the client leaves. What the block raises comes out in no group."""

    async def watch_client() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    failure = None
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch_client)
        try:
            yield
        except Exception as error:
            failure = error
        tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure


def _with_turns(write: Write) -> Write:
    """Lets the loop turn between writes, which a producer that never waits would not do."""

    async def write_and_turn(chunk: bytes) -> None:
        await write(chunk)
        if next(writes) % _WRITES_PER_TURN == 0:
            await sleep(0)

    writes, sleep = count(1), RunningLoop().sleep
    return write_and_turn
