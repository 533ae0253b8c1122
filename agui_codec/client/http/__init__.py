"""The HTTP transports, which send runs through httpx2, httpx, requests or aiohttp.

`endpoint` checks the URL and the headers, and `exchange` makes every decision about one request.
`sync_io` and `async_io` do the waiting. Each `*_adapter` module speaks to one library, and is
imported only when that library is used.
"""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager
from functools import partial
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from agui_codec._base.extras import needs_extra
from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import Exchange, Timeouts
from agui_codec.client.http.sync_io import HttpRun, Post
from agui_codec.client.transport import AsSent
from agui_codec.conversation.request import outgoing_input
from agui_codec.errors import ConfigError
from agui_codec.pipeline.adapters import DecoderOptions
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.general_encoders import json_bytes

if TYPE_CHECKING:
    from agui_codec.client.http.async_io import AsyncPost

__all__ = ["AsyncHttpTransport", "HttpTransport"]


class _BaseHttpTransport:
    def __init__(
        self,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        protobuf: bool = False,
        timeout: float | None = None,
        connect_timeout: float | None = 10.0,
        idle_timeout: float | None = None,
        client: object = None,
        max_frame_size: int = DEFAULT_MAX_FRAME_SIZE,
        on_warning: OnWarning | None = None,
        keep_raw: bool = True,
    ) -> None:
        self._endpoint = Endpoint(str(url), headers, protobuf)
        self._timeouts = Timeouts(timeout, connect_timeout, idle_timeout)
        self._options = DecoderOptions(
            max_frame_size=max_frame_size, on_warning=on_warning, keep_raw=keep_raw
        )
        EventDecoder(**self._options)  # This refuses a bad option now, not in the first run.
        with needs_extra("http", type(self).__name__):
            if client is None:
                from agui_codec.client.http.httpx_adapter import check_url

                check_url(self._endpoint)
            self._choose_adapter(client)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._endpoint.safe_url!r})"

    @property
    def url(self) -> str:
        """The URL that runs are sent to, without any user and password that it was given with."""
        return self._endpoint.url

    @property
    def headers(self) -> Mapping[str, str]:
        """The `headers` that go with each run, read-only. Assign a new mapping to replace them."""
        return MappingProxyType(self._endpoint.given_headers)

    @headers.setter
    def headers(self, headers: Mapping[str, str]) -> None:
        self._endpoint = self._endpoint.with_headers(headers)

    def _choose_adapter(self, client: object) -> None:
        raise NotImplementedError

    def _new_exchange(self, run_input: ObjectLike) -> Exchange:
        warn = handler_or_log(self._options.get("on_warning"))
        return Exchange(self._endpoint, json_bytes(outgoing_input(run_input, warn)), self._timeouts)


class HttpTransport(_BaseHttpTransport):
    """Sends each run to `url` as a POST request, and reads the events of the response.

    `client` is an httpx2 or httpx `Client`, or a `requests.Session`. The transport never closes it,
    follows no redirect and retries nothing. `timeout` bounds a whole run, `connect_timeout` the
    wait for a connection, and `idle_timeout` each silence of the agent.
    """

    def run(self, input: ObjectLike) -> HttpRun:
        """Returns a context manager that starts the run, and gives its events as they were sent."""
        return HttpRun(self._post, partial(self._new_exchange, input), self._options)

    def _choose_adapter(self, client: Any) -> None:
        if _is_instance(client, "requests", "Session"):
            from agui_codec.client.http import requests_adapter

            self._post: Post = partial(requests_adapter.post, client)
        elif client is None or (hasattr(client, "build_request") and hasattr(client, "close")):
            from agui_codec.client.http import httpx_adapter

            self._post = partial(httpx_adapter.post, client)
        else:
            raise ConfigError("client must be an httpx2 or httpx Client, or a requests.Session")


class AsyncHttpTransport(_BaseHttpTransport):
    """Does what `HttpTransport` does, under asyncio or trio.

    `client` is an httpx2 or httpx `AsyncClient`, or an `aiohttp.ClientSession`.
    """

    def run(self, input: ObjectLike) -> AbstractAsyncContextManager[AsyncIterator[AsSent]]:
        """Returns an async context manager that starts the run, and gives its events as sent."""
        from agui_codec.client.http.async_io import async_run

        return async_run(self._post, partial(self._new_exchange, input), self._options)

    def _choose_adapter(self, client: Any) -> None:
        if _is_instance(client, "aiohttp", "ClientSession"):
            import anyio  # noqa: F401 - the timeouts need it, and aiohttp does not install it.

            from agui_codec.client.http import aiohttp_adapter

            self._post: AsyncPost = partial(aiohttp_adapter.post, client)
        elif client is None or (hasattr(client, "build_request") and hasattr(client, "aclose")):
            from agui_codec.client.http import httpx_adapter

            self._post = partial(httpx_adapter.async_post, client)
        else:
            raise ConfigError(
                "client must be an httpx2 or httpx AsyncClient, or an aiohttp.ClientSession"
            )


def _is_instance(client: object, library: str, class_name: str) -> bool:
    """Imports nothing, since a library that has not been imported has made no client."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))
