"""A producer runs where Django or Flask would run a plain streaming body, and by their rules."""

import asyncio
import gc
import json
import sqlite3
import threading
import time
from contextvars import ContextVar
from functools import partial
from types import ModuleType

import flask
import pytest
import sqlalchemy
from asgiref.local import Local
from asgiref.sync import async_to_sync, sync_to_async
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created
from django.test import Client, RequestFactory, override_settings
from django.urls import path, set_urlconf
from django.utils import timezone, translation
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import scoped_session, sessionmaker

from agui_codec import read_events
from agui_codec.server import EventStream, frameworks
from tests.server.doors import async_source, every_door, sync_source
from tests.server.manual import serving_page
from tests.support import SSE
from tests.support.runs import FINISHED, STARTED, run_input
from tests.support.server import eventually

RUN = [STARTED, FINISHED]
SELECT = sqlalchemy.text("select 1")
BODY = json.dumps(run_input()).encode()
HEADERS = [(b"content-type", b"application/json")]
SCOPE = {"type": "http", "method": "POST", "path": "/", "headers": HEADERS}


@pytest.fixture(autouse=True)
def no_collector():
    """A connection that only the collector frees stays out of its pool for long."""
    gc.disable()
    yield
    gc.enable()


def sync_agent(work):
    yield STARTED
    try:
        yield FINISHED
    finally:
        work()


async def async_agent(work):
    yield STARTED
    try:
        yield FINISHED
    finally:
        await sync_to_async(work)()


both_agents = pytest.mark.parametrize("agent", [sync_agent, async_agent])


# Django


def query(sql="select 1"):
    with connection.cursor() as cursor:
        return cursor.execute(sql).fetchall()


@pytest.fixture
def opened():
    """Each connection that is opened, as its wrapper."""

    def note(connection, **_):
        wrappers.append(connection)

    serving_page()
    wrappers = []
    connection_created.connect(note)
    yield wrappers
    connection_created.disconnect(note)
    connections.close_all()


@pytest.fixture
def use_agent(monkeypatch):
    """Sets the function that the manual's view calls for its producer."""
    return lambda make: monkeypatch.setattr(serving_page(), "bake", lambda _: make())


def wsgi_response():
    environ = RequestFactory().post("/", BODY, "application/json").environ
    return get_wsgi_application()(environ, lambda *_: None)


def by_wsgi(leaves=False):
    response = wsgi_response()
    body = next(iter(response)) if leaves else b"".join(response)
    response.close()
    return body


def by_asgi(leaves=False, until=lambda: True, last=b"RUN_FINISHED"):
    async def send(message):
        chunks.append(message.get("body", b""))
        if leaves and last in chunks[-1] and b"RUN_" in b"".join(chunks):
            received.put_nowait({"type": "http.disconnect"})
            await asyncio.Event().wait()

    async def main():
        received.put_nowait({"type": "http.request", "body": BODY})
        await get_asgi_application()(SCOPE, received.get, send)
        await asyncio.to_thread(eventually, until)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=30)

    chunks, received = [], asyncio.Queue()
    asyncio.run(main())
    return b"".join(chunks)


def by_wsgi_with_own_thread(leaves=False):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(serving_page(), "EventStream", partial(EventStream, own_thread=True))
        return by_wsgi(leaves)


def sync_middleware(get_response):
    """Under ASGI, this puts an async view inside an `async_to_sync` that ends before the body."""
    return lambda request: get_response(request)


on_the_requests_thread = pytest.mark.parametrize(
    ("handle", "agent"), [(by_wsgi, sync_agent), (by_asgi, sync_agent), (by_asgi, async_agent)]
)
on_its_own_thread = pytest.mark.parametrize(
    ("handle", "agent"), [(by_wsgi_with_own_thread, sync_agent), (by_wsgi, async_agent)]
)


@on_the_requests_thread
@pytest.mark.parametrize("leaves", [False, True])
def test_the_producer_has_the_views_connection(handle, agent, leaves, opened, use_agent):
    def produce():
        seen.append(query("select * from tenant"))
        yield RUN

    async def produce_async():
        yield await sync_to_async(next)(produce())

    def view():
        query("create temp table tenant as select 'acme'")
        return produce() if agent is sync_agent else produce_async()

    seen = []
    use_agent(view)
    assert handle(leaves) == SSE.body(RUN)
    assert (seen, [each.connection for each in opened]) == ([[("acme",)]], [None])


@on_its_own_thread
@pytest.mark.parametrize("leaves", [False, True])
def test_a_runs_own_thread_borrows_no_connection_and_closes_its_own(
    handle, agent, leaves, opened, use_agent
):
    use_agent(lambda: query() and agent(query))
    handle(leaves)
    assert [each.connection for each in opened] == [None, None]
    assert opened[0] is connections["default"] is not opened[1]


