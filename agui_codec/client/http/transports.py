"""The transports: their settings, and which adapter serves which client."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from typing import TYPE_CHECKING, Any

from agui_codec._base.extras import needs_extra
from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.warning import OnWarning, handler_or_log
from agui_codec.client.http import with_httpx
from agui_codec.client.http.blocking import HttpRun, Post
from agui_codec.client.http.deadline import Timeouts
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import Exchange
from agui_codec.client.transport import AsSent
from agui_codec.codec.event_decoder import EventDecoder
from agui_codec.conversation.request import outgoing_input
from agui_codec.errors import ConfigError
from agui_codec.streams.adapters import DecoderOptions
from agui_codec.wire.general_encoders import json_bytes

if TYPE_CHECKING:
    from agui_codec.client.http.awaiting import AsyncPost


class _HttpSettings:
    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        protobuf: bool = False,
        timeout: float | None = None,
        connect_timeout: float | None = 10.0,
        idle_timeout: float | None = None,
        client: Any = None,
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        on_warning: OnWarning | None = None,
        keep_raw: bool = True,
    ) -> None:
        options = DecoderOptions(
            max_frame_size=max_frame_size, on_warning=on_warning, keep_raw=keep_raw
        )
        self._endpoint = Endpoint(str(url), headers, protobuf)
        self._timeouts = Timeouts(timeout, connect_timeout, idle_timeout)
        EventDecoder(**options)  # Refuses a bad option now rather than in the first run.
        self._options = options
        with needs_extra("http", type(self).__name__):
            if client is None:
                from agui_codec.client.http import own_client

                own_client.check_url(self._endpoint)
            self._post = self._adapter_for(client)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.shown!r})"

    def _adapter_for(self, client: Any) -> Any:
        raise NotImplementedError

    def _exchange(self, run_input: ObjectLike) -> Exchange:
        body = json_bytes(
            outgoing_input(run_input, handler_or_log(self._options.get("on_warning")))
        )
        return Exchange(self._endpoint, body, self._timeouts)


class HttpTransport(_HttpSettings):
    """POSTs each run to `url`. It follows no redirect, retries nothing and never closes `client`.

    `client` is an httpx2 or httpx `Client`, or a `requests.Session`. `timeout` bounds a whole run,
    `connect_timeout` the wait for a connection, and `idle_timeout` each silence of the agent.
    """

    def run(self, input: ObjectLike) -> HttpRun:
        """A context manager over the events as sent. Any thread may call its `abort`."""
        return HttpRun(self._post, partial(self._exchange, input), self._options)

    def _adapter_for(self, client: Any) -> Post:
        if client is None:
            from agui_codec.client.http import own_client

            return own_client.post
        if _is_a(client, "requests", "Session"):
            from agui_codec.client.http import with_requests

            return partial(with_requests.post, client)
        if hasattr(client, "build_request") and hasattr(client, "close"):
            return partial(with_httpx.post, client)
        raise ConfigError("client must be an httpx2 or httpx Client, or a requests.Session")


class AsyncHttpTransport(_HttpSettings):
    """`HttpTransport` for asyncio and trio.

    `client` is an httpx2 or httpx `AsyncClient`, or an `aiohttp.ClientSession`.
    """

    def run(self, input: ObjectLike) -> AbstractAsyncContextManager[AsyncIterator[AsSent]]:
        """An async context manager over the events as sent."""
        from agui_codec.client.http.awaiting import async_run

        return async_run(self._post, partial(self._exchange, input), self._options)

    def _adapter_for(self, client: Any) -> AsyncPost:
        if client is None:
            from agui_codec.client.http import own_client

            return own_client.async_post
        if _is_a(client, "aiohttp", "ClientSession"):
            import anyio  # noqa: F401 - it keeps the time, and aiohttp does not bring it.

            from agui_codec.client.http import with_aiohttp

            return partial(with_aiohttp.post, client)
        if hasattr(client, "build_request") and hasattr(client, "aclose"):
            return partial(with_httpx.async_post, client)
        raise ConfigError(
            "client must be an httpx2 or httpx AsyncClient, or an aiohttp.ClientSession"
        )


def _is_a(client: object, library: str, class_name: str) -> bool:
    """A library that has not been imported has made no client."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))
