"""The client that a run makes for itself: certificates, proxies and keep-alive."""

import os
import socket
import ssl
import sys
import traceback
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from agui_codec import ConfigError, TransportError, TruncatedRunError
from agui_codec.client.http import defaults
from tests.client.http.conftest import OWN, only, patiently
from tests.client.http.peer import END, FALLS_SILENT, RUN, SECRET, WHOLE_RUN, head
from tests.support.runs import STARTED

pytestmark = only(OWN)


@pytest.fixture
def contexts_made(monkeypatch):
    def create_and_count(**options):
        made.append(create(**options))
        return made[-1]

    made, create = [], ssl.create_default_context
    defaults._trusting.cache_clear()
    monkeypatch.setattr(ssl, "create_default_context", create_and_count)
    return made


@pytest.fixture
def https_peer(peer, tmp_path, monkeypatch):
    authority = pytest.importorskip("trustme").CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return lambda *scripts: f"https://127.0.0.1:{peer(*scripts, tls=context).port}/"


def test_plain_http_loads_no_certificates(via, peer, monkeypatch):
    for name in ("load_verify_locations", "load_default_certs", "set_default_verify_paths"):
        monkeypatch.setattr(ssl.SSLContext, name, None)
    assert via.collect(peer(WHOLE_RUN).url) == (RUN, None)


def test_transports_load_the_certificates_once_between_them(via, https_peer, contexts_made):
    url = https_peer(*[WHOLE_RUN] * 8)
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(via.collect, [url] * 8)) == [(RUN, None)] * 8
    assert len(contexts_made) == 1


def test_certificate_is_checked_against_what_is_trusted_now(via, https_peer, monkeypatch):
    url = https_peer(WHOLE_RUN, WHOLE_RUN)
    assert via.collect(url) == (RUN, None)
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(TransportError, match="CERTIFICATE_VERIFY_FAILED"):
        via.collect(url)


def test_a_truststore_context_is_never_shared(via, https_peer, contexts_made, monkeypatch):
    def create(protocol):
        contexts_made.append(context := truststore.SSLContext(protocol))
        context.load_verify_locations(trusted)
        return context

    truststore, trusted = pytest.importorskip("truststore"), os.environ["SSL_CERT_FILE"]
    monkeypatch.delenv("SSL_CERT_FILE")
    monkeypatch.delenv("SSL_CERT_DIR", raising=False)
    contexts_made.clear()  # Importing truststore may make one.
    monkeypatch.setattr(defaults, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setitem(sys.modules, "truststore", SimpleNamespace(SSLContext=create))
    url = https_peer(WHOLE_RUN, WHOLE_RUN)
    assert [via.collect(url), via.collect(url)] == [(RUN, None)] * 2
    assert len(contexts_made) == 2


@patiently
def test_timeout_ends_a_read_through_tls(via, https_peer, seconds):
    events, error = via.collect(https_peer(FALLS_SILENT), timeout=seconds)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "ALL_PROXY"])
def test_proxy_variables_are_honoured(via, peer, monkeypatch, variable):
    proxy, agent = peer(WHOLE_RUN), peer(WHOLE_RUN)
    monkeypatch.setenv(variable, proxy.url.replace("//", "//me:p%40ss@"))
    assert via.collect(agent.url) == (RUN, None)
    assert proxy.requests[0].startswith(f"POST {agent.url} ".encode())
    assert b"authorization: basic " + b64encode(b"me:p@ss").lower() in proxy.requests[0].lower()
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert via.collect(agent.url) == (RUN, None)
    assert (len(proxy.requests), len(agent.requests)) == (1, 1)


@patiently
def test_a_proxy_that_opens_no_tunnel_was_sent_no_run(via, peer, monkeypatch, seconds):
    proxy = peer([])
    monkeypatch.setenv("HTTPS_PROXY", proxy.url)
    with pytest.raises(TransportError, match="no connection within its timeout"):
        via.collect(f"https://127.0.0.1:{peer().port}/", timeout=seconds)
    assert proxy.requests[0].startswith(b"CONNECT ")
    proxy.sees_every_connection_closed()


def test_connection_has_tcp_keep_alive(via, peer, monkeypatch):
    connections, keep_alive = [], defaults.keep_alive
    monkeypatch.setattr(
        defaults, "keep_alive", lambda each: (connections.append(each), keep_alive(each))
    )
    with via.run(peer(FALLS_SILENT).url):
        (connection,) = connections
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        if hasattr(socket, "TCP_KEEPIDLE"):
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30


def test_a_proxy_that_refuses_the_tunnel_does_not_show_its_password(via, peer, monkeypatch):
    proxy = peer([head(407), END])
    monkeypatch.setenv("HTTPS_PROXY", proxy.url.replace("//", f"//me:{SECRET}@"))
    with pytest.raises(TransportError, match="could not be started") as raised:
        via.collect(f"https://127.0.0.1:{peer().port}/")
    assert b64encode(f"me:{SECRET}".encode()) in proxy.requests[0]
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("character", "/?#")
def test_a_malformed_proxy_does_not_show_its_password(via, peer, monkeypatch, character):
    monkeypatch.setenv("HTTP_PROXY", peer().url.replace("//", f"//me:{SECRET}{character}x@"))
    with pytest.raises(ConfigError, match="percent-encoded") as raised:
        via.collect(peer().url)
    assert SECRET not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize(
    ("no_proxy", "is_direct"),
    [
        ("localhost, 127.0.0.0/8", True),
        ("localhost,*", True),
        ("http://127.0.0.1", True),
        ("127.0.0.1:{port}", True),
        ("127.1.0.0/16,::1,https://127.0.0.1,127.0.0.1:1,", False),
    ],
)
def test_forms_of_no_proxy(via, peer, monkeypatch, no_proxy, is_direct):
    proxy, agent = peer(WHOLE_RUN), peer(WHOLE_RUN)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    monkeypatch.setenv("NO_PROXY", no_proxy.format(port=agent.port))
    assert via.collect(agent.url) == (RUN, None)
    assert len(agent.requests) == is_direct


def test_a_socks_proxy_is_refused_and_not_bypassed(via, peer, monkeypatch):
    agent = peer(WHOLE_RUN)
    monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{peer().port}")
    with pytest.raises(ConfigError, match="SOCKS"):
        via.collect(agent.url)
    assert agent.connections == []


def test_no_netrc_is_read_and_no_cookie_is_kept(via, peer, monkeypatch, tmp_path):
    (tmp_path / ".netrc").write_text("machine localhost login me password pw")
    monkeypatch.setenv("NETRC", str(tmp_path / ".netrc"))
    server = peer(*[[head(set_cookie="user=ann"), *WHOLE_RUN[1:]]] * 2)
    transport = via.transport(f"http://localhost:{server.port}/")
    for _ in range(2):
        with via.style.run(transport) as events:
            assert list(events) == RUN
    assert b"authorization" not in server.requests[0].lower()
    assert b"cookie" not in server.requests[1].lower()


def test_a_long_header_is_read(via, peer):
    server = peer([head(content_security_policy="x" * 20_000), *WHOLE_RUN[1:]])
    assert via.collect(server.url) == (RUN, None)
