"""Gives a run what its framework has bound to the request, and releases what the run then opens.

A framework cleans up on the request's thread, and Flask does so before the body is sent. A producer
runs later, and on another thread. Nothing here imports a library that the application has not.
"""

import asyncio
import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, wraps
from importlib import import_module
from types import ModuleType
from typing import Any

from agui_codec.server.event_loop import Work

_logger = logging.getLogger("agui_codec")
# In a run with a thread of its own, this holds the registry of each `scoped_session` that it used.
_used_registries: ContextVar[set[Any]] = ContextVar("agui_codec.used_registries")


class RequestScope:
    """Connects the thread of a request to the thread of its run.

    The request lends Django's database connections to the run. A run with connections of its own
    would miss what the view has set on them, such as a tenant or a transaction. It would also take
    a second one from the pool, so that enough runs at once would all wait for each other.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lender: threading.Thread | None = None
        self._lent: list[Any] = []
        # The request's thread goes without these for now, so that it cannot close one mid-query.
        self._moved: list[Any] = []
        self._is_in_use = self._is_recalled = False

    # On the request's side

    def lend(self) -> None:
        """Sets the connections of the calling thread aside, if it is serving a Django request."""
        if not is_django_request():
            return
        connections = _django_connections()
        self._lender = threading.current_thread()
        self._lent = connections.all(initialized_only=True)
        for each in self._lent:
            each.inc_thread_sharing()
            # A transaction that is still open, as a test case's is, needs its connection in place.
            if not each.in_atomic_block:
                self._moved.append(each)
                del connections[each.alias]

    def recall(self) -> None:
        """Takes the connections back. If the run is still using them, it closes them itself."""
        with self._lock:
            self._is_recalled = True
            if not self._is_in_use:
                self._end_loan()

    def _end_loan(self) -> None:
        if self._lender is not None and self._lender is threading.current_thread():
            self._restore_moved()
        else:
            for each in self._moved:
                _release(each.close)
        for each in self._lent:
            each.dec_thread_sharing()
        self._lent, self._moved = [], []

    def _restore_moved(self) -> None:
        connections = _django_connections()
        moved = {each.alias: each for each in self._moved}
        # A middleware that wraps the body may have opened another meanwhile.
        for each in connections.all(initialized_only=True):
            if each.alias in moved:
                _release(each.close)
        for alias, each in moved.items():
            connections[alias] = each

    # On the run's side

    @contextmanager
    def on_run_thread(self) -> Iterator[None]:
        """Surrounds all that a run's own thread does, within a copy of the request's context."""
        if bridge := _if_imported("asgiref.sync"):
            # asgiref hides Django's language, time zone and URLs from a thread that it did not
            # move them to, and has no public way to move them.
            getattr(bridge, "_restore_context", bool)(copy_context())
            # This is where an async view sent its sync calls, and it ended with the view.
            bridge.AsyncToSync.executors.current = None
        try:
            _watch_scoped_sessions()
            self._borrow()
            with flask_app_context():
                yield
        finally:
            _release(_close_scoped_sessions)
            _release(self._give_back)
            _release(_close_django_connections)

    def run_loop(self, work: Work) -> None:
        """Runs `work` in a new event loop."""
        if self._lender is None:
            asyncio.run(work())
        else:
            # Django's async queries then come back to this thread, which has the connections.
            # Otherwise those of all runs would queue for one thread that nothing cleans up.
            import_module("asgiref.sync").async_to_sync(_closing_sessions)(work)

    def _borrow(self) -> None:
        with self._lock:
            self._is_in_use = True
        for each in self._lent:
            _django_connections()[each.alias] = each

    def _give_back(self) -> None:
        for each in self._lent:
            del _django_connections()[each.alias]
        with self._lock:
            self._is_in_use = False
            if self._is_recalled:
                self._end_loan()


def is_django_request() -> bool:
    """Says whether Django is handling a request here, for the length of which it sets its URLs."""
    urls = _if_imported("django.urls")
    return urls is not None and urls.get_urlconf() is not None


async def within_asgi_request(run: Work, scope: RequestScope | None) -> None:
    """Awaits `run` within a request of Django's ASGI handler, and then closes its connections.

    That handler does not wait for a producer's cleanup, and gives each request a new thread.
    `scope` is that of the run's thread, if it has one.
    """

    def close_connections() -> None:
        if scope is not None:
            scope.recall()
        for each in _django_connections().all(initialized_only=True):
            if not each.in_atomic_block:
                _release(each.close)

    bridge = import_module("asgiref.sync")
    threads = bridge.SyncToAsync.context_to_thread_executor
    request = bridge.SyncToAsync.thread_sensitive_context.get(None)
    own_thread = request and threads.get(request)
    if scope is not None:
        await bridge.sync_to_async(scope.lend)()
    await run()
    await bridge.sync_to_async(close_connections)()
    # After the request's end, asgiref starts another thread that only the collector would stop.
    if own_thread and threads.get(request, own_thread) is not own_thread:
        threads.pop(request).shutdown(wait=False)


def _django_connections() -> Any:
    return import_module("django.db").connections


def _close_django_connections() -> None:
    if _if_imported("django.db") and import_module("django.conf").settings.configured:
        _django_connections().close_all()
        if cache := _if_imported("django.core.cache"):
            cache.close_caches()


@contextmanager
def flask_app_context() -> Iterator[None]:
    """Gives the producer an application context of its own, with the view's values in `g`.

    The view's was torn down when the view returned, so nothing would close what was opened in it.
    """
    flask, stack = _if_imported("flask"), ExitStack()
    if flask and flask.has_app_context():
        context = flask.current_app.app_context()
        inherited = dict(vars(flask.g))
        vars(context.g).update(inherited)
        stack.enter_context(context)
        # A connection that the view's teardown has returned to a pool must not be returned again.
        stack.callback(_remove_unchanged, vars(context.g), inherited)
    try:
        yield
    finally:
        _release(stack.close)


def _remove_unchanged(values: dict[str, object], inherited: dict[str, object]) -> None:
    for name in inherited.keys() & values.keys():
        if values[name] is inherited[name]:
            del values[name]


def _watch_scoped_sessions() -> None:
    """Notes from now on which of SQLAlchemy's thread-local registries this context uses."""
    _used_registries.set(set())
    if _if_imported("sqlalchemy.orm"):
        _wrap_registry_methods()