@both_agents
@pytest.mark.parametrize("handle", [by_wsgi, by_wsgi_with_own_thread, by_asgi])
@pytest.mark.parametrize("is_async_view", [False, True])
@pytest.mark.parametrize("middleware", [[], [f"{__name__}.sync_middleware"]], ids=["", "wrapped"])
def test_the_producer_has_the_context_of_the_view(
    agent, handle, is_async_view, middleware, opened, use_agent
):
    def look():
        zone = timezone.get_current_timezone_name()
        seen.append((trace.get(None), local.tenant, translation.get_language(), zone))

    async def look_on_the_loop():
        look()
        async for item in agent(lambda: query() and look()):
            yield item

    def view(request):
        token, local.tenant = trace.set("span"), "acme"
        with translation.override("fi"), timezone.override(timezone.get_fixed_timezone(60)):
            response = serving_page().django_view(request)
        trace.reset(token)
        local.tenant = None
        return response

    async def async_view(request):
        return view(request)

    seen, trace, local, urls = [], ContextVar("trace"), Local(), ModuleType("urls")
    urls.urlpatterns = [path("", async_view if is_async_view else view)]
    use_agent(look_on_the_loop if agent is async_agent else partial(agent, look))
    with override_settings(ROOT_URLCONF=urls, MIDDLEWARE=middleware):
        assert handle() == SSE.body(RUN)
    assert set(seen) == {("span", "acme", "fi", "+0100")}
    assert not any(each.connection for each in opened)


@pytest.mark.parametrize("handle", [by_wsgi, by_wsgi_with_own_thread, by_asgi])
@pytest.mark.parametrize("how", ["raises", "leaves"])
def test_a_transaction_across_yields_is_rolled_back(handle, how, opened, use_agent):
    def produce():
        token = step.set(1)
        try:
            with transaction.atomic():
                query("create table half_done as select 1")
                # The handler of this file leaves at this text.
                yield [STARTED, {"type": "CUSTOM", "name": "acme.x", "value": "RUN_FINISHED"}]
                while how == "leaves":
                    yield []
                raise LookupError
        finally:
            step.reset(token)
            ended.append(query("select name from sqlite_master where name = 'half_done'"))

    ended, step = [], ContextVar("step")
    use_agent(produce)
    assert (b"RUN_ERROR" in handle(how == "leaves")) == (how == "raises")
    assert (ended, [each.connection for each in opened]) == ([[]], [None])


@both_agents
def test_cleanup_after_an_asgi_client_left_during_a_write_leaves_nothing(agent, opened, use_agent):
    def save():
        threads.append(threading.current_thread())
        query()

    def sync():
        yield RUN
        save()

    async def slow_async():
        yield RUN
        assert await asyncio.to_thread(has_ended.wait, 30)
        await sync_to_async(save)()

    threads, has_ended = [], threading.Event()
    use_agent(lambda: query() and (sync if agent is sync_agent else slow_async)())
    by_asgi(leaves=True, until=lambda: has_ended.set() or threads)
    threads[0].join(30)
    assert ({each.connection for each in opened}, threads[0].is_alive()) == ({None}, False)


@pytest.mark.parametrize("last", [SSE.keep_alive, b"RUN_ERROR"])
def test_cleanup_after_an_asgi_client_left_during_our_own_write_leaves_no_connection(
    last, opened, use_agent, monkeypatch
):
    async def produce():
        try:
            yield {"type": "RAW"} if last == b"RUN_ERROR" else STARTED
            await asyncio.Event().wait()
        finally:
            for _ in range(20):
                await sync_to_async(query)()
            saved.append(True)

    saved = []
    use_agent(produce)
    monkeypatch.setattr(serving_page(), "EventStream", partial(EventStream, keep_alive=0.01))
    by_asgi(leaves=True, until=lambda: saved, last=last)
    assert (saved, {each.connection for each in opened}) == ([True], {None})


def test_an_asgi_client_that_leaves_before_the_first_event_leaves_no_connection(
    opened, use_agent, monkeypatch
):
    def produce():
        query()
        while True:
            yield []

    async def main():
        async def send(message):
            if message.get("body"):
                received.put_nowait({"type": "http.disconnect"})
                await asyncio.Event().wait()

        received = asyncio.Queue()
        received.put_nowait({"type": "http.request", "body": BODY})
        await get_asgi_application()(SCOPE, received.get, send)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=30)

    use_agent(produce)
    monkeypatch.setattr(serving_page(), "EventStream", partial(EventStream, keep_alive=1e-9))
    for _ in range(20):  # The request's end races with the producer's start.
        asyncio.run(main())
    assert {each.connection for each in opened} == {None}


