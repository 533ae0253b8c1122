"""Drives the sync and the async client through one blocking interface."""

from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal

from agui_codec.client import AsyncHttpTransport, AsyncSession, HttpTransport, Session
from tests.support import collect
from tests.support.runs import run_input


class Sync:
    transport, session, client_class = HttpTransport, Session, "Client"

    def enter(self, manager):
        return manager

    def each(self, events):
        return iter(events)

    def wait(self, run):
        return run.wait()

    @contextmanager
    def run(self, transport, sent=None):
        with self.enter(transport.run(sent or run_input())) as events:
            yield self.each(events)

    def collect(self, url, sent=None, **options):
        with self.run(self.transport(url, **options), sent) as events:
            return collect(events)


class Async(Sync):
    transport, session, client_class = AsyncHttpTransport, AsyncSession, "AsyncClient"

    def __init__(self, portal):
        self._portal = portal

    def enter(self, manager):
        return self._portal.wrap_async_context_manager(manager)

    def each(self, events):
        iterator = aiter(events)

        async def step():
            return await anext(iterator, None)

        return iter(partial(self._portal.call, step), None)

    def wait(self, run):
        async def waiting():
            return await run

        return self._portal.call(waiting)


@pytest.fixture(params=["sync", "asyncio", "trio"])
def style(request):
    if request.param == "sync":
        yield Sync()
    else:
        pytest.importorskip("ssl", reason="anyio needs it, and the Python built on musl lacks it")
        with start_blocking_portal(request.param) as portal:
            yield Async(portal)
