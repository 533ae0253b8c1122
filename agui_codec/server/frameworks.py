"""Does what a producer needs of Flask, Django and gevent. No other module knows of them.

A framework counts as in use only if the application has imported it. This module calls the
frameworks' public helpers, and changes none of their objects.

Flask ends a request before its body is sent, unless `stream_with_context` holds it open. A producer
on the server's thread runs inside that. One on another thread gets a copy of the request, which is
torn down on that thread. Flask 3.1.3 also runs the teardown functions when the view returns, for
any streaming response. Running them again after the producer closes Flask-SQLAlchemy's session.

Django binds connections to a thread, and asgiref shows the active language, time zone and other
`Local` values only to threads that it has moved them to. So whatever crosses threads in a Django
request crosses through `sync_to_async` or `async_to_sync`. asgiref chooses the thread for such a
call by some context variables, which this module calls the *routing*. A view's routing may lead to
a call that has returned by the time the body is read, so a producer gets the view's context without
it.

gevent turns threads into greenlets, but asyncio allows only one running loop on each thread of the
system. So under gevent, an async producer's loop gets a real thread. A gevent socket works only on
the thread that made it, and gevent's locks can lose a wake-up when real threads contend for them.

Two things that this module relies on are not promised by any manual: Django sets `get_urlconf()`
only during a request, and asgiref keeps its routing in context variables.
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
    """Returns a module if the application has imported it, and otherwise None."""
    # `import_module` waits for a module that another thread is still importing.
    return import_module(name) if sys.modules.get(name) else None


# gevent


def threads_are_greenlets() -> bool:
    """Tells whether gevent has patched `threading`."""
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
        # The timeout keeps a timer pending. Without one, gevent would report a deadlock whenever
        # the greenlet waits for a lock that another thread holds.
        while not greenlet.ready():
            greenlet.join(timeout=3600)
        gevent.sleep(0)  # This lets `threading` drop its record of the greenlet.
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

    If the run fails, its exception is raised inside the request, so that the teardown functions see
    it. It is caught again outside, since a WSGI server would cut the body off.

    The exception is not caught if other code holds the request open for longer, as a view's own
    `stream_with_context` does. The teardown has then not run yet, and would commit the failed run.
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

    What a producer opens on its own thread can only be released on that thread. The teardown
    functions get the same argument as they would on the server's thread: the run's failure, or
    `GeneratorExit` if the client left in the middle of a run.
    """
    if not (flask := _flask_in_request()):
        work()
        return
    view_values = {name: flask.g.get(name) for name in flask.g}

    def run() -> None:
        for name, value in view_values.items():
            setattr(flask.g, name, value)
        try:
            work()
        finally:
            # A connection that the view's teardown has returned to its pool must not go back twice.
            for name, value in view_values.items():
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
    """Tells whether the caller is in a Django request. Only then does Django set its URLconf."""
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
    # Inside `sync_to_async`, `async_to_sync` uses the loop that made the call. That loop is on a
    # real thread, even under gevent.
    _call_from_loop(import_module("asgiref.sync").async_to_sync(work))


class _CallingThread(Executor):
    """An executor that runs nothing itself, but hands its one call to the thread that made it."""

    def __init__(self) -> None:
        self.call: Future[Callable[[], Any]] = Future()
        self.ended: Future[Any] = Future()

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        self.call.set_result(partial(fn, *args, **kwargs))
        return self.ended


def _call_from_loop(function: Callable[[], T]) -> T:
    """Calls `function` on this thread, but by way of `sync_to_async`.

    That makes asgiref move its `Local` values to this thread. `sync_to_async` must be awaited, so a
    helper thread runs an event loop for as long as the call lasts.
    """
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
    """Returns the context variables by which asgiref chooses the thread for a `sync_to_async`.

    asgiref does not name them in its interface. So this function enters its public helpers from an
    empty context, and notes which variables they have set.
    """
    bridge = import_module("asgiref.sync")
    variables: set[ContextVar[Any]] = set()

    async def note() -> None:
        async with bridge.ThreadSensitiveContext():
            variables.update(copy_context())

    def find() -> None:
        run_loop_for_django(note)
        # Other libraries, such as tracers, set variables in every task. Those are not routing.
        variables.difference_update(Context().run(_call_from_loop, copy_context))

    thread = threading.Thread(target=Context().run, args=[find])
    thread.start()
    thread.join()
    return variables


def _without_routing(context: Context) -> Context:
    """Returns a copy of a view's context that lacks asgiref's routing."""
    copy = Context()
    for variable in set(context) - _routing_variables():
        copy.run(variable.set, context[variable])
    return copy


class AsgiRequest:
    """The request of Django's ASGI handler that is reading a stream's body.

    The producer's task has the view's context variables and the handler's routing. Its sync calls
    then reach the request's thread and its connections, as those of a plain streaming body do.

    If the client leaves during a write, Django ends the request without waiting for the body. A
    connection that was then opened on the request's thread would never be closed. So the rest of
    the producer's cleanup moves to another thread, whose connections are closed after it.

    Attributes:
        context: The context to start the producer's task in.
        thread_context: The context for a sync producer on the request's thread. `entered` sets it.
        has_ended: Whether Django has ended the request.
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
        """Gives the producer's task the handler's routing. The whole task runs inside this."""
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
        """Tells whether the caller is on the request's thread, and if so notes the request's end.

        The stream's `close` calls this. On that thread, only Django's handler closes a body.
        """
        self.has_ended |= threading.current_thread() is self._thread
        return threading.current_thread() is self._thread

    async def wait_for_handler(self) -> None:
        """Waits until the handler of a request that has ended has given up the request's thread."""
        self._routing.clear()  # asgiref now picks another thread, which the producer must keep.
        await self.sync_to_async(lambda: None)()

    async def leave_if_ended(self) -> None:
        """Gives the producer's cleanup a thread of its own, if Django has ended the request."""
        if self.has_ended and self._routing:
            while self._routing:
                token = self._routing.pop()
                token.var.reset(token)
            own_thread = import_module("asgiref.sync").ThreadSensitiveContext()
            await self._exits.enter_async_context(own_thread)
