"""An agent's URL and headers, checked once. They hold secrets, so no message repeats them."""

import re
from base64 import b64encode
from collections.abc import Mapping
from urllib.parse import unquote, urlsplit

from agui_codec.client.http.compression import ACCEPT_ENCODING
from agui_codec.codec.media import PROTOBUF_MEDIA_TYPE, SSE_MEDIA_TYPE
from agui_codec.errors import ConfigError

_HEADER_NAME = re.compile(r"[!#$%&'*+\-.^_`|~0-9A-Za-z]+")
_HEADER_VALUE = re.compile(r"([!-~]([\t -~]*[!-~])?)?")
_FRAMING_HEADERS = ("content-length", "transfer-encoding")


class Endpoint:
    def __init__(self, url: str, headers: Mapping[str, str] | None, protobuf: bool) -> None:
        if not url.isprintable() or " " in url:
            raise ConfigError("the URL contains a space or a control character")
        try:
            parts = urlsplit(url)
            has_address = parts.hostname and parts.port != 0
        except ValueError:
            raise ConfigError("the URL's host or port is malformed") from None
        if parts.scheme not in ("http", "https") or not has_address:
            raise ConfigError("the URL must be http:// or https://, followed by a host")
        # HTTP clients log the URL, so its user and password travel apart from it.
        parts_without_user = parts._replace(netloc=parts.netloc.rpartition("@")[2])
        self.url = parts_without_user.geturl()
        self.shown = parts_without_user._replace(query="", fragment="").geturl()
        self.auth: tuple[str, str] | None = None
        if parts.username or parts.password:
            self.auth = unquote(parts.username or ""), unquote(parts.password or "")
        self.uses_tls = parts.scheme == "https"
        given = _checked(dict(headers or {}))
        # Then the client's own way of signing in is turned off.
        self.signs_in_by_url = self.auth is not None and "authorization" not in given
        if self.auth is not None:
            credentials = b64encode(":".join(self.auth).encode()).decode()
            given.setdefault("authorization", f"Basic {credentials}")
        self.headers = {
            "accept-encoding": ACCEPT_ENCODING,
            **given,
            "content-type": "application/json",
            "accept": f"{SSE_MEDIA_TYPE}, {PROTOBUF_MEDIA_TYPE}" if protobuf else SSE_MEDIA_TYPE,
        }


def _checked(headers: Mapping[str, str]) -> dict[str, str]:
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
