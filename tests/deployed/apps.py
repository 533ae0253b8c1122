"""What the application servers load: the manual's views, in projects that have a database."""

import gc
import os
import re
import threading
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from types import ModuleType
from xmlrpc.server import SimpleXMLRPCServer

import psycopg

from tests.deployed import agents
from tests.deployed.census import census

DOCS = Path(__file__).parents[2] / "docs"
# Each of these returns how many connections are out of a database pool.
pool_gauges = []
uncommitted = ContextVar("uncommitted")


def examples(page):
    return re.findall(r"```python\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def serving_page(bake):
    """Runs the examples of docs/serving.md. Only their agent and two options are ours."""

    def with_options(make, source, *accept):
        options = {"keep_alive": float(os.environ.get("DEPLOYED_KEEP_ALIVE", 15))}
        if accept and agents.kind_of(agents.current_input.get()) == "threaded":
            options["own_thread"] = True
        try:
            return make(source, *accept, **options)
        finally:
            agents.current_input.set(None)

    manual = ModuleType("manual")
    for code in examples("serving.md"):
        exec(code, vars(manual))
    manual.bake = bake
    manual.EventStream = partial(with_options, manual.EventStream)
    manual.EventStreamResponse = partial(with_options, manual.EventStreamResponse)
    return manual


@contextmanager
def transaction():
    """Commits what `save` has stored within it, unless it is left by an exception."""
    with ExitStack() as connections:
        uncommitted.set(connections)
        yield


def save(thread_id):
    connection = uncommitted.get().enter_context(psycopg.connect(dbname="postgres"))
    connection.execute("INSERT INTO loaves VALUES (%s)", [thread_id])


def looks_up_user(headers):
    """Says whether a request queries the database before its run does. Those on one wire do."""
    return headers["accept"] == "text/event-stream"


def django_project(protocol):
    from asgiref.sync import sync_to_async
    from django.conf import settings
    from django.core.asgi import get_asgi_application
    from django.core.wsgi import get_wsgi_application
    from django.db import connections
    from django.urls import path

    def query():
        for connection in connections.all():
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")

    def view(request):
        if looks_up_user(request.headers):
            query()
        return manual.django_view(request)

    def connections_out():
        stats = connections["pooled"].pool.get_stats()
        return stats["pool_size"] - stats["pool_available"] if stats.get("requests_num") else 0

    # The async methods of Django's ORM go through `sync_to_async` too.
    manual = serving_page(agents.baker(query, sync_to_async(query)))
    urls = ModuleType("urls")
    urls.urlpatterns = [path("", wraps(manual.django_view)(view))]
    database = {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}
    unpooled = f"{os.environ['PGAPPNAME']} unpooled"
    pool = {"min_size": 1, "max_size": 10, "timeout": 5}
    settings.configure(
        ROOT_URLCONF=urls,
        ALLOWED_HOSTS=["127.0.0.1"],
        MIDDLEWARE=[
            "django.middleware.gzip.GZipMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
        ],
        LOGGING_CONFIG=None,
        DATABASES={
            "default": database | {"OPTIONS": {"application_name": unpooled}},
            "pooled": database | {"OPTIONS": {"pool": pool}},
        },
    )
    pool_gauges.append(connections_out)
    return get_asgi_application() if protocol == "asgi" else get_wsgi_application()


def flask_project():
    import flask
    from flask_sqlalchemy import SQLAlchemy
    from sqlalchemy import create_engine, text
    from sqlalchemy.orm import scoped_session, sessionmaker

    def query():
        assert flask.request.path == "/"
        db.session.execute(text("SELECT 1"))
        thread_session.execute(text("SELECT 1"))

    def save(thread_id):
        db.session.execute(text("INSERT INTO loaves VALUES (:id)"), {"id": thread_id})

    app = serving_page(agents.baker(query, save=save)).flask_app
    # Flask-SQLAlchemy binds a session to the app's context, and SQLAlchemy alone to the thread.
    url = app.config["SQLALCHEMY_DATABASE_URI"] = "postgresql+psycopg:///postgres"
    app.config["SQLALCHEMY_ENGINE_OPTIONS"] = {"pool_timeout": 5}
    db = SQLAlchemy(app)
    engine = create_engine(url, pool_timeout=5)
    thread_session = scoped_session(sessionmaker(engine))
    app.teardown_appcontext(lambda error: thread_session.remove())
    app.teardown_appcontext(lambda error: db.session.rollback() if error else db.session.commit())
    app.before_request(lambda: query() if looks_up_user(flask.request.headers) else None)
    with app.app_context():
        pool_gauges.extend([db.engine.pool.checkedout, engine.pool.checkedout])
    return app


def fastapi_project():
    from fastapi import Depends, FastAPI

    async def dependency():
        with transaction():
            yield

    app = FastAPI(dependencies=[Depends(dependency)])
    app.include_router(serving_page(agents.baker(save=save)).fastapi_app.router)
    return app


def aiohttp_project():
    from aiohttp import web

    @web.middleware
    async def middleware(request, handler):
        with transaction():
            return await handler(request)

    app = serving_page(agents.baker(save=save)).aiohttp_app
    app.middlewares.append(middleware)
    return app


def gateway():
    manual = ModuleType("gateway")
    for code in examples("gateway.md")[:2]:
        exec(code, vars(manual))
    manual.AGENT_URL = os.environ["DEPLOYED_AGENT_URL"]
    keep_alive = float(os.environ.get("DEPLOYED_KEEP_ALIVE", 15))
    manual.RelayResponse = partial(manual.RelayResponse, keep_alive=keep_alive)
    if idle_timeout := os.environ.get("DEPLOYED_IDLE_TIMEOUT"):
        make = manual.AsyncHttpTransport
        manual.AsyncHttpTransport = lambda url, **options: make(
            url, **options | {"idle_timeout": float(idle_timeout)}
        )
    return manual.app


APPS = {
    "django-wsgi": partial(django_project, "wsgi"),
    "django-asgi": partial(django_project, "asgi"),
    "flask": flask_project,
    "fastapi": fastapi_project,
    "aiohttp": aiohttp_project,
    "gateway": gateway,
}


def holdings():
    connections_out = sum(gauge() for gauge in pool_gauges)
    return {**census(), "database connection out of its pool": connections_out}


def create_app():
    """Returns the app that the environment names, and opens a side door for the tests."""
    app = APPS[os.environ["DEPLOYED_APP"]]()
    # An idle server may not collect for hours, so nothing may depend on the collector to close it.
    # Freezing also keeps all that was imported out of the census, which makes that quick.
    gc.disable()
    gc.freeze()
    address = "127.0.0.1", int(os.environ["DEPLOYED_CONTROL_PORT"])
    control = SimpleXMLRPCServer(address, logRequests=False, allow_none=True)
    control.register_function(holdings)
    control.register_function(agents.give_order)
    control.register_function(lambda ids: [agents.records[each] for each in ids], "records")
    threading.Thread(target=control.serve_forever, name="control", daemon=True).start()
    return app
