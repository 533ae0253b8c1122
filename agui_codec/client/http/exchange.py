"""One HTTP request and its answer: every decision, and none of the I/O."""

import codecs
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Generic, NoReturn, TypeVar

from agui_codec._base.display import quote
from agui_codec.client.http.compression import Inflater, inflater_for
from agui_codec.client.http.deadline import Deadline, Timeouts
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.client.http.redaction import (
    first_safe_text,
    redacted,
    safe_cause,
    secrets_of,
    without_cut_secret,
)
from agui_codec.codec.media import wire_of
from agui_codec.errors import DecodeError, HttpStatusError, TransportError, TruncatedRunError

Chunks = TypeVar("Chunks")

_EXCERPT_LENGTH = 2048
# A refusal is reported even if its body never comes.
_EXCERPT_SECONDS = 5.0


class Answer(Generic[Chunks]):
    """What an adapter makes of its library's response.

    `chunks` is the body as it arrives, still compressed. `request` has the `url` and `headers` that
    were sent.
    """

    def __init__(
        self, status: int, headers: Iterable[tuple[str, str]], chunks: Chunks, request: Any
    ) -> None:
        self.status = status
        self.is_success = 200 <= status < 300
        self.chunks = chunks
        self.request = request
        self.is_inflated = False
        values: dict[str, list[str]] = {}
        for name, value in headers:
            values.setdefault(name.lower(), []).append(value)
        self.headers = {name: ", ".join(each) for name, each in values.items()}

    def inflater(self) -> Inflater | None:
        return None if self.is_inflated else inflater_for(self.headers.get("content-encoding", ""))

    def format_problem(self) -> str | None:
        """Why the body cannot be read as events, if it cannot."""
        try:
            wire_of(self.headers.get("content-type"))
            self.inflater()
        except DecodeError as error:
            return str(error)
        return None


BlockingAnswer = Answer[Iterator[bytes]]
# Each call of its `chunks` gives the next one, and an empty one at the end.
AsyncAnswer = Answer[Callable[[], Awaitable[bytes]]]


class Exchange:
    def __init__(self, endpoint: Endpoint, body: bytes, timeouts: Timeouts) -> None:
        self.endpoint = endpoint
        self.body = body
        self.timeouts = timeouts
        self.deadline = Deadline(timeouts.timeout)
        self.is_aborted = False
        # When the present wait ends: for a connection, for the agent, or for a refusal's body.
        self._wait = Deadline(timeouts.connect_timeout)
        self._may_be_sent = False
        self._answer: Answer[Any] | None = None
        self._excerpt = ""
        self._excerpt_decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def time_left(self) -> float | None:
        """For the present wait."""
        return min(self.deadline, self._wait).remaining()

    def mark_sent(self) -> None:
        """From here on, the agent may have the request."""
        self._may_be_sent = True
        self.await_agent()

    def await_agent(self) -> None:
        self._wait = Deadline(self.timeouts.idle_timeout)

    def accepts(self, answer: Answer[Any]) -> bool:
        """If not, pass the body to `add_to_excerpt`, and raise `refusal`."""
        self._answer, self._may_be_sent = answer, True
        is_stream = answer.is_success and answer.format_problem() is None
        self._wait = Deadline(None if is_stream else _EXCERPT_SECONDS)
        return is_stream

    def add_to_excerpt(self, piece: bytes) -> bool:
        """Whether to read on."""
        self._excerpt += self._excerpt_decoder.decode(piece)[: _EXCERPT_LENGTH + 1]
        return len(self._excerpt) < _EXCERPT_LENGTH and self.time_left() != 0

    def refusal(self, answer: Answer[Any]) -> Exception:
        secrets = self._secrets()
        body = without_cut_secret(redacted(self._excerpt, secrets)[:_EXCERPT_LENGTH], secrets)
        body_starts = f"the body starts with {quote(body)}" if body else "no body could be read"
        if answer.is_success:
            return DecodeError(f"{answer.format_problem()}; {body_starts}")
        note = " (redirects are not followed)" if 300 <= answer.status < 400 else ""
        return HttpStatusError(
            f"HTTP {answer.status} from {self.endpoint.shown}{note}; {body_starts}",
            status=answer.status,
            headers={name: redacted(value, secrets) for name, value in answer.headers.items()},
            body=body,
        )

    @contextmanager
    def starting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            problem = f"the run could not be started at {self.endpoint.shown}"
            if self.is_aborted:
                raise TransportError("the run was abandoned before its answer began") from None
            if not self._may_be_sent and (self.deadline.has_passed or self._wait.has_passed):
                name = "timeout" if self.deadline.has_passed else "connect_timeout"
                raise TransportError(f"{problem}: no connection within {self._its(name)}") from None
            self._fail(TransportError, problem, error)

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except DecodeError:
            raise
        except Exception as error:
            if self.is_aborted:
                raise TruncatedRunError("the run was abandoned before it ended") from None
            self._fail(TruncatedRunError, "the connection was lost", error)

    def _fail(self, error_class: type[Exception], problem: str, error: Exception) -> NoReturn:
        secrets = self._secrets(error)
        cause = safe_cause(error, secrets)
        if self._may_be_sent and self.deadline.has_passed:
            raise TruncatedRunError(f"the run did not end within {self._its('timeout')}") from cause
        if self._may_be_sent and self.timeouts.idle_timeout and _is_silence(error):
            message = f"the agent sent nothing within {self._its('idle_timeout')}"
            raise TruncatedRunError(message) from cause
        text = first_safe_text(error, secrets)
        detail = f" {quote(text)}" if text else ""
        raise error_class(f"{problem}: {type(error).__name__}{detail}") from cause

    def _its(self, timeout: str) -> str:
        return f"its {timeout} of {getattr(self.timeouts, timeout):g} s"

    def _secrets(self, error: Any = None) -> list[str]:
        """The request as it was sent also has the caller's client's own headers and query."""
        url, headers = self.endpoint.url, list(self.endpoint.headers.items())
        with suppress(AttributeError, RuntimeError):
            request = self._answer.request if self._answer else _request_of(error)
            url, headers = str(request.url), [*headers, *request.headers.items()]
        return secrets_of(url, headers, self.endpoint.auth or ())


def _request_of(error: Any) -> Any:
    return error.request_info if hasattr(error, "request_info") else error.request


def _is_silence(error: Exception) -> bool:
    """By name, since no library is imported for its errors."""
    return type(error).__name__.startswith(("Timeout", "ReadTimeout", "WriteTimeout"))
