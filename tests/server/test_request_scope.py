"""What a framework binds to a request's thread reaches the producer, and is released after it."""

import asyncio
import gc
import json
import threading

import flask
import pytest
import sqlalchemy
from asgiref.sync import async_to_sync, sync_to_async
from django.core.asgi import get_asgi_application
from django.core.wsgi import get_wsgi_application
from django.db import connection, connections, transaction
from django.db.backends.signals import connection_created
from django.test import Client, RequestFactory
from django.utils import translation
from flask_sqlalchemy import SQLAlchemy
from sqlalchemy.orm import Session, scoped_session, sessionmaker

from agui_codec import read_events
from agui_codec.server import EventStream
from tests.server.doors import every_door
from tests.server.manual import serving_page
from tests.support import SSE
from tests.support.runs import FINISHED, STARTED, run_input
from tests.support.server import eventually

RUN = [STARTED, FINISHED]
SELECT = sqlalchemy.text("select 1")
BODY = json.dumps(run_input()).encode()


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


def by_asgi(leaves=False, until=lambda: True):
    async def send(message):
        chunks.append(message.get("body", b""))
        if leaves and b"RUN_FINISHED" in chunks[-1]:
            received.put_nowait({"type": "http.disconnect"})
            await asyncio.Event().wait()

    async def main():
        received.put_nowait({"type": "http.request", "body": BODY})
        scope = {"type": "http", "method": "POST", "path": "/"}
        headers = [(b"content-type", b"application/json")]
        await get_asgi_application()(scope | {"headers": headers}, received.get, send)
        await asyncio.to_thread(eventually, until)
        if others := asyncio.all_tasks() - {asyncio.current_task()}:
            await asyncio.wait(others, timeout=30)

    chunks, received = [], asyncio.Queue()
    asyncio.run(main())
    return b"".join(chunks)


both_handlers = pytest.mark.parametrize("handle", [by_wsgi, by_asgi])


@both_handlers
@both_agents
@pytest.mark.parametrize("view_queries", [False, True])
def test_a_run_takes_one_connection_and_closes_it(handle, agent, view_queries, opened, use_agent):
    def view():
        if view_queries:
            query()
        return agent(query)

    use_agent(view)
    assert handle() == SSE.body(RUN)
    assert [each.connection for each in opened] == [None]


@both_handlers
@both_agents
def test_the_producer_has_the_views_connection_and_language(handle, agent, opened, use_agent):
    def view():
        query("create temp table tenant as select 'acme'")
        translation.activate("fi")
        return agent(
            lambda: seen.extend([query("select * from tenant"), translation.get_language()])
        )

    seen = []
    use_agent(view)
    with translation.override("en"):
        handle()
    assert seen == [[("acme",)], "fi"]


@both_agents
def test_cleanup_that_outlives_an_asgi_request_leaves_nothing(agent, opened, use_agent):
    def save():
        threads.append(threading.current_thread())
        query()

    def slow_sync():
        yield RUN
        assert has_ended.wait(30)
        save()

    async def slow_async():
        yield RUN
        assert await asyncio.to_thread(has_ended.wait, 30)
        await sync_to_async(save)()

    threads, has_ended = [], threading.Event()
    use_agent(lambda: query() and (slow_sync if agent is sync_agent else slow_async)())
    by_asgi(leaves=True, until=lambda: has_ended.set() or threads)
    threads[0].join(30)
    assert ({each.connection for each in opened}, threads[0].is_alive()) == ({None}, False)


