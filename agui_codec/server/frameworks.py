"""Calls the helpers of Flask, Django and gevent that a producer needs, and imports none unasked.

Flask ends a request before its body is sent, unless `stream_with_context` holds it open.

Django binds connections to a thread, and asgiref shows the active language, time zone and other
`Local` values only to threads that it has moved them to. So whatever crosses threads in a Django
request crosses through `sync_to_async` or `async_to_sync`.
"""

import asyncio
import logging
import sys
import threading
from collections.abc import AsyncIterator, Callable, Generator
from concurrent.futures import Executor, Future
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from contextvars import Context, ContextVar, copy_context
from functools import cache, partial
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from agui_codec.server.body import BodyEncoder
from agui_codec.server.event_loop import Work

_logger = logging.getLogger("agui_codec")

Chunks: TypeAlias = Generator[bytes, None, None]
T = TypeVar("T")


def _if_imported(name: str) -> Any:
    # This waits for a module that another thread is still importing.
    return import_module(name) if sys.modules.get(name) else None


# gevent


def threads_are_greenlets() -> bool:
    """Says whether gevent has patched `threading`."""
    monkey = _if_imported("gevent.monkey")
    return bool(monkey and monkey.is_module_patched("threading"))


def call_with_own_loop(function: Callable[[], T]) -> T:
    """Calls a function that runs an event loop, and moves it to a real thread under gevent.

    asyncio allows one running loop for each thread of the system. In a greenlet, a loop would keep
    every other greenlet from starting one, and Django would refuse their queries.
    """
    if not threads_are_greenlets():
        return function()
    gevent, context = import_module("gevent"), copy_context()

    def call() -> Any:
        greenlet = gevent.spawn(context.run, function)
        # Without a timer, this thread's hub would take a wait for another's lock for a deadlock.
        while not greenlet.ready():
            greenlet.join(timeout=3600)
        gevent.sleep(0)  # In this turn, `threading` forgets the greenlet.
        return greenlet.get()

    pool = import_module("gevent.threadpool").ThreadPool(1)
    try:
        result: T = pool.apply(call)
        return result
    finally:
        pool.kill()


# Flask


def _flask_in_request() -> Any:
    """Returns the `flask` module if it is handling a request here, and otherwise None."""
    flask = _if_imported("flask")
    return flask if flask and flask.has_request_context() else None


def stream_in_flask_request(chunks: Chunks, body: BodyEncoder) -> Chunks:
    """Keeps Flask's current request open, if there is one, for as long as `chunks` are read.

    A failure is raised inside the request, where the teardown functions see it, and caught outside.
    If it reached the WSGI server, that would cut the body off. It is let through only to code that
    holds the request open for longer, such as the view's own `stream_with_context`, whose teardown
    would otherwise commit.
    """
    if not (flask := _flask_in_request()):
        return chunks
    environ = flask.request.environ

    def is_open() -> bool:
        return bool(flask.has_request_context()) and flask.request.environ is environ

    def raising() -> Chunks:
        yield from chunks
        if body.error is not None:
            raise body.error

    def catching(request: Chunks) -> Chunks:
        was_open = is_open()  # Flask's test client may open it again after the first chunk.
        try:
            with closing(request):
                try:
                    yield from iter(partial(next, request, None), None)
                except GeneratorExit:
                    # A client that leaves after the run's end must not cause a rollback.
                    chunks.close()
                    if body.is_between_runs:
                        next(request, None)
        except Exception as error:
            if was_open and is_open():
                raise
            _log_failed_teardown(error, body)

    return catching(flask.stream_with_context(raising()))


def call_in_flask_copy(work: Callable[[], object], body: BodyEncoder) -> None:
    """Calls `work` in a copy of Flask's request, if there is one, and tears that copy down here.

    What a producer opens on its own thread can only be released on that thread. The teardown sees
    what it would on the server's: a failure, or `GeneratorExit` if the client left within a run.
    """
    if not (flask := _flask_in_request()):
        work()
        return
    of_the_view = {name: flask.g.get(name) for name in flask.g}

    def run() -> None:
        for name, value in of_the_view.items():
            setattr(flask.g, name, value)
        try:
            work()
        finally:
            # A connection that the view's teardown has returned to its pool must not go back twice.
            for name, value in of_the_view.items():
                if flask.g.get(name) is value:
                    flask.g.pop(name, None)
        if body.error is not None or not body.is_between_runs:
            raise body.error or GeneratorExit

    run_in_copy = flask.copy_current_request_context(run)
    try:
        with suppress(GeneratorExit), flask.current_app.app_context():
            run_in_copy()
    except Exception as error:
        _log_failed_teardown(error, body)


def _log_failed_teardown(error: Exception, body: BodyEncoder) -> None:
    if error is not body.error:
        _logger.error("cleaning up after the run failed", exc_info=error)


# Django