@cache
def _wrap_registry_methods() -> None:
    """SQLAlchemy keeps no list of its registries, and has no event for their use."""

    def noting(method: Callable[..., object]) -> Callable[..., object]:
        @wraps(method)
        def wrapper(registry: object, *args: object, **kwargs: object) -> object:
            if (used := _used_registries.get(None)) is not None:
                used.add(registry)
            return method(registry, *args, **kwargs)

        return wrapper

    kind = import_module("sqlalchemy.util").ThreadLocalRegistry
    kind.__call__, kind.set = noting(kind.__call__), noting(kind.set)


def _close_scoped_sessions() -> None:
    """Closes the sessions that `scoped_session` keeps for the calling thread, which is ending.

    Nobody else can reach those, and each holds its connection until the collector next runs.
    """
    for registry in list(_used_registries.get(())):
        if registry.has() and isinstance(registry(), import_module("sqlalchemy.orm").Session):
            _release(registry().close)


async def _closing_sessions(work: Work) -> None:
    """asgiref runs the loop on one more thread, which may have sessions too."""
    try:
        await work()
    finally:
        _release(_close_scoped_sessions)


def _if_imported(name: str) -> ModuleType | None:
    # This waits for a module that another thread is still importing.
    return import_module(name) if sys.modules.get(name) else None


def _release(close: Callable[[], object]) -> None:
    try:
        close()
    except Exception:
        _logger.exception("cleaning up after the run failed")
