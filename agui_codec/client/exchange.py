"""One HTTP request and its answer: every decision, and none of the I/O."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NoReturn

from agui_codec._base.display import quote
from agui_codec.client.deadline import Deadline
from agui_codec.client.endpoint import Endpoint
from agui_codec.client.redaction import redacted, secrets_of, without_cut_secret
from agui_codec.codec.media import wire_of
from agui_codec.errors import DecodeError, HttpStatusError, TransportError, TruncatedRunError

_EXCERPT_LENGTH = 2048
# A refusal is reported even if its body never comes.
_EXCERPT_SECONDS = 5.0


class Exchange:
    def __init__(
        self, endpoint: Endpoint, body: bytes, timeout: float | None, connect_timeout: float | None
    ) -> None:
        self.deadline = Deadline(timeout)
        self._endpoint = endpoint
        self._body = body
        self._timeout = timeout
        connect = min((each for each in (timeout, connect_timeout) if each), default=None)
        # The client reads this dict as it goes. It replaces the client's own timeouts.
        self._timeouts = {"connect": connect, "pool": timeout, "write": timeout, "read": timeout}
        self._excerpt = ""

    def request(self, **extensions: Any) -> dict[str, Any]:
        """The arguments of the client's `stream`."""
        uses_url_credentials = self._endpoint.auth and "authorization" not in self._endpoint.headers
        return {
            "method": "POST",
            "url": self._endpoint.url,
            "content": self._body,
            "headers": self._endpoint.headers,
            "follow_redirects": False,
            "extensions": {"timeout": self._timeouts, **extensions},
            **({"auth": self._endpoint.auth} if uses_url_credentials else {}),
        }

    @contextmanager
    def starting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(
                TransportError, f"the run could not be started at {self._endpoint.shown}", error
            )

    @contextmanager
    def reading(self) -> Iterator[None]:
        try:
            yield
        except TruncatedRunError:
            raise
        except Exception as error:
            self._fail(TruncatedRunError, "the connection was lost", error)

    def check_time(self) -> None:
        if self._timeout is not None:
            if self.deadline.has_passed:
                raise self._timed_out()
            self._timeouts["read"] = self.deadline.remaining()

    def accepts(self, response: Any) -> bool:
        """If not, pass the body's text to `add_to_excerpt`, and raise `refusal`."""
        if response.is_success and _content_type_problem(response) is None:
            self.check_time()
            return True
        self.deadline.shorten_to(_EXCERPT_SECONDS)
        self._timeouts["read"] = self.deadline.remaining()
        return False

    def add_to_excerpt(self, text: str) -> bool:
        """Whether to read on."""
        self._excerpt += text[: _EXCERPT_LENGTH + 1]
        return len(self._excerpt) < _EXCERPT_LENGTH and not self.deadline.has_passed

    def refusal(self, response: Any) -> Exception:
        secrets = self._secrets(response)
        body = without_cut_secret(redacted(self._excerpt, secrets)[:_EXCERPT_LENGTH], secrets)
        body_starts = f"the body starts with {quote(body)}" if body else "the body is empty"
        if response.is_success:
            return DecodeError(f"{_content_type_problem(response)}; {body_starts}")
        note = " (redirects are not followed)" if response.is_redirect else ""
        return HttpStatusError(
            f"HTTP {response.status_code} from {self._endpoint.shown}{note}; {body_starts}",
            status=response.status_code,
            headers={name: redacted(value, secrets) for name, value in response.headers.items()},
            body=body,
        )

    def _fail(self, error_class: type[Exception], problem: str, error: Exception) -> NoReturn:
        """The client's error is chained as the cause, unless it shows a credential."""
        text = redacted(str(error), self._secrets(error))
        if type(error).__name__ == "LocalProtocolError":
            text = "a header of the client's own is malformed"
        cause = error if text == str(error) else None
        if self.deadline.has_passed:
            raise self._timed_out() from cause
        detail = f" {quote(text)}" if text else ""
        raise error_class(f"{problem}: {type(error).__name__}{detail}") from cause

    def _secrets(self, response_or_error: Any) -> list[str]:
        """The request as it was sent also has the caller's client's own headers and query."""
        url, headers = self._endpoint.url, list(self._endpoint.headers.items())
        with suppress(AttributeError, RuntimeError):
            request = response_or_error.request
            url, headers = str(request.url), [*headers, *request.headers.items()]
        return secrets_of(url, headers, self._endpoint.auth or ())

    def _timed_out(self) -> TruncatedRunError:
        return TruncatedRunError(f"the run did not end within its timeout of {self._timeout:g} s")


def _content_type_problem(response: Any) -> str | None:
    try:
        wire_of(response.headers.get("content-type"))
    except DecodeError as error:
        return str(error)
    return None