def is_django_request() -> bool:
    """Says whether Django is handling a request here, for the length of which it sets its URLs."""
    urls = _if_imported("django.urls")
    return urls is not None and urls.get_urlconf() is not None


def close_django_connections() -> None:
    """Closes the calling thread's connections, if Django is in use."""
    if _if_imported("django.db") and import_module("django.conf").settings.configured:
        import_module("django.db").connections.close_all()
        import_module("django.core.cache").caches.close_all()


def move_to_this_thread(context: Context) -> Context:
    """Returns a copy of a view's context whose `Local` values the calling thread can see."""
    return _without_routing(context).run(_call_from_loop, copy_context)


def run_loop_for_django(work: Work) -> None:
    """Runs `work` on a new event loop, whose `sync_to_async` calls come back to this thread."""
    # Inside `sync_to_async`, `async_to_sync` uses the caller's loop, and so a real thread's.
    _call_from_loop(import_module("asgiref.sync").async_to_sync(work))


class _CallingThread(Executor):
    """An executor for one call, which it hands to the thread that waits for `call`."""

    def __init__(self) -> None:
        self.call: Future[Callable[[], Any]] = Future()
        self.ended: Future[Any] = Future()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        self.call.set_result(partial(fn, *args, **kwargs))
        return self.ended


def _call_from_loop(function: Callable[[], T]) -> T:
    """Calls `function` on this thread, through the `sync_to_async` of a new loop on another."""
    here, bridge = _CallingThread(), import_module("asgiref.sync")
    call = bridge.sync_to_async(function, thread_sensitive=False, executor=here)

    def run_loop() -> None:
        try:
            call_with_own_loop(lambda: asyncio.run(call()))
        except Exception as error:
            here.call.set_exception(error)

    thread = threading.Thread(None, copy_context().run, "agui-loop", [run_loop], daemon=True)
    thread.start()
    try:
        result: T = here.call.result()()
        return result
    finally:
        here.ended.set_result(None)
        thread.join()


@cache
def _routing_variables() -> set[ContextVar[Any]]:
    """Returns the context variables by which asgiref chooses the thread for a `sync_to_async`."""
    bridge = import_module("asgiref.sync")
    variables: set[ContextVar[Any]] = set()

    async def note() -> None:
        async with bridge.ThreadSensitiveContext():
            variables.update(copy_context())

    def find() -> None:
        run_loop_for_django(note)
        # What a loop sets without any routing is not asgiref's, but a tracer's, for example.
        variables.difference_update(Context().run(_call_from_loop, copy_context))

    thread = threading.Thread(target=Context().run, args=[find])
    thread.start()
    thread.join()
    return variables


def _without_routing(context: Context) -> Context:
    """Copies a view's context but for its routing, which may lead to a call that has returned."""
    copy = Context()
    for variable in set(context) - _routing_variables():
        copy.run(variable.set, context[variable])
    return copy


class AsgiRequest:
    """The request of Django's ASGI handler that is reading a stream's body.

    The producer's task starts in `context`, which has the view's variables, and takes the handler's
    routing. Its sync calls then reach the request's thread, as those of a plain body do.
    """

    thread_context: Context

    def __init__(self, view_context: Context) -> None:
        self.context = _without_routing(view_context)
        self.sync_to_async = import_module("asgiref.sync").sync_to_async
        self.has_ended = False
        self._handler_context = copy_context()
        self._thread: threading.Thread | None = None
        self._exits = AsyncExitStack()

    @asynccontextmanager
    async def entered(self) -> AsyncIterator[None]:
        """Surrounds all that the producer's task does."""
        routing = _routing_variables().intersection(self._handler_context)
        self._routing = [each.set(self._handler_context[each]) for each in routing]
        # This call also moves the view's `Local` values to the loop's thread as it returns.
        look = self.sync_to_async(lambda: (threading.current_thread(), copy_context()))
        self._thread, self.thread_context = await look()
        async with self._exits:
            yield
            if self.has_ended:
                await self.sync_to_async(close_django_connections)()

    def is_ending_here(self) -> bool:
        """Says whether a `close` comes from the request's thread, and so is the request's end."""
        self.has_ended |= threading.current_thread() is self._thread
        return threading.current_thread() is self._thread

    async def wait_for_handler(self) -> None:
        """Waits until the handler has given the request's thread up, once the request has ended.

        A connection that was opened on that thread after the end would never be closed.
        """
        self._routing.clear()  # asgiref now picks another thread, which the producer must keep.
        await self.sync_to_async(lambda: None)()

    async def leave_if_ended(self) -> None:
        """Gives the producer's cleanup a thread that ends with it, if the request's has gone.

        Django ends a request without waiting for its body if the client leaves during a write.
        """
        if self.has_ended and self._routing:
            while self._routing:
                token = self._routing.pop()
                token.var.reset(token)
            own_thread = import_module("asgiref.sync").ThreadSensitiveContext()
            await self._exits.enter_async_context(own_thread)
