"""Runs under gevent, whose threads are greenlets. Each test patches a process of its own."""

import pytest

from tests.support import run_python

pytest.importorskip("gevent")

PRELUDE = """
from gevent import monkey
monkey.patch_all()
import asyncio, datetime, gevent, greenlet, time
from agui_codec import read_events
from agui_codec.server import EventStream

RUN = [{"type": f"RUN_{bound}", "threadId": "t", "runId": "r"} for bound in ("STARTED", "FINISHED")]
"""


def check(code):
    result = run_python(PRELUDE + code)
    assert (result.returncode, result.stderr) == (0, "")


def test_agents_overlap_and_no_loop_shows_in_the_servers_greenlets():
    check("""
def has_loop():
    try:
        return bool(asyncio.get_running_loop())
    except RuntimeError:
        return False

async def agent():
    yield RUN[0]
    arrived.append(me := asyncio.current_task())
    while len(arrived) < 5:
        await asyncio.sleep(0.001)
    # A blocking call lets other runs go on in the middle of this task's step.
    time.sleep(0.001)
    assert asyncio.current_task() is me
    for _ in range(300):
        yield {"type": "CUSTOM", "name": "acme.tick", "value": "x" * 1000}
    yield RUN[1]

def sync_agent():
    yield RUN[0]
    arrived.append(None)
    while len(arrived) < 5:
        assert not has_loop()
        time.sleep(0.001)
    yield RUN[1]

def serve(source, own_thread):
    for event in read_events(EventStream(source, own_thread=own_thread)):
        assert not has_loop()
    return event

arrived = []
runs = [(agent(), False) for _ in range(3)] + [(sync_agent(), False), (sync_agent(), True)]
requests = [gevent.spawn(serve, *each) for each in runs]
gevent.joinall(requests, timeout=30)
assert [each.value for each in requests] == [RUN[1]] * 5
assert greenlet.gettrace() is None
""")


def test_an_event_is_out_before_the_agent_blocks_every_greenlet():
    check("""
def agent():
    for event in RUN:
        yield event
        log.append("resumed")

for own_thread in (False, True):
    log = []
    for chunk in EventStream(agent(), own_thread=own_thread):
        log.append("written")
    assert log == ["written", "resumed"] * 2, log
""")


def test_overlapping_async_agents_may_use_djangos_queries_and_time_zone():
    check("""
import django
from asgiref.sync import sync_to_async
from django.conf import settings
from django.db import connection
from django.urls import set_urlconf
from django.utils import timezone

database = {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}
settings.configure(DATABASES={"default": database})
django.setup()

def query():
    connection.cursor().execute("select 1")
    return timezone.get_current_timezone_name()

def sync_agent():
    yield RUN[0]
    time.sleep(0.01)
    assert query() == "UTC+01:00"
    yield RUN[1]

async def agent():
    yield RUN[0]
    await asyncio.sleep(0.01)
    assert await sync_to_async(query)() == "UTC+01:00"
    yield RUN[1]

def serve(source):
    set_urlconf("urls")
    timezone.activate(datetime.timezone(datetime.timedelta(hours=1)))
    query()
    return list(read_events(EventStream(source, own_thread=True)))

requests = [gevent.spawn(serve, each()) for each in [agent, sync_agent] * 4]
gevent.joinall(requests, timeout=30)
assert [each.value for each in requests] == [RUN] * 8
""")
