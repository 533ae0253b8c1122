"""Runs under gevent, whose threads are greenlets. Each test patches a process of its own."""

import pytest

from tests.support import run_python

pytest.importorskip("gevent")

PRELUDE = """
from gevent import monkey
monkey.patch_all()
import asyncio, gevent, greenlet, sys, time
from agui_codec import read_events
from agui_codec.server import EventStream

RUN = [{"type": f"RUN_{bound}", "threadId": "t", "runId": "r"} for bound in ("STARTED", "FINISHED")]
"""


def check(code):
    result = run_python(PRELUDE + code)
    assert (result.returncode, result.stderr) == (0, "")


def test_async_agents_overlap_and_each_sees_only_its_own_loop():
    check("""
async def meet():
    me = asyncio.current_task()
    tasks.append(me)
    while len(tasks) < 4:
        await asyncio.sleep(0.001)
    # A blocking call switches to another run in the middle of this task's step.
    time.sleep(0.001)
    assert asyncio.current_task() is me
    assert sys.get_asyncgen_hooks().firstiter.__self__ is me.get_loop()
    # SQLAlchemy's async engine runs in a greenlet like this, and needs the loop there.
    assert greenlet.greenlet(lambda: time.sleep(0.001) or asyncio.current_task()).switch() is me
    # Django refuses a query where it finds a running loop.
    assert await asyncio.to_thread(asyncio._get_running_loop) is None

async def agent():
    yield RUN[0]
    await meet()
    yield RUN[1]

def sync_agent():
    yield RUN[0]
    asyncio.run(meet())
    yield RUN[1]

def serve(source):
    for event in read_events(EventStream(source)):
        assert asyncio._get_running_loop() is None
    return event

tasks = []
requests = [gevent.spawn(serve, each) for each in (agent(), agent(), agent(), sync_agent())]
gevent.joinall(requests, timeout=30)
assert [each.value for each in requests] == [RUN[1]] * 4
""")


def test_an_event_is_out_before_the_agent_blocks_every_greenlet():
    check("""
def agent():
    for event in RUN:
        yield event
        log.append("resumed")

async def async_agent():
    for event in agent():
        yield event

for source in (agent(), async_agent()):
    log = []
    for chunk in EventStream(source):
        log.append("written")
    assert log == ["written", "resumed"] * 2, log
""")
