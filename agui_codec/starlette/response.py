"""Streams a producer's events as the answer to a request."""

import logging
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Any

import anyio
from starlette.background import BackgroundTask
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agui_codec.codec.encoder import Encoder
from agui_codec.codec.media import SSE_MEDIA_TYPE
from agui_codec.errors import ConfigError
from agui_codec.starlette.producer import Producer, for_each

_logger = logging.getLogger("agui_codec")

_KEEP_ALIVE = b": keep-alive\n\n"
_FAILURE_MESSAGE = "The agent failed."
# A producer that never waits would otherwise keep the server from noticing anything else.
_EVENTS_PER_CHECKPOINT = 64


class EventStreamResponse(Response):
    """Sends each of `events`, dicts or official models, at once and on the negotiated wire.

    An exception is logged, and ends the stream with a RUN_ERROR. Its message reveals nothing,
    unless `describe_error` gives one.
    """

    def __init__(
        self,
        events: Producer,
        *,
        protobuf: bool = True,
        wildcards: bool = True,
        keep_alive: float | None = 15.0,
        describe_error: Callable[[Exception], str] | None = None,
        headers: Mapping[str, str] | None = None,
        background: BackgroundTask | None = None,
    ) -> None:
        if keep_alive is not None and not keep_alive > 0:
            raise ConfigError("keep_alive must be a positive number of seconds, or None")
        self.status_code = 200
        self.background = background
        self.init_headers(headers)
        self.headers.add_vary_header("Accept")
        self.headers.setdefault("cache-control", "no-cache")
        self.headers.setdefault("x-accel-buffering", "no")
        self._events = events
        self._offers_protobuf = protobuf
        self._wildcards = wildcards
        self._keep_alive = keep_alive
        self._describe_error = describe_error

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        accept = ",".join(Headers(scope=scope).getlist("accept")) if self._offers_protobuf else None
        encoder = Encoder(accept, wildcards=self._wildcards)
        self.headers["content-type"] = encoder.content_type
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async with anyio.create_task_group() as tasks:
            body = _Body(send, tasks.cancel_scope)
            tasks.start_soon(body.watch_client, receive)
            if self._keep_alive and encoder.content_type == SSE_MEDIA_TYPE:
                tasks.start_soon(body.keep_alive, self._keep_alive)
            await self._stream(encoder, body)
            await body.send(b"", is_last=True)
        if self.background is not None:
            await self.background()

    async def _stream(self, encoder: Encoder, body: "_Body") -> None:
        last_sent = None

        async def send_event(event: Any) -> bool:
            nonlocal last_sent
            await body.send(encoder.encode(event))
            last_sent = event
            return body.is_open

        try:
            await for_each(self._events, send_event)
        except Exception as error:
            _logger.exception("the event stream failed")
            # A second RUN_ERROR would make the client reject the first.
            if _type_of(last_sent) != "RUN_ERROR":
                await body.send(self._failure_frame(encoder, error))

    def _failure_frame(self, encoder: Encoder, error: Exception) -> bytes:
        if self._describe_error is not None:
            try:
                return encoder.encode({"type": "RUN_ERROR", "message": self._describe_error(error)})
            except Exception:
                _logger.exception("describe_error failed")
        return encoder.encode({"type": "RUN_ERROR", "message": _FAILURE_MESSAGE})


def _type_of(event: Any) -> object:
    return event.get("type") if isinstance(event, Mapping) else getattr(event, "type", None)


class _Body:
    """Cancels `scope` when the body has ended or the client has left."""

    def __init__(self, send: Send, scope: anyio.CancelScope) -> None:
        self._send = send
        self._scope = scope
        # None during a write.
        self._idle_since: float | None = monotonic()
        self._keep_alive_sent: anyio.Event | None = None
        self._count = 0

    @property
    def is_open(self) -> bool:
        return not self._scope.cancel_called

    async def send(self, frame: bytes, is_last: bool = False) -> None:
        # Lighter than a lock, which would cost more than encoding the event.
        while self._keep_alive_sent is not None:
            await self._keep_alive_sent.wait()
        await self._write(frame, is_last)
        self._count += 1
        if is_last:
            self._scope.cancel()
        elif self._count % _EVENTS_PER_CHECKPOINT == 0:
            await anyio.lowlevel.checkpoint()

    async def keep_alive(self, interval: float) -> None:
        while True:
            idle_for = 0.0 if self._idle_since is None else monotonic() - self._idle_since
            await anyio.sleep(max(0, interval - idle_for))
            if self._idle_since is not None and monotonic() - self._idle_since >= interval:
                self._keep_alive_sent = sent = anyio.Event()
                await self._write(_KEEP_ALIVE, is_last=False)
                self._keep_alive_sent = None
                sent.set()

    async def watch_client(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._scope.cancel()

    async def _write(self, frame: bytes, is_last: bool) -> None:
        self._idle_since = None
        try:
            await self._send(
                {"type": "http.response.body", "body": frame, "more_body": not is_last}
            )
        except OSError:
            # Some ASGI servers say this way that the client has left.
            self._scope.cancel()
        self._idle_since = monotonic()
