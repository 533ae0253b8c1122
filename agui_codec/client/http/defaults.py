"""What the default clients share: the proxy, the trusted certificates and TCP keep-alive.

Each library reads the environment in its own way, and aiohttp would read `.netrc` along with it. So
they are all told to ignore the environment, and are given these settings instead.
"""

import os
import re
import socket
import ssl
import sys
import threading
from contextlib import suppress
from functools import cache
from ipaddress import ip_address, ip_network
from typing import Any
from urllib.parse import SplitResult, urlsplit
from urllib.request import getproxies, proxy_bypass

from agui_codec._base.extras import needs_extra
from agui_codec.client.http.endpoint import Endpoint
from agui_codec.errors import ConfigError

# A peer that has vanished is noticed within a minute. macOS names the first wait TCP_KEEPALIVE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_loading_certificates = threading.Lock()
# A library would take the start of a password with a bare "/" for a port, and quote it.
_PROXY = re.compile(r"https?://[^/?#]+(/[^@]*)?", re.IGNORECASE)


def proxy_for(endpoint: Endpoint) -> str | None:
    """Returns the URL of the proxy that the environment names for this endpoint, if any."""
    proxies, url = getproxies(), urlsplit(endpoint.url)
    proxy = proxies.get(url.scheme) or proxies.get("all")
    if not proxy or _is_exempt(url, proxies.get("no", "")):
        return None
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    if not _PROXY.fullmatch(proxy):
        raise ConfigError(
            "the proxy in the environment must be an http:// or https:// URL, with any password "
            "percent-encoded; for a SOCKS proxy, pass a client that supports it"
        )
    return proxy


def _is_exempt(url: SplitResult, no_proxy: str) -> bool:
    """Tells whether `NO_PROXY` covers the URL. urllib knows none of its networks and origins."""
    host = str(url.hostname)
    for entry in no_proxy.lower().replace(",", " ").split():
        if entry in ("*", f"{url.scheme}://{host}", f"{url.scheme}://{url.netloc}"):
            return True
        with suppress(ValueError):
            if ip_address(host) in ip_network(entry, strict=False):
                return True
    return bool(proxy_bypass(url.netloc))


def tls_context(endpoint: Endpoint, proxy: str | None) -> ssl.SSLContext | None:
    """Returns the context that checks certificates, or None if the run needs no TLS."""
    if not endpoint.uses_tls and not (proxy or "").lower().startswith("https:"):
        return None
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    openssl_has_them = sys.platform not in ("darwin", "win32") and any(
        ssl.get_default_verify_paths()[:2]
    )
    if file or folder or openssl_has_them:
        with _loading_certificates:
            return _trusting(file, None if file else folder)
    with needs_extra("http", "an https URL"):
        import truststore
    # truststore loads nothing ahead, and one of its contexts runs one handshake at a time.
    return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


@cache
def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    """Returns a context for these certificates. It is cached, since loading them is slow."""
    return ssl.create_default_context(cafile=file, capath=folder)


def keep_alive(connection: Any) -> None:
    """Turns on TCP keep-alive for a socket."""
    with suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEP_ALIVE.items():
            if hasattr(socket, name):
                connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
