"""The HTTP transports, which send runs through aiohttp, urllib3, requests, httpx2 or httpx.

`endpoint` checks the URL and the headers, and keeps their credentials out of errors. `exchange`
makes every decision about one request, with no I/O, while `sync_io` and `async_io` do the waiting.
`defaults` has the proxy, certificates and TCP keep-alive of the default clients.

Each `*_adapter` module speaks to one library, and is imported only when that library is used. An
adapter passes its options with the one request, and changes nothing on a caller's client.

A transport's `_request` gives one run as a request whose body is read as decompressed bytes. The
transport's own events are decoded from that, and `RelayResponse` and `agui-codec check URL` use it
too.

Two adapters rely on a detail that their library's manual does not promise, and say so at their top.
`tests/client/http/test_library_internals.py` has a test for each.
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
        """The headers that go with each run, as a read-only mapping.

        To renew a token, assign a new mapping. A run that has begun keeps its own, and a header
        that cannot be used raises `ConfigError`.
        """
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
    """Sends each run as a POST request with a JSON body, and reads the events of the response.

    The transport follows no redirect, and retries nothing. It asks for gzip, unless `headers` has
    another `Accept-Encoding`. It decompresses gzip and zlib's deflate itself, in bounded pieces,
    and refuses other or repeated compression. A `Content-Encoding` such as `utf-8` is ignored.

    A timeout before the request is sent raises `TransportError`, and the request is then never
    sent. A later one gives `TruncatedRunError`. A run counts as sent from its start if the client
    gives no sign of sending: under a mock, with a requests adapter that has its own `send`, during
    an httpx client's hooks and auth, or if a hook replaces the `trace` extension.

    Errors, warnings and reprs leave out the request's credentials, even if the server echoes them.
    That covers the URL's password and query, and any header or query parameter with a name such as
    `Authorization`, `Cookie` or `api_key`, from six characters up. Events are never altered. Nor is
    an `InvalidEventError` that `run` gives in an event's place, unless it is raised from the block.

    Without `client`, each run opens its own connection through urllib3, which needs the `http`
    extra. TCP keep-alive notices within a minute that a server has vanished. `HTTP_PROXY`,
    `HTTPS_PROXY` and `ALL_PROXY` may name an `http://` or `https://` proxy, with any password
    percent-encoded, and `NO_PROXY` may list hosts, domains and networks such as `10.0.0.0/8`. The
    first `https` run loads the certificates in `SSL_CERT_FILE`, or else `SSL_CERT_DIR`, or else the
    system's. urllib3, and so requests too, cannot read past a 102 or 103 response, so a server that
    sends those needs an httpx2 or httpx client.

    Args:
        url: The agent's `http://` or `https://` URL. A user and password in it are sent as basic
            authentication, unless `headers` has `Authorization`.
        headers: Headers for each run. `Accept` and `Content-Type` are always the transport's own.
        protobuf: Whether to accept protobuf as well as SSE. The response's `Content-Type` decides
            which is read.
        timeout: The seconds that a whole run may take, or None for no limit.
        connect_timeout: The seconds for all that comes before the request is sent: the wait for a
            pool, the name lookup, connecting, a proxy's tunnel and TLS. None sets no limit. Raise
            it if many runs start at once on a busy machine, above all over TLS.
        idle_timeout: The seconds to wait for the response's headers, and then for any further
            bytes, or None for no limit. The time that your code spends on an event does not count.
        client: A `requests.Session`, or an httpx2 or httpx `Client` without HTTP/2, to reuse
            connections. It is never changed or closed. Its headers, cookies, authentication, hooks
            and proxies apply, but not its timeouts, redirects or decompression. Hooks and
            authentication run on a helper thread, with a copy of your context variables.
        max_frame_size: The most bytes that one frame may have.
        on_warning: Receives the warnings of the decoder, and those about the input. By default,
            they are logged.
        keep_raw: Whether to keep `RAW` events and `rawEvent` fields.

    Raises:
        ConfigError: The URL, a header, the client or another option cannot be used.
    """

    def run(self, input: ObjectLike) -> HttpRun:
        """Returns a context manager that sends one run on entry, and gives its unchecked events.

        Before it is sent, the input is checked, and loses unknown fields and activity messages.
        Each call's latest result is put right behind it, and `protocolVersion` is added. To declare
        no version to an older server, set that field to None.

        `abort()` or a timeout ends the run at once, after the events that were already read. The
        connection closes a little later if a call that cannot be interrupted is under way: a name
        lookup, a TCP connect, the wait for a pool, a TLS handshake with requests, the wait for
        headers with requests or on a reused httpx connection, or a custom httpx transport's read.

        Args:
            input: The run's input, as a dict or an official model.

        Returns:
            A context manager for an iterator like that of `decode_events`. Leaving the block closes
            the connection, and any thread may call its `abort()`.

        Raises:
            ProtocolError: On entry, if the input is malformed.
            TransportError: On entry, if the run cannot be started. For a status outside 2xx, it is
                an `HttpStatusError`.
            DecodeError: The response is not a stream of events, or cannot be read any further.
            TruncatedRunError: The connection was lost or timed out after the request was sent.
        """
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

    Without a client, each run opens its own connection, and their number has no limit. That uses
    aiohttp on asyncio, from the `http` extra, and httpx2 on trio, from the `trio` extra. After a
    corrupt HTTP chunk, aiohttp may take 30 seconds to report the run as truncated.

    Args:
        url: The agent's `http://` or `https://` URL.
        headers: Headers for each run.
        protobuf: Whether to accept protobuf as well as SSE.
        timeout, connect_timeout, idle_timeout: The seconds for a whole run, for all that comes
            before the request is sent, and for any silence after that. None sets no limit.
        client: An `aiohttp.ClientSession`, or an httpx2 or httpx `AsyncClient` without HTTP/2. Each
            run holds a connection until it ends, so the client's pool limits how many are open at
            once, by default to 100. On Python 3.10 under asyncio, an httpx client's hooks and auth
            run in a child task, so what they set in a context variable does not reach your task.
        max_frame_size: The most bytes that one frame may have.
        on_warning: Receives the warnings of the decoder, and those about the input. By default,
            they are logged.
        keep_raw: Whether to keep `RAW` events and `rawEvent` fields.

    Raises:
        ConfigError: The URL, a header, the client or another option cannot be used.
    """

    def run(self, input: ObjectLike) -> AsyncHttpRun:
        """Returns an async context manager that sends one run on entry, and gives its unchecked
        events.

        The input is prepared as in `HttpTransport.run`, and the errors are the same.

        Args:
            input: The run's input, as a dict or an official model.

        Returns:
            An async context manager for an iterator like that of `adecode_events`. Leaving the
            block closes the connection, and any task of the run's loop may call its `abort()`.
        """
        return AsyncHttpRun(self._request(input), self._options)

    def _request(self, run_input: ObjectLike) -> AsyncRequest:
        """Returns one run as a request whose body is read as bytes."""
        exchange = Exchange(self._endpoint, partial(self._encode, run_input), self._timeouts)
        return AsyncRequest(self._post, exchange)

    def _relayed_request(
        self, run_input: ObjectLike, headers: Mapping[str, str] | None
    ) -> AsyncRequest:
        """Returns a request for a gateway, whose runs are different users' and share no cookies.

        The input is checked at once, and is not repaired. `headers` go with this run alone, and
        replace the transport's of the same name.
        """
        endpoint = self._endpoint
        if headers:
            endpoint = endpoint.with_headers({**endpoint.given_headers, **headers})
        warn = handler_or_log(self._options.get("on_warning"))
        # The exchange pops the body, so a long thread is not kept in memory for the whole run.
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
    """Tests a client's class without importing its library, since one in use is imported."""
    return isinstance(client, getattr(sys.modules.get(library), class_name, ()))
