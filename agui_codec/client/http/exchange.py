"""Makes every decision about one HTTP request and its response, with no I/O.

This module tracks the timeouts, accepts or refuses the response, decompresses its body, and turns
the failures of an HTTP library into our own errors.
"""

import codecs
import zlib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any, Generic, NoReturn, Protocol, TypeVar

from agui_codec._base.reporting import quote
from agui_codec.client.http.endpoint import Endpoint, Redactor
from agui_codec.errors import (
    ConfigError,
    DecodeError,
    HttpStatusError,
    TransportError,
    TruncatedRunError,
)
from agui_codec.wire.media import wire_of

Chunks = TypeVar("Chunks")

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


class Deadline:
    """The moment that is `seconds` from now. None means never."""

    def __init__(self, seconds: float | None) -> None:
        self._end = inf if seconds is None else monotonic() + seconds

    def __lt__(self, other: "Deadline") -> bool:
        return self._end < other._end

    def remaining(self) -> float | None:
        return None if self._end == inf else max(self._end - monotonic(), 0)

    @property
    def has_passed(self) -> bool:
        return monotonic() >= self._end - _TICK


class Inflater:
    """Decompresses a gzip or deflate body in pieces of bounded size.

    The HTTP libraries are never left to do this. Most versions inflate a whole read at once, and a
    few hundred bytes can stand for gigabytes.
    """

    def __init__(self) -> None:
        self._member = zlib.decompressobj(_GZIP_OR_ZLIB_HEADER)

    def pieces(self, chunk: bytes) -> Iterator[bytes]:
        """Yields empty pieces too, so that the caller can check its deadline on any input."""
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


class HttpResponse(Generic[Chunks]):
    """A library's response, in the form that every adapter gives.

    `chunks` is the body as it arrives, still compressed. If a hook or a mock has read the body
    already, the library has decompressed it, and the adapter says so with `is_inflated`.
    """

    def __init__(
        self,
        status: int,
        headers: Iterable[tuple[str, str]],
        chunks: Chunks,
        request: _SentRequest,
        is_inflated: bool = False,
    ) -> None:
        self.status = status
        self.is_success = 200 <= status < 300
        self.chunks = chunks
        self.request = request
        self._is_inflated = is_inflated
        values: dict[str, list[str]] = {}
        for name, value in headers:
            values.setdefault(name.lower(), []).append(value)
        self.headers = {name: ", ".join(each) for name, each in values.items()}

    def inflater(self) -> Inflater | None:
        """Returns a new inflater for the body, or None if the body is not compressed."""
        encoding = "" if self._is_inflated else self.headers.get("content-encoding", "")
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
            wire_of(self.headers.get("content-type"))
            self.inflater()
        except DecodeError as error:
            return str(error)
        return None


SyncResponse = HttpResponse[Iterator[bytes]]
# Each call of its `chunks` returns the next chunk, and an empty one at the end.
AsyncResponse = HttpResponse[Callable[[], Awaitable[bytes]]]