@pytest.mark.parametrize("handle", [by_wsgi_with_own_thread, by_asgi])
@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError])
def test_whatever_a_sync_producer_raises_off_the_servers_thread_fails_only_its_run(
    handle, error, opened, use_agent
):
    use_agent(lambda: sync_source([STARTED, error()]))
    assert [each["type"] for each in read_events(handle())] == ["RUN_STARTED", "RUN_ERROR"]


def test_a_persistent_connection_serves_many_runs(opened, use_agent, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", None)
    use_agent(lambda: query() and sync_agent(query))
    for leaves in (False, True, False):
        by_wsgi(leaves)
    assert opened == [connections["default"]]


def test_the_producer_is_inside_the_transaction_of_a_test_case(opened, use_agent):
    use_agent(lambda: sync_agent(lambda: query("insert into loaves values (2)")))
    with transaction.atomic():
        query("create table loaves as select 1")
        list(Client().post("/", BODY, "application/json").streaming_content)
        assert query("select * from loaves") == [(1,), (2,)]
        transaction.set_rollback(True)


def test_an_asgi_server_gets_a_turn_before_asyncio_logs_writes_to_a_lost_client(use_agent):
    async def produce():
        yield STARTED
        loop = asyncio.get_running_loop()
        for _ in range(100):
            unturned.append(None)
            most[0] = max(most[0], len(unturned))
            loop.call_soon(unturned.clear)
            yield {"type": "CUSTOM", "name": "acme.tick", "value": 0}
        yield FINISHED

    unturned, most = [], [0]
    use_agent(produce)
    by_asgi()
    assert 1 <= most[0] <= 5


@pytest.mark.parametrize("own_thread", [False, True])
def test_the_producer_of_an_async_view_may_run_a_loop_of_its_own(own_thread, opened):
    async def view():
        source = sync_agent(lambda: asyncio.run(sync_to_async(lambda: None)()))
        return EventStream(source, own_thread=own_thread), threading.current_thread()

    set_urlconf("urls")
    try:
        stream, views_thread = async_to_sync(view)()
        # The system may give the id of a thread that has ended to the next one.
        views_thread.join(30)
        time.sleep(0.01)
        assert b"".join(stream) == SSE.body(RUN)
    finally:
        set_urlconf(None)


def test_a_variable_that_a_tracer_sets_in_every_task_reaches_the_producer(
    opened, use_agent, monkeypatch
):
    def create_traced_task(loop, coroutine, **options):
        async def traced():
            span.set(span.get(None))
            return await coroutine

        return create_task(loop, traced(), **options)

    seen, span, create_task = [], ContextVar("span"), asyncio.BaseEventLoop.create_task
    monkeypatch.setattr(asyncio.BaseEventLoop, "create_task", create_traced_task)
    frameworks._routing_variables.cache_clear()
    use_agent(lambda: span.set("view") and sync_agent(lambda: seen.append(span.get())))
    by_wsgi_with_own_thread()
    assert seen == ["view"]


@every_door
def test_djangos_connections_are_closed_under_another_framework(door, opened):
    door(EventStream(sync_agent(query), own_thread=True))
    assert [each.connection for each in opened] == [None]


# Flask and SQLAlchemy

every_place = pytest.mark.parametrize(
    ("source", "own_thread"), [(sync_source, False), (sync_source, True), (async_source, False)]
)


def flask_app_for(produce, source, own_thread, prepare=lambda: None):
    app = flask.Flask(__name__)

    @app.get("/")
    def view():
        prepare()
        return flask.Response(EventStream(source(produce()), own_thread=own_thread))

    return app


@every_place
@pytest.mark.parametrize("leaves", [False, True])
def test_flask_tears_down_what_the_producer_opened(source, own_thread, leaves, tmp_path):
    def prepare():
        db.session.execute(SELECT)
        flask.g.user = "ann"

    def produce():
        db.session.execute(SELECT)
        thread_session.execute(SELECT)
        flask.g.file = sqlite3.connect(":memory:")
        seen.append((flask.g.user, flask.request.path, db.engine.pool.checkedout()))
        yield from RUN

    def release(_):
        thread_session.remove()
        if file := flask.g.pop("file", None):
            seen.append(file.close())

    app = flask_app_for(produce, source, own_thread, prepare)
    url = app.config["SQLALCHEMY_DATABASE_URI"] = f"sqlite:///{tmp_path}/db"
    db, engine, seen = SQLAlchemy(app), sqlalchemy.create_engine(url), []
    thread_session = scoped_session(sessionmaker(engine))
    app.teardown_appcontext(release)
    with app.test_client().get("/") as response:
        assert leaves or list(read_events(response.data)) == RUN
    assert not flask.has_app_context()
    with app.app_context():
        assert seen == [("ann", "/", 1), None]
        assert (db.engine.pool.checkedout(), engine.pool.checkedout()) == (0, 0)
        db.engine.dispose()
    engine.dispose()


@every_place
@pytest.mark.parametrize("leaves", [False, True])
@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ([RUN], "NoneType"),
        ([RUN, LookupError()], "LookupError"),
        ([LookupError()], "LookupError"),
        ([{"type": "RAW"}], "ProtocolError"),
    ],
)
def test_flasks_teardown_sees_a_failure_and_the_body_is_whole(
    source, own_thread, leaves, items, expected
):
    def produce():
        flask.g.has_worked = True
        yield from items

    def note(error):
        if "has_worked" in flask.g:
            seen.append(type(error).__name__)

    app, seen = flask_app_for(produce, source, own_thread), []
    app.teardown_request(note)
    app.teardown_appcontext(note)
    with app.test_client().get("/") as response:
        if not leaves:
            assert (b"RUN_ERROR" in response.data) == (expected != "NoneType")
    assert seen == [expected] * 2


