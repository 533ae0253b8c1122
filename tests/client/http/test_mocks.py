"""A run leaves its client as it was, and behaves under the usual mocking libraries."""

import gc
import threading
import time
from contextlib import contextmanager
from unittest import mock

import anyio
import httpx
import pytest
import requests
import responses
import respx
import vcr

from agui_codec import TruncatedRunError
from tests.client.http.conftest import CALLERS, only, patiently
from tests.client.http.peer import RUN, WHOLE_RUN, head, no_thread_is_left
from tests.support import sse

SSE_HEADERS = {"content-type": "text/event-stream"}
WITH_LENGTH = [head(transfer_encoding=None, content_length=len(sse(*RUN))), sse(*RUN)]


def parts_of(via, url):
    """The client, and the objects in it that send its requests."""
    client = via.client
    if via.library == "requests":
        adapter = client.get_adapter(url)
        return [client, adapter, *adapter.poolmanager.pools._container.values()]
    if via.library == "aiohttp":
        return [client, client.connector]
    return [client, client._transport, client._transport._pool]


@only(CALLERS)
def test_nothing_is_added_to_the_client(via, peer):
    def attributes():
        return [set(vars(each)) for each in parts_of(via, url)]

    url = peer(WHOLE_RUN).url
    if via.library == "requests":
        via.client.get(url := peer(WHOLE_RUN, WHOLE_RUN).url)
    before = attributes()
    assert via.collect(url) == (RUN, None)
    assert attributes() == before
    assert getattr(via.client, "trace_configs", []) == []


def test_vcrpy_records_and_replays_a_run(via, peer, tmp_path):
    server = peer(WITH_LENGTH)
    for _ in range(2):
        with vcr.use_cassette(tmp_path / "run.yaml"):
            assert via.collect(server.url) == (RUN, None)
    assert len(server.requests) == 1


@only(["requests"])
def test_a_session_works_after_a_run_in_a_cassette(via, peer, tmp_path):
    server = peer(WITH_LENGTH, WITH_LENGTH)
    with vcr.use_cassette(tmp_path / "run.yaml"):
        assert via.collect(server.url) == (RUN, None)
    assert via.client.get(server.url).content == sse(*RUN)


@only(["requests"])
def test_a_session_uses_cassettes_after_a_run_outside_one(via, peer, tmp_path):
    # vcrpy would drop an idle connection from the pool without closing it.
    server = peer([head(connection="close"), *WHOLE_RUN[1:]], WITH_LENGTH, WITH_LENGTH)
    assert via.collect(server.url) == (RUN, None)
    for _ in range(2):
        with vcr.use_cassette(tmp_path / "get.yaml") as cassette:
            assert via.client.get(server.url).content == sse(*RUN)
    assert (cassette.play_count, len(server.requests)) == (1, 2)


@only(["requests"])
def test_a_session_works_after_a_run_under_a_mock_of_its_class(via, peer):
    server = peer(WHOLE_RUN, WHOLE_RUN)
    with mock.patch.object(requests.adapters.HTTPAdapter, "cert_verify", autospec=True):
        assert via.collect(server.url) == (RUN, None)
    gc.collect()
    assert via.client.get(server.url).content == sse(*RUN)


@contextmanager
def with_respx(url, wait):
    with respx.mock(assert_all_called=False) as router:
        router.post(url).mock(side_effect=wait)
        yield


@contextmanager
def with_patched_transport(url, wait):
    """pytest-httpx does this. It is no dependency of the tests, since it pins httpx."""
    with (
        mock.patch.object(httpx.HTTPTransport, "handle_request", staticmethod(wait)),
        mock.patch.object(httpx.AsyncHTTPTransport, "handle_async_request", staticmethod(wait)),
    ):
        yield


@contextmanager
def with_responses(url, wait):
    with responses.RequestsMock(assert_all_requests_are_fired=False) as router:
        router.add_callback("POST", url, wait)
        yield


@pytest.mark.parametrize(
    ("via", "mocking"),
    [
        *(
            (name, mocking)
            for name in ("httpx", "httpx-asyncio", "httpx-trio")
            for mocking in (with_respx, with_patched_transport)
        ),
        ("requests", with_responses),
    ],
    indirect=["via"],
)
@patiently
def test_a_run_that_waits_for_a_mock_counts_as_sent(via, peer, mocking, seconds):
    async def wait_in_a_task(request):
        await anyio.sleep(30)

    url, released, start = peer().url, threading.Event(), time.monotonic()
    with mocking(url, wait_in_a_task if via.call else lambda _: released.wait(30)):
        try:
            with pytest.raises(TruncatedRunError, match="sent nothing within its idle_timeout"):
                via.collect(url, connect_timeout=seconds / 2, idle_timeout=seconds)
            assert time.monotonic() - start < 25
        finally:
            released.set()
            no_thread_is_left()


@only(["httpx", "httpx-asyncio"])
def test_respx_answers_a_run(via, peer):
    with respx.mock() as router:
        router.post(url := peer().url).respond(headers=SSE_HEADERS, content=sse(*RUN))
        assert via.collect(url) == (RUN, None)
