"""Makes every decision about one HTTP request and its response, with no I/O.

This module tracks the timeouts, accepts or refuses the response, decompresses its body, and turns
the failures of an HTTP library into our own errors. `sync_io` and `async_io` only wait, so every
library and both styles behave alike.

They call an `Exchange` in this order. `begin` encodes the input and starts the timeouts, and an
adapter sends the request. If that fails, `fail_starting` raises our error. Otherwise `accepts`
judges the response's headers. The start of a refused body goes to `add_to_excerpt`, and `refusal`
makes the error. An accepted body is read to `end_body`, or until a failure that goes to
`fail_reading`. During every wait, `time_left` says how long it may last.

What a timeout means depends on whether the agent may have the request. Before that, the run is
unsent and can be sent again. So an adapter calls `about_to_send` as its library starts to write,
and that call raises if the run has been given up: a run reported as unsent is never sent later.
Where a client may give no such sign, as under a mock, the adapter calls `assume_sent` first.
"""

import re
import threading
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import inf
from time import monotonic
from types import SimpleNamespace
from typing import Any, NoReturn, Protocol

from agui_codec._base.extras import MissingExtraError
from agui_codec._base.reporting import quote
from agui_codec.client.http.endpoint import Endpoint, Redactor, redirect_target
from agui_codec.errors import (
    CodecError,
    ConfigError,
    DecodeError,
    HttpStatusError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.wire.media import SSE_MEDIA_TYPE, wire_of
from agui_codec.wire.sse import STRAY_LINE_SIZE, not_sse

_LONGEST_TIMEOUT = 366 * 24 * 3600
# Timers may fire a tick of the clock early.
_TICK = 0.002

_ZLIB_CODINGS = ("gzip", "x-gzip", "deflate")
_GZIP_OR_ZLIB_HEADER = zlib.MAX_WBITS | 32
_LARGEST_PIECE = 64 * 1024
# zlib copies the input that it has not used at each step, so it is given little at a time.
_LARGEST_INPUT = 8 * 1024

_EXCERPT_LENGTH = 2048
# A refusal is reported even if its body never comes.
_EXCERPT_SECONDS = 5.0
# This finds the start of an SSE field or comment, which may follow a byte order mark.
_SSE_LINE = re.compile(rb"[\r\n](\xef\xbb\xbf)?(data|event|id|retry)?:")
_LONGEST_SSE_LINE_START = 10

_FULL_HTTPX_POOL = (
    ", since the client's connection pool is full; "
    "raise max_connections in the client's Limits, or set it to None"
)
_INTERIM_RESPONSE = (
    "that is an interim response, which urllib3 and requests take for the final one, "
    "so the agent may be running; for this server, pass an httpx2 or httpx Client"
)


class RunStopped(Exception):
    """The run was ended early. This is not an `OSError`, since a library would retry after one."""


@dataclass(frozen=True)
class Timeouts:
    """A transport's three timeouts, in seconds."""

    timeout: float | None
    connect_timeout: float | None
    idle_timeout: float | None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            is_seconds = type(value) in (int, float) and 0 < value <= _LONGEST_TIMEOUT
            if value is not None and not is_seconds:
                raise ConfigError(
                    f"{name} must be a positive number of seconds up to a year, or None"
                )

    @property
    def longest_connect(self) -> float | None:
        return min(filter(None, (self.timeout, self.connect_timeout)), default=None)

    @property
    def longest_silence(self) -> float | None:
        return min(filter(None, (self.timeout, self.idle_timeout)), default=None)


class Inflater:
    """Decompresses a gzip or deflate body in pieces of bounded size.

    The HTTP libraries are never left to do this. Most versions inflate a whole read at once, and a
    few hundred bytes can stand for gigabytes.
    """

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        """Yields a chunk's pieces. Some are empty, so that the caller can check its deadline."""
        try:
            for start in range(0, len(chunk), _LARGEST_INPUT):
                yield from self._inflate(chunk[start : start + _LARGEST_INPUT])
        except zlib.error as error:
            raise DecodeError(f"the compressed body is corrupt: {error}") from None

    def _inflate(self, data: bytes) -> Iterator[bytes]:
        has_more = True
        while has_more:
            if self._member.eof:
                self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)
            member = self._member
            piece = member.decompress(data, _LARGEST_PIECE)
            data = member.unused_data if member.eof else member.unconsumed_tail
            has_more = bool(data) or (len(piece) == _LARGEST_PIECE and not member.eof)
            yield piece


