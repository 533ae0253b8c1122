"""Reads a run's input, and streams an agent's events or relays them, on Starlette and FastAPI.

This module needs the `server` extra, and works on asyncio and on trio. Both responses get their
headers and their wire from `_RunResponse`, and `_until_disconnect` notices a client that leaves. An
`EventStreamResponse` sends an `EventStream`. A `RelayResponse` is one loop, which reads a chunk
from the transport's request, feeds it to a `Relay`, and writes the output to a `ChunkWriter`.
"""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import copy_context
from functools import partial
from inspect import isawaitable
from itertools import count

from agui_codec._base.extras import needs_extra
from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import checked_frame_size
from agui_codec._base.reporting import OnWarning
from agui_codec.client.http import AsyncHttpTransport
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    HttpStatusError,
    RunInputError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.events import RunAgentInput
from agui_codec.pipeline.pipeline import Middleware
from agui_codec.pipeline.relay import Relay, _check_shown_enough
from agui_codec.schema.event_kinds import kinds_named
from agui_codec.server.body import KEEP_ALIVES, DescribeError
from agui_codec.server.chunk_writer import ChunkWriter, Write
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

__all__ = ["EventStreamResponse", "RelayResponse", "read_run_input"]

_logger = logging.getLogger("agui_codec")

# ASGI's `send` need not fail once the client has left: the server learns that when the loop turns.
# Until then, asyncio logs each write to the lost connection after the fifth.
_WRITES_PER_TURN = 4
# These statuses tell a client to come back later. Any other, such as 401, is about the gateway.
_STATUSES_PASSED_ON = (429, 503)
# This is nginx's status for a client that left before its answer. Only logs ever show it.
_CLIENT_LEFT = 499
_SECONDS_OR_DATE = re.compile(r"[0-9]{1,10}|\w{3}, \d\d \w{3} \d{4} \d\d:\d\d:\d\d GMT", re.ASCII)


async def read_run_input(
    request: Request,
    *,
    max_size: int = DEFAULT_MAX_REQUEST_SIZE,
    on_warning: OnWarning | None = None,
) -> RunAgentInput:
    """Reads a request's body, and parses it as `parse_run_input` does.

    Args:
        request: The request, whose body is read only as far as `max_size`.
        max_size: The most bytes that the body may have. The default is 32 MiB.
        on_warning: Receives each `StreamWarning`. By default the first few are logged.

    Returns:
        The run's input, as a dict with camelCase keys.

    Raises:
        HTTPException: The request is bad, with the status 400, 413, 415 or 422 that
            `parse_run_input` gives. A body that is cut off has 400.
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
    """The base of both responses. It has the headers, chooses the wire, and starts and ends."""

    media_type = SSE_MEDIA_TYPE
    _has_started = False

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
        self.headers["content-type"], self._has_started = content_type, True
        start = {"type": "http.response.start", "status": self.status_code}
        await send({**start, "headers": self.raw_headers})
        return lambda chunk: send({"type": "http.response.body", "body": chunk, "more_body": True})

    async def _end(self, send: Send) -> None:
        with suppress(OSError):  # Some ASGI servers say this way that the client has left.
            await send({"type": "http.response.body", "body": b"", "more_body": False})


class EventStreamResponse(_RunResponse):
    """A response that checks a run's events, and streams them on the wire that the client asks for.

    It sends an `EventStream`, whose rules apply. An async producer runs in a task of its own, and a
    sync one on a thread of its own.

    If the stream fails, the client gets a RUN_ERROR and a whole body. The exception is then raised
    to the application, so that dependencies with `yield` can roll back.

    If the client leaves, the producer is stopped and the response returns as usual. So open a
    transaction in the producer if a run that is cut short must roll back.

    Args:
        events: An iterable, sync or async, of events, official models or lists of them.
        check: `False` sends events without checking them.
        protobuf: `False` always answers with SSE.
        wildcards: `True` also sends protobuf if `Accept` admits it only by a wildcard.
        keep_alive: The seconds of silence after which a keep-alive is sent, or None for none.
        describe_error: Turns an exception into the RUN_ERROR's message, or into `(message, code)`.
            By default the message is "The agent failed.".
        headers: More headers for the response.
        background: A task to run after the response, unless the stream has failed.
        status_code: The response's HTTP status.
        content: Another name for `events`, which FastAPI uses for an endpoint that yields them.

    Raises:
        TypeError: Neither `events` nor `content` is given.
        ConfigError: `keep_alive` is neither a positive number nor None.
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
        async def respond() -> None:
            await stream.send_to(_with_turns(write))
            await self._end(send)

        content_type = self._negotiate(scope)
        stream = self._context.run(self._stream_for, content_type)
        try:
            write = await self._start(send, content_type)
            await _until_disconnect(receive, respond)
        finally:
            with anyio.CancelScope(shield=True):
                await stream.aclose()
        if stream.error is not None:
            raise stream.error
        if self.background is not None:
            await self.background()


