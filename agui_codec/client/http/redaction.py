"""Keeps a request's credentials out of the errors that quote the server or the HTTP library."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_plus, urlsplit

_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token", re.IGNORECASE)
# Replacing anything shorter would garble ordinary words.
_SHORTEST_SECRET = 6
_QUERY = re.compile(r"(?<=\S)\?[^\s'\"]+")
# Errors about a malformed header quote it, escaped so that it would not be recognised.
_MALFORMED_HEADER = ("LocalProtocolError", "InvalidHeader")


def secrets_of(url: str, headers: Iterable[tuple[str, str]], auth: Iterable[str]) -> list[str]:
    """The longest comes first, so that no part of it is left standing."""
    query = [pair.partition("=")[::2] for pair in urlsplit(url).query.split("&")]
    values = [value for name, value in (*headers, *query) if _SECRET_NAME.search(name)]
    found = {form for value in (*values, *auth) for form in _forms(value)}
    found |= {form.replace("/", "\\/") for form in found}  # As some JSON writers echo it.
    found.add(urlsplit(url).query)
    return sorted((each for each in found if len(each) >= _SHORTEST_SECRET), key=len, reverse=True)


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[redacted]")
    return text


def without_cut_secret(text: str, secrets: Iterable[str]) -> str:
    """For text that was cut short, perhaps in the middle of a secret."""
    for secret in secrets:
        for length in range(min(len(secret), len(text)), _SHORTEST_SECRET - 1, -1):
            if text.endswith(secret[:length]):
                return text[:-length]
    return text


def first_safe_text(error: BaseException, secrets: list[str]) -> str:
    """What an HTTP library's error says or, if it says nothing, the one that led to it."""
    return next(filter(None, (_safe_text(each, secrets) for each in _chain(error))), "")


def safe_cause(error: BaseException, secrets: list[str]) -> BaseException | None:
    """The error, unless it or one that led to it has something to hide."""
    return error if all(_safe_text(each, secrets) == str(each) for each in _chain(error)) else None


def _safe_text(error: BaseException, secrets: list[str]) -> str:
    if type(error).__name__ in _MALFORMED_HEADER or str(error).startswith("Invalid header "):
        return "a header is malformed"
    return _QUERY.sub("?[redacted]", redacted(str(error), secrets))


def _chain(error: BaseException | None) -> list[BaseException]:
    chain: list[BaseException] = []
    while error is not None and error not in chain:
        chain.append(error)
        error = error.__cause__ or error.__context__
    return chain


def _forms(value: str) -> Iterator[str]:
    yield value
    yield unquote_plus(value)
    # The token after a scheme such as Bearer, and each cookie's value.
    yield value.rpartition(" ")[2]
    yield from (cookie.partition("=")[2] for cookie in value.split(";"))