@both_agents
def test_a_persistent_connection_serves_many_runs(agent, opened, use_agent, monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", None)
    use_agent(lambda: query() and agent(query))
    for leaves in (False, True, False):
        by_wsgi(leaves)
    assert opened == [connections["default"]]
    assert not opened[0].allow_thread_sharing


@both_agents
def test_the_producer_is_inside_the_transaction_of_a_test_case(agent, opened, use_agent):
    use_agent(lambda: agent(lambda: query("insert into loaves values (2)")))
    with transaction.atomic():
        query("create table loaves as select 1")
        chunks = Client().post("/", BODY, "application/json").streaming_content
        next(chunks)
        assert query("select * from loaves")[0] == (1,)
        list(chunks)
        assert query("select * from loaves") == [(1,), (2,)]
        transaction.set_rollback(True)


def test_a_request_that_is_killed_leaves_its_connection_to_the_run(opened, use_agent):
    def produce():
        yield STARTED
        assert has_ended.wait(30)
        seen.append(query("select * from tenant"))

    seen, has_ended = [], threading.Event()
    use_agent(lambda: query("create temp table tenant as select 'acme'") or produce())
    response = wsgi_response()
    chunks = response._iterator
    next(chunks)
    with pytest.raises(KeyboardInterrupt):
        chunks.throw(KeyboardInterrupt)
    response.close()
    has_ended.set()
    eventually(lambda: seen and opened[0].connection is None)
    assert seen == [[("acme",)]]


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


def test_the_producer_of_an_async_view_may_run_a_loop_of_its_own():
    async def view():
        return EventStream(sync_agent(lambda: asyncio.run(sync_to_async(lambda: None)())))

    assert b"".join(async_to_sync(view)()) == SSE.body(RUN)


@every_door
def test_djangos_connections_are_closed_under_another_framework(door, opened):
    door(EventStream(sync_agent(query)))
    assert [each.connection for each in opened] == [None]


# Flask and SQLAlchemy


@pytest.mark.parametrize(("is_async", "keep_alive"), [(False, 15), (False, None), (True, 15)])
@pytest.mark.parametrize("leaves", [False, True])
def test_flask_tears_down_what_the_producer_opened(is_async, keep_alive, leaves, tmp_path):
    app = flask.Flask(__name__)
    app.config["SQLALCHEMY_DATABASE_URI"] = f"sqlite:///{tmp_path}/db"
    db, seen = SQLAlchemy(app), []

    def produce():
        db.session.execute(SELECT)
        seen.append((flask.g.user, flask.request.path, db.engine.pool.checkedout()))
        yield from RUN

    async def produce_async():
        for event in produce():
            yield event

    @app.get("/")
    def view():
        db.session.execute(SELECT)
        flask.g.user = "ann"
        source = produce_async() if is_async else produce()
        return flask.Response(EventStream(source, keep_alive=keep_alive))

    with app.test_client().get("/") as response:
        assert leaves or list(read_events(response.data)) == RUN
    with app.app_context():
        assert (seen, db.engine.pool.checkedout()) == ([("ann", "/", 1)], 0)
        db.engine.dispose()


def test_a_teardown_that_fails_is_logged_and_does_not_fail_the_run(caplog):
    app = flask.Flask(__name__)
    with app.app_context():
        stream = EventStream(iter(RUN))
    app.teardown_appcontext(lambda _: 1 / 0)
    assert b"".join(stream) == SSE.body(RUN)
    assert "ZeroDivisionError" in caplog.text


@every_door
def test_only_the_scoped_session_of_the_runs_thread_is_closed(door, tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db")
    scoped, given = scoped_session(sessionmaker(engine)), Session(engine)
    scoped.execute(SELECT)
    door(EventStream(sync_agent(lambda: (scoped.execute(SELECT), given.execute(SELECT)))))
    assert (engine.pool.checkedout(), given.in_transaction()) == (2, True)
    given.close()
    scoped.remove()
    assert engine.pool.checkedout() == 0
    engine.dispose()


@pytest.mark.parametrize("made", ["before gc.freeze", "after a run"])
@pytest.mark.parametrize("options", [{}, {"autoflush": False}])
def test_a_scoped_session_is_closed_whenever_it_was_made(made, options, tmp_path):
    engine = sqlalchemy.create_engine(f"sqlite:///{tmp_path}/db")
    factory = sessionmaker(engine)
    if made == "after a run":
        list(EventStream(iter(RUN)))
    scoped = scoped_session(factory)
    if made == "before gc.freeze":
        gc.freeze()
    try:
        list(EventStream(sync_agent(lambda: scoped(**options).execute(SELECT))))
    finally:
        gc.unfreeze()
    assert engine.pool.checkedout() == 0
    engine.dispose()


@pytest.mark.parametrize("keep_alive", [15, None])
@pytest.mark.parametrize("take", [flask.ctx._AppCtxGlobals.get, flask.ctx._AppCtxGlobals.pop])
@pytest.mark.parametrize("wrap", [iter, flask.stream_with_context])
def test_flask_tears_down_nothing_of_the_views_again(keep_alive, take, wrap):
    """A connection that is returned to its pool twice is then given to two requests."""
    app, released = flask.Flask(__name__), []

    @app.teardown_appcontext
    def release(_):
        released.extend(filter(None, [take(flask.g, "db", None), take(flask.g, "cache", None)]))

    @app.get("/")
    def view():
        flask.g.db = "the view's"
        source = sync_agent(lambda: flask.g.setdefault("cache", "the run's"))
        return flask.Response(wrap(EventStream(source, keep_alive=keep_alive)))

    assert app.test_client().get("/").data == SSE.body(RUN)
    # Flask itself tears down twice with `stream_with_context`.
    by_flask = 2 if wrap is not iter and take.__name__ == "get" else 1
    assert released.count("the run's") == 1
    assert 1 <= released.count("the view's") <= by_flask
