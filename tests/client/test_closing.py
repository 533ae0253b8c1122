"""Ending a run from outside the loop that reads it."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, contextmanager, nullcontext, suppress

import anyio
import pytest
from starlette.responses import Response

from agui_codec.client import (
    AsyncHttpTransport,
    AsyncSession,
    HttpTransport,
    ReplayTransport,
    Session,
)
from tests.support import sse
from tests.support.runs import FINISHED, STARTED, delta, event, start
from tests.support.server import eventually

OPENING = [STARTED, start("text", "m"), delta("text", "m", "So far")]
WHOLE = [STARTED, FINISHED]
both_loops = pytest.mark.parametrize("backend", ["asyncio", "trio"])


def test_another_thread_closes_a_silent_run(server):
    session = Session(HttpTransport(server.script([sse(*OPENING), 3600])))
    run = session.send("Hi")
    with ThreadPoolExecutor() as pool:
        received = []
        reading = pool.submit(received.extend, run)
        eventually(lambda: len(received) == len(OPENING))
        run.close()
        assert (run.status, reading.result(30), run.text) == ("truncated", None, "So far")
    eventually(lambda: server.connection_count == 0)


class Blocking:
    """A transport that cannot be woken. Its first run goes on once `release` is set."""

    def __init__(self):
        self.is_waiting, self.release, self.open_count = threading.Event(), threading.Event(), 0

    def events(self):
        yield from OPENING
        self.is_waiting.set()
        self.release.wait(30)
        yield delta("text", "m", " and late")

    @contextmanager
    def run(self, input):
        self.open_count += 1
        try:
            yield WHOLE if self.is_waiting.is_set() else self.events()
        finally:
            self.open_count -= 1


def test_closed_run_no_longer_touches_the_conversation():
    transport = Blocking()
    session = Session(transport)
    run = session.send("Hi")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(list, run)
        assert transport.is_waiting.wait(30)
        run.close()
        assert (run.status, session.send("Again").wait().status) == ("truncated", "success")
        transport.release.set()
        assert reading.result(30) == OPENING
    assert (session.conversation.text_of("m"), transport.open_count) == ("So far", 0)


def test_closing_a_chatty_run_from_another_thread_never_raises():
    for _ in range(30):
        script = [*OPENING, *[delta("text", "m")] * 300]
        run = Session(ReplayTransport(script)).send("Hi")
        events = iter(run)
        received = [next(events)]
        with ThreadPoolExecutor() as pool:
            closing = pool.submit(run.close)
            received += events
            closing.result(30)
        assert run.status == "truncated"
        assert run.text == "".join(each.get("delta", "") for each in received)


@pytest.mark.parametrize("closer", ["middleware", "on_warning"])
def test_callback_closes_its_own_run(closer):
    def middleware(each):
        if each["type"] == "STATE_DELTA" and closer == "middleware":
            run.close()
        return each

    failing = event("STATE_DELTA", delta=[{"op": "remove", "path": "/absent"}])
    transport = ReplayTransport([*OPENING, failing, delta("text", "m")])
    run = Session(transport, middleware=[middleware], on_warning=lambda _: run.close()).send("Hi")
    assert (run.wait().status, run.text) == ("truncated", "So far")


def test_closing_from_on_warning_does_not_wait(monkeypatch):
    def close(warning):
        warnings.append(warning)
        run.close()

    warnings, waits = [], []
    monkeypatch.setattr("agui_codec.client.run_events.sleep", waits.append)
    failing = event("STATE_DELTA", delta=[{"op": "remove", "path": "/absent"}])
    run = Session(ReplayTransport([*OPENING, failing]), on_warning=close).send("Hi")
    assert (run.wait().status, len(warnings), len(waits)) == ("truncated", 1, 0)


def test_iterator_that_is_closed_before_its_first_step():
    session = Session(ReplayTransport(WHOLE))
    run = session.send("Hi")
    events = iter(run)
    events.close()
    assert (run.status, list(events), session.send("Again").wait().status) == (
        "unsent",
        [],
        "success",
    )


class Silent:
    def __init__(self):
        self.is_waiting, self.is_open = anyio.Event(), False

    async def events(self):
        for each in OPENING:
            yield each
        self.is_waiting.set()
        await anyio.sleep_forever()

    @asynccontextmanager
    async def run(self, input):
        self.is_open = True
        try:
            yield self.events()
        finally:
            self.is_open = False


async def read_while_closing(run, is_ready):
    received = []

    async def read():
        received.extend([each async for each in run])
        await anyio.lowlevel.checkpoint()
        received.append("the task goes on")

    with anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            await is_ready()
            tasks.start_soon(run.aclose)
            await run.aclose()
    return received


@both_loops
def test_another_task_closes_a_silent_run(backend):
    async def main():
        transport = Silent()
        run = AsyncSession(transport).send("Hi")
        received = await read_while_closing(run, transport.is_waiting.wait)
        return received, run.status, transport.is_open

    assert anyio.run(main, backend=backend) == ([*OPENING, "the task goes on"], "truncated", False)


@both_loops
def test_another_task_closes_a_run_that_has_no_answer_yet(backend, server):
    has_arrived = threading.Event()

    async def never_answer(request):
        has_arrived.set()
        while (await request.receive())["type"] != "http.disconnect":
            pass
        return Response()

    async def main():
        session = AsyncSession(AsyncHttpTransport(server.handle(never_answer)))
        run = session.send("Hi")
        received = await read_while_closing(run, lambda: anyio.to_thread.run_sync(has_arrived.wait))
        return received, run.status, session.messages

    assert anyio.run(main, backend=backend) == (["the task goes on"], "unsent", [])
    eventually(lambda: server.connection_count == 0)


@both_loops
def test_cancelling_the_reader_is_still_a_cancellation(backend):
    async def main():
        transport = Silent()
        run = AsyncSession(transport).send("Hi")
        async with anyio.create_task_group() as tasks:

            async def read():
                await run
                pytest.fail("the cancellation was swallowed")

            tasks.start_soon(read)
            await transport.is_waiting.wait()
            tasks.cancel_scope.cancel()
        return run.status, transport.is_open

    assert anyio.run(main, backend=backend) == ("truncated", False)


def test_transport_that_holds_a_nursery_on_trio():
    class WithNursery:
        @asynccontextmanager
        async def run(self, input):
            async with anyio.create_task_group(), ReplayTransport(WHOLE).run(input) as events:
                yield events

    async def main():
        return (await AsyncSession(WithNursery()).send("Hi")).status

    assert anyio.run(main, backend="trio") == "success"


@pytest.mark.parametrize("holds_a_nursery", [False, True])
def test_another_task_closes_a_run_whose_transport_is_connecting(holds_a_nursery):
    class Connecting(Silent):
        @asynccontextmanager
        async def run(self, input):
            holder = anyio.create_task_group() if holds_a_nursery else nullcontext()
            async with holder, super().run(input) as events:
                self.is_waiting.set()
                await anyio.sleep_forever()
                yield events

    async def main():
        transport = Connecting()
        run = AsyncSession(transport).send("Hi")
        received = await read_while_closing(run, transport.is_waiting.wait)
        return received, run.status, transport.is_open

    assert asyncio.run(main()) == (["the task goes on"], "unsent", False)


@both_loops
def test_another_task_closes_a_silent_run_whose_transport_holds_a_scope(backend):
    class Timed(Silent):
        @asynccontextmanager
        async def run(self, input):
            with anyio.fail_after(60):
                async with super().run(input) as events:
                    yield events

    async def main():
        transport = Timed()
        run = AsyncSession(transport).send("Hi")
        received = await read_while_closing(run, transport.is_waiting.wait)
        return received, run.status, transport.is_open

    assert anyio.run(main, backend=backend) == ([*OPENING, "the task goes on"], "truncated", False)


@both_loops
def test_run_that_is_closed_just_as_its_transport_has_connected(backend):
    class Late(Silent):
        @asynccontextmanager
        async def run(self, input):
            self.is_connecting.set()
            await self.has_connected.wait()
            yield self.silence()

        async def silence(self):
            yield await anyio.sleep_forever()

    async def main():
        transport = Late()
        transport.is_connecting, transport.has_connected = anyio.Event(), anyio.Event()
        run = AsyncSession(transport).send("Hi")
        with anyio.fail_after(30):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(run.wait)
                await transport.is_connecting.wait()
                transport.has_connected.set()
                await run.aclose()
        return run.status

    assert anyio.run(main, backend=backend) == "unsent"


async def consume(run):
    async for _ in run:
        pass


@pytest.mark.parametrize("reader", [lambda run: run.wait(), lambda run: run, consume])
def test_run_that_is_cancelled_before_its_first_step(reader):
    async def main():
        session = AsyncSession(ReplayTransport(WHOLE))
        run = session.send("Hi")
        task = asyncio.ensure_future(reader(run))
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        return (await session.send("Again")).status, run.status, len(session.messages)

    assert asyncio.run(main()) == ("success", "unsent", 1)


def test_run_that_was_passed_over_says_so():
    async def main():
        session = AsyncSession(ReplayTransport(WHOLE))
        first = session.send("Hi")
        with pytest.raises(RuntimeError, match="has not ended"):
            session.send("At once")
        await asyncio.sleep(0)
        await session.send("Later")
        with pytest.raises(RuntimeError, match="another run was started"):
            await first

    asyncio.run(main())


def test_async_iterator_that_is_closed_before_its_first_step():
    async def main():
        run = AsyncSession(ReplayTransport(WHOLE)).send("Hi")
        events = aiter(run)
        await events.aclose()
        return run.status

    assert asyncio.run(main()) == "unsent"
