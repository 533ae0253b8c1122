"""The client that a run makes for itself: certificates, proxies and keep-alive."""

import os
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from agui_codec import TransportError, TruncatedRunError
from agui_codec.client.http import httpx_adapter, httpx_connection
from tests.client.http.conftest import OWN, only, patiently
from tests.client.http.peer import FALLS_SILENT, RUN, WHOLE_RUN
from tests.support.runs import STARTED

pytestmark = only(OWN)


@pytest.fixture
def contexts_made(monkeypatch):
    made, create = [], httpx2.create_ssl_context
    monkeypatch.setattr(httpx_adapter, "_shared_contexts", {})
    monkeypatch.setattr(httpx2, "create_ssl_context", lambda: made.append(create()) or made[-1])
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
    truststore = pytest.importorskip("truststore")

    def create():
        contexts_made.append(context := truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        context.load_verify_locations(os.environ["SSL_CERT_FILE"])
        return context

    monkeypatch.setattr(httpx2, "create_ssl_context", create)
    url = https_peer(WHOLE_RUN, WHOLE_RUN)
    assert [via.collect(url), via.collect(url)] == [(RUN, None)] * 2
    assert len(contexts_made) == 2


@patiently
def test_timeout_ends_a_read_through_tls(via, https_peer, seconds):
    events, error = via.collect(https_peer(FALLS_SILENT), timeout=seconds)
    assert (events, type(error)) == ([STARTED], TruncatedRunError)


def test_proxy_variables_are_honoured(via, peer, monkeypatch):
    proxy, agent = peer(WHOLE_RUN), peer(WHOLE_RUN)
    monkeypatch.setenv("HTTP_PROXY", proxy.url)
    assert via.collect(agent.url) == (RUN, None)
    assert proxy.requests[0].startswith(f"POST {agent.url} ".encode())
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
    connections, keep_alive = [], httpx_connection._keep_alive
    monkeypatch.setattr(
        httpx_connection, "_keep_alive", lambda each: (connections.append(each), keep_alive(each))
    )
    with via.run(peer(FALLS_SILENT).url):
        (connection,) = connections
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        if hasattr(socket, "TCP_KEEPIDLE"):
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30
