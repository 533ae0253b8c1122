"""Reads a run's input and streams its events, on Starlette and FastAPI."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import count

from agui_codec._base.extras import needs_extra
from agui_codec._base.reporting import OnWarning
from agui_codec.errors import RunInputError
from agui_codec.events import RunAgentInput
from agui_codec.server.body import DescribeError
from agui_codec.server.drivers import ASGI_WRITES_PER_TURN, Source
from agui_codec.server.event_loop import RunningLoop
from agui_codec.server.input import (
    DEFAULT_MAX_REQUEST_SIZE,
    check_content_type,
    check_size,
    parse_run_input,
)
from agui_codec.server.stream import DEFAULT_HEADERS, EventStream, checked_keep_alive
from agui_codec.wire.media import SSE_MEDIA_TYPE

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


class EventStreamResponse(Response):
    """A response that streams `events` on the wire that the request asks for.

    It takes the options of `EventStream`. `content` is another name for `events`, which FastAPI
    uses for an endpoint that yields them.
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
            await _send_until_disconnect(stream, receive, send)
        finally:
            with anyio.CancelScope(shield=True):
                await stream.aclose()
        if self.background is not None:
            await self.background()


async def _send_until_disconnect(stream: EventStream, receive: Receive, send: Send) -> None:
    async def watch_client() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()

    async def write(chunk: bytes) -> None:
        await send({"type": "http.response.body", "body": chunk, "more_body": True})
        if next(writes) % ASGI_WRITES_PER_TURN == 0:
            await sleep(0)

    writes, sleep = count(1), RunningLoop().sleep
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(watch_client)
        await stream.send_to(write)
        # Some ASGI servers say this way that the client has left.
        with suppress(OSError):
            await send({"type": "http.response.body", "body": b"", "more_body": False})
        tasks.cancel_scope.cancel()
