"""httpx cannot stop one HTTP/2 stream, so a run is never sent on one."""

import ssl
import sys
from functools import partial

import pytest

from agui_codec import ConfigError
from tests.client.http.conftest import HTTPX, only
from tests.client.http.peer import END, RUN, WHOLE_RUN

pytestmark = only(HTTPX)


def get(via, url):
    request = partial(via.client.get, url, timeout=20)
    return (via.call(request) if via.call else request()).status_code


@pytest.mark.parametrize("is_connected", [False, True])
def test_the_run_is_refused_and_the_connection_serves_on(via, http2_peer, is_connected):
    via.configure(http1=False, http2=True, pool_size=1)
    server = http2_peer([END], [END])
    if is_connected:
        assert get(via, server.url) == 200
    with pytest.raises(ConfigError, match="would use HTTP/2"):
        via.collect(server.url)
    assert get(via, server.url) == 200
    assert [each[b":method"] for each in server.requests] == [b"GET"] * (1 + is_connected)
    assert len(server.connections) == 1


def test_a_transport_that_wraps_another_is_refused_too(via, http2_peer):
    library, server = sys.modules[via.library], http2_peer([END])
    new = library.AsyncHTTPTransport if via.call else library.HTTPTransport
    with via.style.enter(new(http1=False, http2=True, verify=False)) as inner:
        send = inner.handle_async_request if via.call else inner.handle_request
        via.configure(transport=library.MockTransport(lambda request: send(request)))
        with pytest.raises(ConfigError, match="would use HTTP/2"):
            via.collect(server.url)
    assert server.requests == []


@pytest.mark.parametrize("protocol", ["h2", "http/1.1"])
def test_only_the_protocol_that_tls_agrees_on_counts(via, peer, http2_peer, protocol):
    authority = pytest.importorskip("trustme").CA()
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    calling = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    authority.issue_cert("127.0.0.1").configure_cert(serving)
    authority.configure_trust(calling)
    serving.set_alpn_protocols([protocol])
    via.configure(http2=True, verify=calling)
    server = (http2_peer if protocol == "h2" else peer)(WHOLE_RUN, tls=serving)
    url = f"https://127.0.0.1:{server.port}/"
    if protocol == "h2":
        with pytest.raises(ConfigError, match="would use HTTP/2"):
            via.collect(url)
        assert server.requests == []
    else:
        assert via.collect(url) == (RUN, None)