@pytest.mark.parametrize(
    "wrap",
    [
        lambda make: make(),
        lambda make: (chunk for chunk in make()),
        lambda make: (chunk for _ in range(1) for chunk in make()),
    ],
    ids=["bare", "in a generator", "made in a generator"],
)
def test_a_failure_reaches_the_teardown_through_the_views_own_stream_with_context(wrap):
    app, seen, chunks = flask.Flask(__name__), [], []
    app.teardown_appcontext(seen.append)

    @app.get("/")
    def view():
        body = wrap(lambda: EventStream(sync_source([LookupError()])))
        return flask.Response(flask.stream_with_context(body))

    with pytest.raises(LookupError) as raised:
        chunks.extend(app.test_client().get("/").response)
    assert (b"RUN_ERROR" in chunks[0], seen[-1]) == (True, raised.value)


@every_place
def test_a_test_client_that_keeps_the_context_reads_a_failed_run(source, own_thread):
    app = flask_app_for(lambda: [STARTED, LookupError()], source, own_thread)
    with app.test_client() as client, client.get("/") as response:
        assert b"RUN_ERROR" in response.data


@every_place
def test_a_test_that_has_a_request_of_its_own_reads_a_failed_run(source, own_thread):
    app = flask_app_for(lambda: [STARTED, LookupError()], source, own_thread)
    with app.test_request_context():
        assert b"RUN_ERROR" in app.test_client().get("/").data


@every_place
def test_flasks_teardown_sees_that_the_client_left_in_the_middle_of_a_run(source, own_thread):
    def produce():
        flask.g.has_worked = True
        yield STARTED
        while True:
            yield []

    app, seen = flask_app_for(produce, source, own_thread), []
    app.teardown_appcontext(lambda error: "has_worked" in flask.g and seen.append(type(error)))
    app.test_client().get("/").close()
    assert seen == [GeneratorExit]


@every_place
def test_a_teardown_that_fails_is_logged_and_does_not_fail_the_run(source, own_thread, caplog):
    def produce():
        flask.g.divisor = 0
        yield RUN

    app = flask_app_for(produce, source, own_thread)
    app.teardown_appcontext(lambda _: 1 / flask.g.get("divisor", 1))
    assert app.test_client().get("/").data == SSE.body(RUN)
    assert "ZeroDivisionError" in caplog.text


@pytest.mark.parametrize("source", [sync_source, async_source])
def test_a_runs_own_thread_tears_down_nothing_of_the_views_again(source):
    """A connection that is returned to its pool twice is then given to two requests."""

    def produce():
        flask.g.cache = "the run's"
        yield RUN

    app = flask_app_for(produce, source, True, lambda: flask.g.setdefault("db", "the view's"))
    released = []
    app.teardown_appcontext(lambda _: released.extend(map(flask.g.get, flask.g)))
    assert app.test_client().get("/").data == SSE.body(RUN)
    assert released == ["the view's", "the run's"]


@every_place
def test_a_flask_stream_that_is_never_read_leaves_no_context_behind(source, own_thread):
    app = flask.Flask(__name__)
    with app.test_request_context():
        stream = EventStream(source(RUN), own_thread=own_thread)
    stream.close()
    assert not flask.has_app_context()


@every_door
def test_a_run_leaves_sqlalchemy_as_it_was(door):
    registry = sqlalchemy.util.ThreadLocalRegistry
    door(EventStream(iter(RUN), own_thread=True))
    assert not any(hasattr(each, "__wrapped__") for each in vars(registry).values())