class _SentRequest(Protocol):
    """A library's record of a request, with the headers and the query that its client added."""

    @property
    def url(self) -> object: ...

    @property
    def headers(self) -> Mapping[str, Any]: ...


class HttpResponse:
    """A library's response, in the form that every adapter gives.

    The adapter sets `read`, which returns the next chunk of the body as it arrives, still
    compressed, and an empty one at the end. If a hook or a mock has read the body already, the
    library has decompressed it, and the adapter says so with `is_inflated`.
    """

    def __init__(
        self,
        status: int,
        headers: Iterable[tuple[str, str]],
        request: _SentRequest | None,
        is_inflated: bool = False,
    ) -> None:
        self.status = status
        self.is_success = 200 <= status < 300
        # urllib3 passes over 100 Continue only, and has no documented way to read on after others.
        self.is_interim = status in range(102, 200)
        self.request = request
        self.is_inflated = is_inflated
        values: dict[str, list[str]] = {}
        for name, value in headers:
            values.setdefault(name.lower(), []).append(value)
        self.headers = {name: ", ".join(each) for name, each in values.items()}
        self.content_type = self.headers.get("content-type")

    def inflater(self) -> Inflater | None:
        """Returns a new inflater for the body, or None if the body is not compressed."""
        encoding = "" if self.is_inflated else self.headers.get("content-encoding", "")
        codings = [each.strip() for each in encoding.lower().split(",")]
        codings = [each for each in codings if each not in ("", "identity")]
        if len(codings) == 1 and codings[0] in _ZLIB_CODINGS:
            return Inflater()
        # Like the libraries, we ignore a label that names no compression, such as "utf-8".
        if not set(codings) & {*_ZLIB_CODINGS, "br", "zstd", "compress"}:
            return None
        raise DecodeError(
            f"content encoding {quote(encoding)} cannot be read; expected gzip, deflate or none"
        )

    def format_problem(self) -> str | None:
        """Returns the reason why the body cannot be read as events, or None if it can be."""
        try:
            wire_of(self.content_type)
            self.inflater()
        except DecodeError as error:
            return str(error)
        return None


class SyncResponse(HttpResponse):
    """The response of a blocking client."""

    read: Callable[[], bytes]


class AsyncResponse(HttpResponse):
    """The response of an async client, with what its library offers for ending a read."""

    read: Callable[[], Awaitable[bytes]]
    # This makes `read` raise. Without it, the task that reads has to be cancelled.
    cut: Callable[[], object] | None = None
    # After `read` has raised, this returns what the library still holds of the body.
    leftover: Callable[[], bytes] = bytes
    # The run's timer calls this, for a library that may lose its connection without raising.
    cut_if_lost: Callable[[], object] | None = None


