"""Keeps a request's credentials out of the errors that quote the server's answer."""

import re
from collections.abc import Iterable, Iterator
from urllib.parse import unquote_plus, urlsplit

_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token", re.IGNORECASE)
# Replacing anything shorter would garble ordinary words.
_SHORTEST_SECRET = 6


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


def _forms(value: str) -> Iterator[str]:
    yield value
    yield unquote_plus(value)
    # The token after a scheme such as Bearer, and each cookie's value.
    yield value.rpartition(" ")[2]
    yield from (cookie.partition("=")[2] for cookie in value.split(";"))
