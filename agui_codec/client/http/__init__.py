"""The HTTP transports, which send runs through aiohttp, urllib3, requests, httpx2 or httpx.

`endpoint` checks the URL and the headers, and `exchange` makes every decision about one request.
`sync_io` and `async_io` do the waiting. Each `*_adapter` module speaks to one library, and is
imported only when that library is used. An adapter passes its options with the one request, and
changes nothing on a caller's client.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping
from functools import partial
from types import MappingProxyType
from typing import Any

from agui_codec._base.extras import needs_extra
from agui_codec._base.hints import ObjectLike
from agui_codec._base.limits import DEFAULT_MAX_FRAME_SIZE
from agui_codec._base.reporting import OnWarning, handler_or_log
from agui_codec.client.cancellation import is_on_asyncio
from agui_codec.client.http.async_io import AsyncHttpRun, AsyncPost, AsyncRequest
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.exchange import Exchange, Timeouts
from agui_codec.client.http.sync_io import BlockingRequest, HttpRun, Post
from agui_codec.conversation.request import outgoing_input
from agui_codec.errors import ConfigError
from agui_codec.pipeline.adapters import DecoderOptions
from agui_codec.pipeline.run_input import checked_input
from agui_codec.wire.decoders import EventDecoder
from agui_codec.wire.general_encoders import json_bytes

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

    def _encode(self, run_input: ObjectLike) -> bytes:
        warn = handler_or_log(self._options.get("on_warning"))
        return json_bytes(outgoing_input(run_input, warn))


class HttpTransport(_BaseHttpTransport):
    """Sends each run to `url` as a POST request, and reads the events of the response.

    `client` is a `requests.Session`, or an httpx2 or httpx `Client`. The transport never changes or
    closes it, follows no redirect and retries nothing. Without one, each run connects through
    urllib3. `timeout` bounds a whole run, `connect_timeout` the wait for a connection, and
    `idle_timeout` each silence of the agent. An option that cannot be used raises `ConfigError`.
    """

    def run(self, input: ObjectLike) -> HttpRun:
        """Returns a context manager that starts the run, and gives its events as they were sent."""
        return HttpRun(self._request(input), self._options)

    def _request(self, run_input: ObjectLike) -> BlockingRequest:
        """Returns one run as a request whose body is read as bytes."""
        exchange = Exchange(self._endpoint, partial(self._encode, run_input), self._timeouts)
        return BlockingRequest(self._post, exchange)

    def _choose_adapter(self, client: Any) -> None:
        if client is None:
            with needs_extra("http", "HttpTransport"):
                from agui_codec.client.http import urllib3_adapter

            self._post: Post = urllib3_adapter.post
        elif _is_instance(client, "requests", "Session"):
            from agui_codec.client.http import requests_adapter

            self._post = partial(requests_adapter.post, client)
        elif hasattr(client, "build_request") and hasattr(client, "close"):
            from agui_codec.client.http import httpx_adapter

            self._post = partial(httpx_adapter.post, client)
        else:
            raise ConfigError("client must be an httpx2 or httpx Client, or a requests.Session")


class AsyncHttpTransport(_BaseHttpTransport):
    """Does what `HttpTransport` does, under asyncio or trio.

    `client` is an `aiohttp.ClientSession`, or an httpx2 or httpx `AsyncClient`. Without one, each
    run connects through aiohttp on asyncio, and through httpx2 on trio.
    """

    def run(self, input: ObjectLike) -> AsyncHttpRun:
        """Returns an async context manager that starts the run, and gives its events as sent."""
        return AsyncHttpRun(self._request(input), self._options)

    def _request(self, run_input: ObjectLike) -> AsyncRequest:
        """Returns one run as a request whose body is read as bytes."""
        exchange = Exchange(self._endpoint, partial(self._encode, run_input), self._timeouts)
        return AsyncRequest(self._post, exchange)

    def _relayed_request(
        self, run_input: ObjectLike, headers: Mapping[str, str] | None
    ) -> AsyncRequest:
        """Does the same for a gateway, whose runs belong to different users and share no cookies.

        The input is checked at once, and is not repaired. `headers` go with this run alone, and
        replace the transport's of the same name.
        """
        endpoint = self._endpoint
        if headers:
            endpoint = endpoint.with_headers({**endpoint.given_headers, **headers})
        warn = handler_or_log(self._options.get("on_warning"))
        # A long thread is then not held for as long as its run lasts.
        take_body = [json_bytes(checked_input(run_input, warn))].pop
        exchange = Exchange(endpoint, take_body, self._timeouts, uses_cookie_jar=False)
        return AsyncRequest(self._post, exchange)

    def _choose_adapter(self, client: Any) -> None:
        if client is None:
            # Only a run can tell which loop it is on, but a program without trio is on asyncio.
            if "trio" not in sys.modules:
                _default_post(on_asyncio=True)
            self._post: AsyncPost = _post_on_default_client
        elif _is_instance(client, "aiohttp", "ClientSession"):
            from agui_codec.client.http import aiohttp_adapter

            self._post = partial(aiohttp_adapter.post, client)
        elif hasattr(client, "build_request") and hasattr(client, "aclose"):
            from agui_codec.client.http import httpx_adapter

            self._post = partial(httpx_adapter.async_post, client)
        else:
            raise ConfigError(
                "client must be an httpx2 or httpx AsyncClient, or an aiohttp.ClientSession"
            )


def _post_on_default_client(exchange: Exchange, cleanup: Any) -> Any:
    return _default_post(is_on_asyncio())(exchange, cleanup)


def _default_post(on_asyncio: bool) -> AsyncPost:
    if on_asyncio:
        with needs_extra("http", "AsyncHttpTransport"):
            from agui_codec.client.http import aiohttp_adapter
        return aiohttp_adapter.post_on_own_session
    with needs_extra("trio", "AsyncHttpTransport on trio"):
        import httpx2

        from agui_codec.client.http import httpx_adapter
    return partial(httpx_adapter.post_on_own_client, httpx2.AsyncClient)


def _is_instance(client: object, library: str, class_name: str) -> bool:
    """Imports nothing, since a library that has not been imported has made no client."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))