class Exchange:
    """The state of one request, from connecting to the end of the response's body."""

    body: bytes

    def __init__(
        self,
        endpoint: Endpoint,
        encode_body: Callable[[], bytes],
        timeouts: Timeouts,
        uses_cookie_jar: bool = True,
    ) -> None:
        self.endpoint = endpoint
        self.timeouts = timeouts
        self.uses_cookie_jar = uses_cookie_jar
        # `is_stopped` is set by a timeout or by the caller, and `is_aborted` only by the caller.
        self.is_stopped = self.is_aborted = self.has_timed_out = False
        # If the client has a pool, this advice is appended to the error for a connect timeout.
        self.pool_advice: str | None = None
        # These are the monotonic deadlines of the current wait and of the whole run. The wait is
        # for a connection, for the agent, or for the body of a refusal.
        self.wait_ends = self._run_ends = inf
        self.on_new_deadline: Callable[[], object] | None = None
        self._encode_body = encode_body
        self._is_sent = self._may_be_sent = False
        # This lock orders sending, on a blocking client's helper thread, and giving up.
        self._sending = threading.Lock()
        self._request: _SentRequest | None = None
        # A body that is read as SSE may be an error text, until one of its lines is a field.
        self.may_be_text = False
        self._excerpt, self._tail = b"", b"\n"

    def begin(self, on_new_deadline: Callable[[], object]) -> None:
        """Checks and encodes the input, and starts the timeouts.

        `on_new_deadline` is called whenever the deadline of the current wait moves.
        """
        self.body = self._encode_body()
        self._run_ends = _in(self.timeouts.timeout)
        self.wait_ends = self._connecting_ends = _in(self.timeouts.connect_timeout)
        self.on_new_deadline = on_new_deadline

    def time_left(self) -> float | None:
        """Returns the seconds that the current wait may still take, or None for no limit."""
        end = min(self._run_ends, self.wait_ends)
        return None if end == inf else max(end - monotonic(), 0)

    def stop_if_late(self) -> None:
        with self._sending:
            self.is_stopped |= self.time_left() == 0

    def check_not_stopped(self) -> None:
        if self.is_stopped:
            raise RunStopped

    def assume_sent(self) -> None:
        """Records that the client may send the request from now on without saying so."""
        with self._sending:
            self.check_not_stopped()
            self._may_be_sent = True
            self.restart_idle_timer()

    def mark_connecting(self) -> None:
        """Takes `assume_sent` back, for a client that turns out to report its steps."""
        with self._sending:
            self.check_not_stopped()
            if not self._is_sent:
                self._may_be_sent = False
                self._wait_until(self._connecting_ends)

    def about_to_send(self) -> None:
        """Records that the agent may have the request from now on, or raises if it is too late."""
        self.assume_sent()
        self._is_sent = True

    def restart_idle_timer(self) -> None:
        self._wait_until(_in(self.timeouts.idle_timeout))

    def accepts(self, response: HttpResponse) -> bool:
        """Tells whether the response is a stream of events.

        If it is not, the caller passes its body to `add_to_excerpt`, and then raises `refusal`.
        """
        if (request := response.request) is not None:
            # The request itself refers back to the exchange, through its body or its trace.
            self._request = SimpleNamespace(url=request.url, headers=request.headers)
        self._may_be_sent, self.body = True, b""
        is_stream = response.is_success and response.format_problem() is None
        self.may_be_text = is_stream and wire_of(response.content_type) == SSE_MEDIA_TYPE
        self._wait_until(inf if is_stream else _in(_EXCERPT_SECONDS))
        return is_stream

    def add_to_excerpt(self, piece: bytes) -> bool:
        """Keeps the start of a refused body, and tells whether to read more of it."""
        # UTF-8 takes up to four bytes for a character.
        self._excerpt = (self._excerpt + piece)[: 4 * (_EXCERPT_LENGTH + 1)]
        is_short = len(self._excerpt.decode(errors="replace")) <= _EXCERPT_LENGTH
        return is_short and self.time_left() != 0

    def look_for_sse(self, piece: bytes) -> None:
        """Takes each piece of an accepted body for as long as `may_be_text` is true."""
        self._tail = self._tail[-_LONGEST_SSE_LINE_START:] + piece
        if _SSE_LINE.search(self._tail):
            self.may_be_text, self._tail = False, b""
        else:
            self.add_to_excerpt(piece)

    def end_body(self) -> None:
        """Raises the error for a body that is not SSE, if the decoder's would quote a secret."""
        if self.may_be_text and (lines := self._excerpt.lstrip().splitlines()):
            line = lines[0].decode(errors="ignore")
            shown = self.redactor().excerpt(line, STRAY_LINE_SIZE)
            if shown != line:
                raise not_sse(shown.encode())

    def refusal(self, response: HttpResponse) -> Exception:
        """Returns the error for a response that is not a stream of events."""
        self.has_timed_out = False  # The status is the cause, even if its body was late.
        redactor = self.redactor()
        body = redactor.excerpt(self._excerpt.decode(errors="replace"), _EXCERPT_LENGTH)
        detail = f"the body starts with {quote(body)}" if body else "no body could be read"
        if response.is_interim:
            detail = _INTERIM_RESPONSE
        if response.is_success:
            return DecodeError(f"{response.format_problem()}; {detail}")
        note = ""
        if 300 <= response.status < 400:
            target = redirect_target(self.endpoint.safe_url, response.headers.get("location"))
            note = f", which redirects to {redactor.redact(target)[:300]!r}" if target else ""
            note += " (redirects are not followed)"
        return HttpStatusError(
            f"HTTP {response.status} from {self.endpoint.safe_url}{note}; {detail}",
            status=response.status,
            headers={name: redactor.redact(value) for name, value in response.headers.items()},
            body=body,
        )

    def redactor(self, error: Exception | None = None) -> Redactor:
        """Returns a redactor for the request's credentials, with any that the caller's client
        added.

        If no response has come, `error` may tell which request was sent.
        """
        url, headers = self.endpoint.url, list(self.endpoint.headers.items())
        with suppress(AttributeError, RuntimeError):
            request = _request_of(error) if self._request is None else self._request
            url, headers = str(request.url), [*headers, *request.headers.items()]
        return Redactor(url, headers, self.endpoint.auth or ())

    def hide_credentials(self, error: object) -> None:
        """Redacts a `CodecError` in place, since it may quote the body. Others stay as they are."""
        if isinstance(error, CodecError):
            self.redactor()._hide_in_error(error)

    def fail_starting(self, error: Exception) -> NoReturn:
        """Raises our own error for one that came before the response's headers."""
        if isinstance(error, (ConfigError, MissingExtraError)):
            raise error
        if self.is_aborted:
            raise TransportError("the run was abandoned before its answer began") from None
        problem = f"the run could not be started at {self.endpoint.safe_url}"
        # The libraries are given our timeouts too, and may be the first to give up.
        name = type(error).__name__
        is_late = self.is_stopped or _has_passed(min(self._run_ends, self.wait_ends))
        if name == "PoolTimeout" and any(vars(self.timeouts).values()):
            limit = self._time_out("connect_timeout", "timeout", "idle_timeout")
            raise TransportError(f"{problem}: no connection {limit}{_FULL_HTTPX_POOL}") from None
        if (is_late and not self._may_be_sent) or name.startswith("ConnectTimeout"):
            limit = self._time_out("connect_timeout", "timeout")
            advice = self.pool_advice or ""
            raise TransportError(f"{problem}: no connection {limit}{advice}") from None
        self._fail(TransportError, problem, error)

    def fail_reading(self, error: Exception) -> NoReturn:
        """Raises our own error for one that came while the body was read."""
        if isinstance(error, (DecodeError, TruncatedRunError)):
            raise error
        if self.is_aborted:
            raise TruncatedRunError("the run was abandoned before it ended") from None
        self._fail(TruncatedRunError, "the connection was lost", error)

    def _wait_until(self, end: float) -> None:
        has_moved, self.wait_ends = end != self.wait_ends, end
        if has_moved and self.on_new_deadline is not None:
            self.on_new_deadline()

    def _fail(self, error_class: type[Exception], problem: str, error: Exception) -> NoReturn:
        redactor = self.redactor(error)
        cause = error if redactor.is_safe(error) and not self.is_stopped else None
        if self._may_be_sent and _has_passed(self._run_ends):
            message = f"the run did not end {self._time_out('timeout')}"
            raise TruncatedRunError(message) from cause
        is_silence = self.is_stopped or _is_timeout(error)
        if self._may_be_sent and self.timeouts.idle_timeout and is_silence:
            message = f"the agent sent nothing {self._time_out('idle_timeout')}"
            raise TruncatedRunError(message) from cause
        text = redactor.describe(error)
        detail = f" {quote(text)}" if text else ""
        raise error_class(f"{problem}: {type(error).__name__}{detail}") from cause

    def _time_out(self, *names: str) -> str:
        """Records a timeout, and returns a phrase about the shortest of the named ones."""
        self.has_timed_out = True
        seconds, name = min((getattr(self.timeouts, name) or inf, name) for name in names)
        return "in time" if seconds == inf else f"within its {name} of {seconds:g} s"


def _in(seconds: float | None) -> float:
    """Returns the moment that is `seconds` from now. None means never."""
    return inf if seconds is None else monotonic() + seconds


def _has_passed(moment: float) -> bool:
    return monotonic() >= moment - _TICK


def _request_of(error: Any) -> _SentRequest:
    request: _SentRequest = error.request_info if hasattr(error, "request_info") else error.request
    return request


def _is_timeout(error: Exception) -> bool:
    """Tells a library's timeout by its class's name, so that the library need not be imported."""
    return type(error).__name__.startswith(("Timeout", "ReadTimeout", "WriteTimeout"))
