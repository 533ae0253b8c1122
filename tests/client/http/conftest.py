"""`via` runs a test once for each HTTP library, through one blocking interface."""

import inspect
import os
import socket
import ssl
import threading
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from functools import wraps

import aiohttp
import httpx
import httpx2
import pytest
import requests
from anyio.from_thread import start_blocking_portal

from tests.client.conftest import Async, Sync
from tests.client.http.peer import Http2Peer, Peer, earlier_threads
from tests.support import collect

BLOCKING = ["own", "httpx2", "httpx", "requests"]
AWAITING = ["own-asyncio", "own-trio", "httpx2-asyncio", "httpx-trio", "aiohttp-asyncio"]
EVERY = BLOCKING + AWAITING
OWN = [name for name in EVERY if name.startswith("own")]
CALLERS = [name for name in EVERY if name not in OWN]
HTTPX = ["httpx2", "httpx", "httpx2-asyncio", "httpx-trio"]
# For the tests that have to let time pass.
ONE_OF_EACH = ["own", "httpx", "requests", "own-trio", "aiohttp-asyncio"]
# Shorter than any pause in the tests, to show that a client's own timeouts are not used.
OWN_TIMEOUT = 0.05


def only(names):
    return pytest.mark.parametrize("via", names, indirect=True)


def patiently(test):
    """Gives a test `seconds`, a timeout within which the machine has to connect, send or answer.

    No time is both short and enough on a busy machine, so a failure counts only with a long one.
    """

    @wraps(test)
    def with_enough_time(**fixtures):
        for seconds in (0.1, 0.4, 2):
            with suppress(Exception, pytest.fail.Exception):
                return test(**fixtures, seconds=seconds)
        return test(**fixtures, seconds=8)

    parameters = inspect.signature(test).parameters
    with_enough_time.__signature__ = inspect.Signature(
        [each for name, each in parameters.items() if name != "seconds"]
    )
    return with_enough_time


class Via:
    def __init__(self, library, portal, stack):
        self.library, self._stack = library, stack
        self.style = Async(portal) if portal else Sync()
        self.call = portal and portal.call
        self.client = None
        self.configure()

    def configure(self, headers=None, pool_size=10, **options):
        """Use a new client of the caller's. The options are httpx's."""
        if self.library != "own":
            build = {"requests": self._requests, "aiohttp": self._aiohttp}.get(self.library)
            manager = (build or self._httpx)(headers or {}, pool_size, **options)
            self.client = self._stack.enter_context(self.style.enter(manager))

    def transport(self, url, **options):
        return self.style.transport(url, client=self.client, **options)

    def run(self, url, sent=None, **options):
        return self.style.run(self.transport(url, **options), sent)

    def collect(self, url, sent=None, **options):
        with self.run(url, sent, **options) as events:
            return collect(events)

    def _httpx(self, headers, pool_size, **options):
        library = {"httpx": httpx, "httpx2": httpx2}[self.library]
        return getattr(library, self.style.client_class)(
            headers=headers,
            limits=library.Limits(max_connections=pool_size),
            timeout=OWN_TIMEOUT,
            follow_redirects=True,
            **{"verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), **options},
        )

    def _requests(self, headers, pool_size):
        session = requests.Session()
        session.headers.update(headers)
        adapter = requests.adapters.HTTPAdapter(pool_maxsize=pool_size, pool_block=True)
        session.mount("http://", adapter)
        return session

    @asynccontextmanager
    async def _aiohttp(self, headers, pool_size):
        async with aiohttp.ClientSession(
            headers=headers,
            connector=aiohttp.TCPConnector(limit=pool_size, resolver=aiohttp.ThreadedResolver()),
            timeout=aiohttp.ClientTimeout(total=OWN_TIMEOUT),
            raise_for_status=True,
        ) as session:
            yield session


@pytest.fixture(params=EVERY)
def via(request):
    library, _, backend = request.param.partition("-")
    with ExitStack() as stack:
        yield Via(library, backend and stack.enter_context(start_blocking_portal(backend)), stack)


@pytest.fixture
def peer():
    """`peer(*scripts)` starts a server that answers each request with the next script."""
    with ExitStack() as stack:
        yield lambda *scripts, **options: stack.enter_context(Peer(scripts, **options))


@pytest.fixture
def http2_peer():
    with ExitStack() as stack:
        yield lambda *scripts, **options: stack.enter_context(Http2Peer(scripts, **options))


@pytest.fixture(autouse=True)
def ignore_earlier_threads():
    earlier_threads[:] = threading.enumerate()


@pytest.fixture(autouse=True)
def no_proxy_variables(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def slow_dns(monkeypatch):
    """Inside the block, looking up `localhost` hangs. It gives an event for the first lookup."""
    look_up, asked, answered = socket.getaddrinfo, threading.Event(), threading.Event()
    waited_out = threading.Event()

    def getaddrinfo(host, port, family=0, type=0, proto=0, flags=0):
        if host in ("localhost", b"localhost") and not flags & socket.AI_NUMERICHOST:
            asked.set()
            if not answered.wait(30):
                waited_out.set()
            host = "127.0.0.1"
        return look_up(host, port, family, type, proto, flags)

    @contextmanager
    def hanging():
        answered.clear()
        monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
        try:
            yield asked
        finally:
            answered.set()
        assert not waited_out.is_set(), "the run waited for the lookup"

    return hanging