class RelayResponse(_RunResponse):
    """A response that sends a run to another agent, and passes its answer on through a `Relay`.

    The response begins once the agent has answered, so that a refusal can be an HTTP status. An
    agent's 429 or 503 is passed on with its `Retry-After`, a timeout becomes 504, and any other
    failure to get a stream becomes 502. The body is `{"detail":"The agent is not available."}`, and
    the relay's `status` is "unsent", or "truncated" after a timeout if the agent may have the run.
    A later failure ends the stream with one RUN_ERROR.

    The agent is read no faster than the client reads. When the client leaves, the connection to the
    agent is closed at once. If the agent had not answered yet, your middleware sees the status 499.

    Args:
        transport: The agent. Its headers, timeouts and client apply, but no cookie is kept.
        run_input: What `read_run_input` returned, perhaps changed. It is checked, not repaired.
        middleware: Functions that change, drop or add events, as for `Relay`.
        types: The event types that `middleware` sees. By default it sees all.
        upstream_headers: Headers for the agent, on this run alone, such as the user's token. None
            of the client's own headers are sent.
        on_end: Is called once with the `Relay`, however the response ends, and may be async. It can
            log or bill the run from the relay's `status`, `usage` and `error`. Without it, a
            failure is logged. A server that shuts down may not wait for it.
        max_frame_size: The most bytes in one frame's payload. By default it is the transport's.
        on_warning: Receives each `StreamWarning`. By default it is the transport's.
        protobuf: `False` always answers with SSE.
        wildcards: `True` also sends protobuf if `Accept` admits it only by a wildcard.
        keep_alive: The seconds of silence after which a keep-alive is sent, or None for none.
        headers: More headers for the response.
        background: A task to run after the response, unless the agent refused the run or its stream
            broke off or was invalid.
        status_code: The response's HTTP status, if the agent accepts the run.

    Raises:
        ConfigError: An option or one of `upstream_headers` cannot be used, or the transport is not
            an `AsyncHttpTransport`, or has `keep_raw=False`.
        ProtocolError: `run_input` is not valid.
    """

    def __init__(
        self,
        transport: AsyncHttpTransport,
        run_input: ObjectLike,
        *,
        middleware: Iterable[Middleware] = (),
        types: Iterable[str] | None = None,
        upstream_headers: Mapping[str, str] | None = None,
        on_end: Callable[[Relay], object] | None = None,
        max_frame_size: int | None = None,
        on_warning: OnWarning | None = None,
        protobuf: bool = True,
        wildcards: bool = False,
        keep_alive: float | None = 15.0,
        headers: Mapping[str, str] | None = None,
        background: BackgroundTask | None = None,
        status_code: int = 200,
    ) -> None:
        super().__init__(protobuf, wildcards, keep_alive, headers, background, status_code)
        if not isinstance(transport, AsyncHttpTransport):
            raise ConfigError("the transport of a RelayResponse must be an AsyncHttpTransport")
        options = transport._options
        if not options["keep_raw"]:
            raise ConfigError("a relay cannot honour keep_raw=False; drop raw events in middleware")
        # The relay is made once the agent has named its wire, but a bad option must fail the view.
        middleware = tuple(middleware)
        if types is not None:
            types = types if isinstance(types, str) else tuple(types)
            kinds_named(types)
            _check_shown_enough(middleware, types)
        limit = options["max_frame_size"] if max_frame_size is None else max_frame_size
        self._new_relay = partial(
            Relay,
            types=types,
            middleware=middleware,
            max_frame_size=checked_frame_size(limit),
            on_warning=on_warning or options["on_warning"],
        )
        self._relay: Relay | None = None
        self._request = transport._relayed_request(run_input, upstream_headers)
        self._on_end = on_end
        self._keep_alive_error: Exception | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cause: Exception = TruncatedRunError("the response was cancelled")
        try:
            await _until_disconnect(receive, partial(self._respond, send, self._negotiate(scope)))
            cause = ConnectionResetError("the client left before the run had ended")
            if not self._has_started:
                # Starlette's `BaseHTTPMiddleware` raises for a request that gets no response. It
                # gets no body, since Hypercorn would wait for ever to send that on HTTP/2.
                self.status_code = _CLIENT_LEFT
                await self._start(send, "text/plain")
        except Exception as error:
            cause = error
            if not isinstance(error, OSError):  # To some servers, that means the client has left.
                raise
        finally:
            with anyio.CancelScope(shield=True):
                await self._request.aclose()
                relay = self._relay or self._new_relay()
                await self._report_end(relay, cause)
        has_failed = relay.error is not None and relay.error is not cause
        if self.background is not None and not has_failed:
            await self.background()

    async def _respond(self, send: Send, content_type: str) -> None:
        try:
            await self._request.send()
            self._request.check_has_body()
        except Exception as error:
            self._relay = self._new_relay()
            self._relay._end_unanswered(error)
            if not isinstance(error, (TransportError, TruncatedRunError, DecodeError)):
                raise
            await self._refuse(send, error)
            return
        self._relay = relay = self._new_relay(self._request.content_type, to=content_type)
        # The relay has its own copy of a redactor, so the caller's need not be kept for the run.
        del self._new_relay
        write, keep_alive = await self._start(send, content_type), KEEP_ALIVES[content_type]
        writer = ChunkWriter(write, keep_alive, self._keep_alive, self._lose_client)
        writer.start()
        try:
            rest = await self._pass_body_on(relay, writer.write)
            await self._request.aclose()
            if rest:
                await writer.write(rest)
        finally:
            writer.close()
        await self._end(send)

    async def _pass_body_on(self, relay: Relay, write: Write) -> bytes:
        """Relays the agent's body until it ends or fails, and returns the output that is left."""
        request = self._request
        try:
            while True:
                try:
                    chunk = await request.read()
                except Exception as error:
                    chunk = request.recover(error)
                if not chunk:
                    return relay.finish()
                output = relay.feed(chunk)
                if relay.error is not None:
                    return output
                if output:
                    await write(output)
        except CodecError as error:
            if self._keep_alive_error is not None:
                raise self._keep_alive_error from None
            return relay.finish(error)

    def _lose_client(self, error: Exception) -> None:
        """Stops the read from the agent, since the write of a keep-alive has failed."""
        self._keep_alive_error = error
        self._request.abort()

    async def _refuse(self, send: Send, error: Exception) -> None:
        """Answers with an error status, since the agent gave no stream."""
        self.status_code = 504 if self._request.has_timed_out else 502
        if isinstance(error, HttpStatusError) and error.status in _STATUSES_PASSED_ON:
            self.status_code = error.status
            if _SECONDS_OR_DATE.fullmatch(retry_after := error.headers.get("retry-after", "")):
                self.headers["retry-after"] = retry_after
        write = await self._start(send, "application/json")
        await write(b'{"detail":"The agent is not available."}')
        await self._end(send)

    async def _report_end(self, relay: Relay, cause: Exception) -> None:
        """Calls `on_end`, or logs a failure. A relay that has not ended is ended for `cause`."""
        if relay.status is None:
            relay.finish(cause)
        if isinstance(relay.error, CodecError):
            self._request.hide_credentials(relay.error)
        if self._on_end is not None:
            if isawaitable(result := self._on_end(relay)):
                await result
        elif relay.error is not None and not isinstance(relay.error, ConnectionError):
            _logger.warning("a relayed run failed: %r", relay.error)


async def _until_disconnect(receive: Receive, respond: Callable[[], Awaitable[None]]) -> None:
    """Awaits `respond`, and cancels it when the client leaves.

    An exception from `respond` is raised as it is, and not inside an exception group.

    `respond` runs in a new task, while this one watches the client. The other way round, each event
    would resume the application's whole stack of middleware.
    """

    failure: Exception | None = None

    async def respond_and_stop() -> None:
        nonlocal failure
        try:
            await respond()
        except Exception as error:
            failure = error
        tasks.cancel_scope.cancel()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(respond_and_stop)
        while (await receive())["type"] != "http.disconnect":
            pass
        tasks.cancel_scope.cancel()
    if failure is not None:
        raise failure


def _with_turns(write: Write) -> Write:
    """Wraps `write` so that it yields to the event loop every few writes.

    With a producer that never waits, the server could otherwise not notice that its client left.
    """

    async def write_and_turn(chunk: bytes) -> None:
        await write(chunk)
        if next(writes) % _WRITES_PER_TURN == 0:
            await sleep(0)

    writes, sleep = count(1), RunningLoop().sleep
    return write_and_turn