class Exchange:
    """The state of one request, from connecting to the end of the response's body."""

    def __init__(self, endpoint: Endpoint, body: bytes, timeouts: Timeouts) -> None:
        self.endpoint = endpoint
        self.body = body
        self.timeouts = timeouts
        self.deadline = Deadline(timeouts.timeout)
        self.is_aborted = False
        # While the request waits for the client's pool, this says how to make that pool larger.
        self.pool_advice: str | None = None
        # This ends the current wait: for a connection, for the agent, or for a refusal's body.
        self._wait = Deadline(timeouts.connect_timeout)
        self._may_be_sent = False
        # The response is not kept, since that cycle would keep a closed client's pool alive.
        self._request: _SentRequest | None = None
        self._excerpt = ""
        self._excerpt_decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def time_left(self) -> float | None:
        """Returns the seconds that the current wait may still take, or None for no limit."""
        return min(self.deadline, self._wait).remaining()

    def mark_sent(self) -> None:
        """Records that the agent may have the request from now on."""
        self._may_be_sent = True
        self.restart_idle_timer()

    def restart_idle_timer(self) -> None:
        self._wait = Deadline(self.timeouts.idle_timeout)

    def accepts(self, response: SyncResponse | AsyncResponse) -> bool:
        """Tells whether the response is a stream of events.

        If it is not, the caller passes its body to `add_to_excerpt`, and then raises `refusal`.
        """
        self._request, self._may_be_sent = response.request, True
        is_stream = response.is_success and response.format_problem() is None
        self._wait = Deadline(None if is_stream else _EXCERPT_SECONDS)
        return is_stream

    def add_to_excerpt(self, piece: bytes) -> bool:
        """Keeps the start of a refused body, and tells whether to read more of it."""
        self._excerpt += self._excerpt_decoder.decode(piece)[: _EXCERPT_LENGTH + 1]
        return len(self._excerpt) < _EXCERPT_LENGTH and self.time_left() != 0

    def refusal(self, response: SyncResponse | AsyncResponse) -> Exception:
        """Returns the error for a response that is not a stream of events."""
        redactor = self._redactor()
        body = redactor.excerpt(self._excerpt, _EXCERPT_LENGTH)
        body_starts = f"the body starts with {quote(body)}" if body else "no body could be read"
        if response.is_success:
            return DecodeError(f"{response.format_problem()}; {body_starts}")
        note = " (redirects are not followed)" if 300 <= response.status < 400 else ""
        return HttpStatusError(
            f"HTTP {response.status} from {self.endpoint.safe_url}{note}; {body_starts}",
            status=response.status,
            headers={name: redactor.redact(value) for name, value in response.headers.items()},
            body=body,
        )

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Translates the errors that are raised before the response's headers have arrived."""
        try:
            yield
        except ConfigError:
            raise
        except Exception as error:
            problem = f"the run could not be started at {self.endpoint.safe_url}"
            if self.is_aborted:
                raise TransportError("the run was abandoned before its answer began") from None
            is_late = self.deadline.has_passed or self._wait.has_passed
            # httpx's pool is given our timeout, and speaks for a transport that reports nothing.
            pool_gave_up = type(error).__name__ == "PoolTimeout" and self.timeouts.longest_connect
            if pool_gave_up or (is_late and not self._may_be_sent):
                raise TransportError(f"{problem}: {self._why_no_connection()}") from None
            self._fail(TransportError, problem, error)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Translates the errors that are raised while the body is read."""
        try:
            yield
        except DecodeError:
            raise
        except Exception as error:
            if self.is_aborted:
                raise TruncatedRunError("the run was abandoned before it ended") from None
            self._fail(TruncatedRunError, "the connection was lost", error)

    def _fail(self, error_class: type[Exception], problem: str, error: Exception) -> NoReturn:
        redactor = self._redactor(error)
        cause = error if redactor.is_safe(error) else None
        if self._may_be_sent and self.deadline.has_passed:
            raise TruncatedRunError(f"the run did not end {self._within('timeout')}") from cause
        if self._may_be_sent and self.timeouts.idle_timeout and _is_timeout(error):
            message = f"the agent sent nothing {self._within('idle_timeout')}"
            raise TruncatedRunError(message) from cause
        text = redactor.describe(error)
        detail = f" {quote(text)}" if text else ""
        raise error_class(f"{problem}: {type(error).__name__}{detail}") from cause

    def _why_no_connection(self) -> str:
        name = "connect_timeout"
        if self.deadline.has_passed or self.timeouts.connect_timeout is None:
            name = "timeout"
        late, advice = f"no connection {self._within(name)}", self.pool_advice
        if advice is None:
            return late
        return f"{late}, since the client's connection pool is full; {advice}"

    def _within(self, timeout: str) -> str:
        return f"within its {timeout} of {getattr(self.timeouts, timeout):g} s"

    def _redactor(self, error: Exception | None = None) -> Redactor:
        """Covers the credentials that the caller's own client added to the request, too."""
        url, headers = self.endpoint.url, list(self.endpoint.headers.items())
        with suppress(AttributeError, RuntimeError):
            request = _request_of(error) if self._request is None else self._request
            url, headers = str(request.url), [*headers, *request.headers.items()]
        return Redactor(url, headers, self.endpoint.auth or ())


def _request_of(error: Any) -> _SentRequest:
    request: _SentRequest = error.request_info if hasattr(error, "request_info") else error.request
    return request


def _is_timeout(error: Exception) -> bool:
    """Goes by the class's name, so that no library has to be imported for its errors."""
    return type(error).__name__.startswith(("Timeout", "ReadTimeout", "WriteTimeout"))
