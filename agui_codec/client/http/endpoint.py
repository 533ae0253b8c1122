"""An agent's URL and headers, and the redaction that keeps their credentials out of errors.

Servers echo a token that they refuse, and HTTP libraries quote URLs and headers. Both would end up
in logs, by way of our errors and warnings. A `Redactor` therefore collects a request's secrets, in
each form in which they may be quoted, and replaces them in any such text.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from ipaddress import IPv4Address
from urllib.parse import unquote, unquote_plus, urljoin, urlsplit

from agui_codec.errors import CodecError, ConfigError
from agui_codec.wire.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE

_DOTTED_NUMBERS = re.compile(r"\d+(\.\d+){3}")
_HEADER_NAME = re.compile(r"[!#$%&'*+\-.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"([!-~]([\t -~]*[!-~])?)?")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")

_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token", re.IGNORECASE)
_REDACTED = "[redacted]"
# Replacing anything shorter would garble ordinary words.
_SHORTEST_SECRET = 6
# Neither "//@ts-ignore" nor "/npm//react@19" names a user. With a colon, the latter is taken to.
_USER = re.compile(r'(?<=//)(?:(?<!\w//)|(?=[^/?#\s"<>@]*:))[^/?#\s"<>]+@')
_QUERY = re.compile(r"(?<=\S)\?[^\s'\"]+")
# `quote` and `label` put these dots where they have clipped a peer's text.
_CLIP_MARK = re.compile(r"""(['"]?\.{3}(?!\.))""")
# These errors quote a malformed header, with escapes that would hide it from the redactor.
_MALFORMED_HEADER_ERRORS = ("LocalProtocolError", "InvalidHeader")


class Endpoint:
    """The checked URL and headers of a transport. No `ConfigError` quotes their values."""

    def __init__(self, url: str, headers: Mapping[str, str] | None, protobuf: bool) -> None:
        if not url.isprintable() or " " in url:
            raise ConfigError("the URL contains a space or a control character")
        try:
            parts = urlsplit(url)
            has_address = parts.hostname and parts.port != 0
            if _DOTTED_NUMBERS.fullmatch(host := parts.hostname or ""):
                IPv4Address(host)
            host.encode("idna")
        except ValueError:
            raise ConfigError("the URL's host or port is malformed") from None
        if parts.scheme not in ("http", "https") or not has_address:
            raise ConfigError("the URL must be http:// or https://, followed by a host")
        # HTTP clients log the URL, so its user and password travel apart from it.
        parts_without_user = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.url = parts_without_user.geturl()
        self.safe_url = parts_without_user._replace(query="", fragment="").geturl()
        self.auth: tuple[str, str] | None = None
        if parts.username or parts.password:
            self.auth = unquote(parts.username or ""), unquote(parts.password or "")
        self.uses_tls = parts.scheme == "https"
        self.given_headers = dict(headers or {})
        self._given_url, self._offers_protobuf = url, protobuf
        given = _checked_headers(self.given_headers)
        # If the URL's user and password apply, the adapters turn the client's own auth off.
        self.uses_url_auth = self.auth is not None and "authorization" not in given
        if self.auth is not None:
            credentials = b64encode(":".join(self.auth).encode()).decode()
            given.setdefault("authorization", f"Basic {credentials}")
        self.headers = {
            "accept-encoding": "gzip",
            **given,
            "content-type": "application/json",
            "accept": f"{SSE_MEDIA_TYPE}, {PROTOBUF_MEDIA_TYPE}" if protobuf else SSE_MEDIA_TYPE,
        }

    def with_headers(self, headers: Mapping[str, str]) -> "Endpoint":
        """Returns a new endpoint, since a run under way must still redact the old headers."""
        return Endpoint(self._given_url, headers, self._offers_protobuf)


def redirect_target(url: str, location: str | None) -> str | None:
    """Returns where a `Location` header leads, without a user, a password or a query."""
    try:
        parts = urlsplit(urljoin(url, location))
    except ValueError:
        return None
    host = parts.netloc.rpartition("@")[2]
    return location and parts._replace(netloc=host, query="", fragment="").geturl()


def _checked_headers(headers: Mapping[str, str]) -> dict[str, str]:
    for place, (name, value) in enumerate(headers.items(), 1):
        if not isinstance(name, str) or not _HEADER_NAME.fullmatch(name):
            raise ConfigError(f"the name of header {place} is not a valid HTTP header name")
        if not isinstance(value, str) or not _HEADER_VALUE.fullmatch(value):
            raise ConfigError(
                f"the value of the {name} header must be printable ASCII text, "
                "with no line break and no space at either end"
            )
        if name.lower() in _FRAMING_HEADERS:
            raise ConfigError(f"the {name} header is set by the HTTP client")
    return {name.lower(): value for name, value in headers.items()}


class Redactor:
    """Removes one request's credentials from what the server or the HTTP library says."""

    def __init__(self, url: str, headers: Iterable[tuple[str, str]], auth: Iterable[str]) -> None:
        self._url, self._headers, self._auth = url, tuple(headers), tuple(auth)

    @cached_property
    def _secrets(self) -> list[str]:
        """Every spelling of each credential. Most runs report nothing, and never need them."""
        headers, auth, query = self._headers, self._auth, urlsplit(self._url).query
        parameters = [pair.partition("=")[::2] for pair in query.split("&")]
        values = [value for name, value in (*headers, *parameters) if _SECRET_NAME.search(name)]
        found = {form for value in (*values, *auth) for form in _quotable_forms(value)}
        found |= {spelling for form in found for spelling in _escaped_forms(form)}
        secrets = (each for each in {*found, query} if len(each) >= _SHORTEST_SECRET)
        # The longest is replaced first, so that no part of it is left standing.
        return sorted(secrets, key=len, reverse=True)

    def redact(self, text: str) -> str:
        """Replaces the request's credentials, and removes the user and password of any URL."""
        for secret in self._secrets:
            text = text.replace(secret, _REDACTED)
        return _USER.sub("", text)

    def excerpt(self, text: str, length: int) -> str:
        """Redacts and shortens `text`, which may itself stop in the middle of a secret."""
        return self._replace_cut_secret(self.redact(text)[:length], "")

    def describe(self, error: BaseException) -> str:
        """Returns the first message in the error's chain of causes that is not empty, redacted."""
        return next(filter(None, map(self._message_of, _with_causes(error))), "")

    def is_safe(self, error: BaseException) -> bool:
        """Tells whether a traceback may show the error and all of its causes."""
        return all(self._message_of(each) == str(each) for each in _with_causes(error))

    # A pipeline calls these two on each of its redactors, as it does on a `SecretRedactor`.

    def _hide_in_message(self, message: str) -> str:
        """Redacts one of our own messages, whose quotations may be clipped inside a secret."""
        pieces = _CLIP_MARK.split(self.redact(message))
        for place in range(0, len(pieces) - 1, 2):
            pieces[place] = self._replace_cut_secret(pieces[place], _REDACTED)
        return "".join(pieces)

    def _hide_in_error(self, error: Exception) -> Exception:
        """Redacts the message and the text attributes of a `CodecError` in place."""
        if isinstance(error, CodecError):
            error.args = (self._hide_in_message(str(error)),)
            for name, value in vars(error).items():
                # Programs branch on a code, which a cookie such as `plan=premium` must not change.
                if isinstance(value, str) and name != "code":
                    # A payload is never clipped, and may be megabytes long.
                    hide = self.redact if name == "payload" else self._hide_in_message
                    setattr(error, name, hide(value))
        return error

    def _replace_cut_secret(self, text: str, replacement: str) -> str:
        """Replaces the start of a secret at the very end of `text`."""
        for secret in self._secrets:
            for size in range(min(len(secret), len(text)), _SHORTEST_SECRET - 1, -1):
                if text.endswith(secret[:size]):
                    return text[:-size] + replacement
        return text

    def _message_of(self, error: BaseException) -> str:
        message = str(error)
        if type(error).__name__ in _MALFORMED_HEADER_ERRORS or message.startswith(
            "Invalid header "
        ):
            return "a header is malformed"
        return _QUERY.sub(f"?{_REDACTED}", self.redact(message))


def _with_causes(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _quotable_forms(value: str) -> Iterator[str]:
    yield value
    yield unquote_plus(value)
    # A server may quote only the token behind a scheme such as Bearer, or one cookie's value.
    yield value.rpartition(" ")[2]
    yield from (cookie.partition("=")[2] for cookie in value.split(";"))


def _escaped_forms(secret: str) -> Iterator[str]:
    """Yields a secret as JSON with escaped slashes, `repr` and a JSON pointer would write it."""
    for form in (secret, secret.replace("/", "\\/")):
        yield form
        yield repr(form)[1:-1]
    yield secret.replace("~", "~0").replace("/", "~1")
