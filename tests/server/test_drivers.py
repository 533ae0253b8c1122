"""How an EventStream runs, pauses and stops its source."""

import asyncio
import sqlite3
import threading
import time
from contextvars import ContextVar
from itertools import count

import pytest

from agui_codec import decode_events
from agui_codec.server import EventStream, drivers
from tests.server.doors import async_source, by_aiter, by_iter, by_send_to, every_door
from tests.support import SSE, both_wires, run_python
from tests.support.runs import FINISHED, STARTED, event

anyio = pytest.importorskip("anyio")

KEEP_ALIVE = SSE.keep_alive
TICK = event("CUSTOM", name="acme.tick", value="x" * 1000)
both_loops = pytest.mark.parametrize("backend", ["asyncio", "trio"])
either_thread = pytest.mark.parametrize("own_thread", [False, True])
user = ContextVar("user")


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.001)


async def turns(number=50):
    for _ in range(number):
        await anyio.sleep(0)


def take(door, stream, each):
    """Calls `each` with every chunk as it comes."""

    async def write(chunk):
        each(chunk)

    async def pull():
        async for chunk in stream:
            each(chunk)

    if door is by_iter:
        for chunk in stream:
            each(chunk)
    else:
        asyncio.run(pull() if door is by_aiter else stream.send_to(write))


@both_wires
@every_door
@pytest.mark.parametrize("is_async", [False, True])
def test_keep_alives_while_the_source_waits(wire, door, is_async):
    chunks, enough = [], threading.Event()

    def produce():
        yield STARTED
        assert enough.wait(30)
        yield FINISHED

    async def produce_async():
        yield STARTED
        await until(enough.is_set)
        yield FINISHED

    def note(chunk):
        chunks.append(chunk)
        if chunks.count(wire.keep_alive) == 3:
            enough.set()

    source = produce_async() if is_async else produce()
    take(door, EventStream(source, wire.content_type, keep_alive=0.005, own_thread=True), note)
    assert [each for each in chunks if each != wire.keep_alive] == [
        *map(wire.encode, [STARTED, FINISHED])
    ]


@both_wires
@pytest.mark.parametrize("keep_alive", [None, 0.005, 3600])
def test_on_the_servers_thread_an_empty_item_lets_a_due_keep_alive_out(wire, keep_alive):
    def produce():
        assert threading.current_thread() is server
        yield STARTED
        time.sleep(0.01)
        yield []
        yield FINISHED

    server = threading.current_thread()
    chunks = list(EventStream(produce(), wire.content_type, keep_alive=keep_alive))
    assert chunks[1:] == [wire.keep_alive] * (keep_alive == 0.005) + [wire.encode(FINISHED)]


@every_door
def test_an_event_is_out_before_an_async_source_blocks(door):
    arrived = threading.Event()

    async def produce():
        yield STARTED
        assert arrived.wait(5)
        yield FINISHED

    chunks = []
    take(door, EventStream(produce()), lambda chunk: (chunks.append(chunk), arrived.set()))
    assert chunks[-1] == SSE.encode(FINISHED)


@both_wires
@every_door
@either_thread
def test_a_sync_source_keeps_one_thread_and_one_context(wire, door, own_thread):
    seen = []

    def produce():
        database = sqlite3.connect(":memory:")
        try:
            seen.append(user.get())
            token = user.set("agent")
            yield STARTED
            for _ in range(200):
                database.execute("select 1")
                yield TICK
            seen.append(user.get())
            user.reset(token)
            yield FINISHED
        finally:
            database.close()

    token = user.set("view")
    stream = EventStream(produce(), wire.content_type, own_thread=own_thread)
    user.reset(token)
    assert (door(stream)[-1], seen) == (wire.encode(FINISHED), ["view", "agent"])


@every_door
def test_an_async_source_has_the_context_of_the_code_that_made_the_stream(door):
    async def produce():
        yield [STARTED | {"runId": user.get()}, FINISHED]

    token = user.set("view")
    stream = EventStream(produce(), check=False)
    user.reset(token)
    assert b'"view"' in door(stream)[0]


def test_the_task_of_a_source_comes_from_the_loops_factory():
    def factory(loop, coroutine, **options):
        made.append((asyncio.Task(coroutine, loop=loop, **options), user.get(None)))
        return made[-1][0]

    async def produce():
        yield [STARTED, FINISHED]
        own.append(asyncio.current_task())

    async def main():
        asyncio.get_running_loop().set_task_factory(factory)
        return [chunk async for chunk in stream]

    made, own, token = [], [], user.set("view")
    stream = EventStream(produce())
    user.reset(token)
    asyncio.run(main())
    assert (own[0], "view") in made


@every_door
def test_an_async_source_keeps_one_task(door):
    async def produce():
        with anyio.fail_after(30):
            task = asyncio.current_task()
            yield STARTED
            await asyncio.sleep(0.01)
            assert asyncio.current_task() is task
        yield FINISHED

    assert SSE.encode(FINISHED) in door(EventStream(produce(), keep_alive=0.001))


@pytest.mark.parametrize("door", [by_aiter, by_send_to])
def test_an_async_source_has_a_task_and_a_context_of_its_own(door):
    async def produce():
        token = user.set("agent")
        for item in (STARTED, TICK, TICK, FINISHED):
            inside.add((asyncio.current_task(), user.get()))
            yield item
            await asyncio.sleep(0.001 if len(outside) == 2 else 0)
        user.reset(token)

    inside, outside = set(), []
    take(door, EventStream(produce()), lambda _: outside.append(asyncio.current_task()))
    ((task, name),) = inside
    assert (name, len(outside), task in outside) == ("agent", 4, door is by_send_to)


@both_loops
@pytest.mark.parametrize("is_async", [False, True])
def test_async_for_gives_every_chunk_and_leaves_no_task(backend, is_async):
    events = [STARTED, *[TICK, []] * 100, FINISHED]

    async def main():
        before = {task.id for task in anyio.get_running_tasks()}
        stream = EventStream(async_source(events) if is_async else iter(events))
        assert b"".join([chunk async for chunk in stream]) == SSE.body(filter(None, events))
        await turns(3)
        assert {task.id for task in anyio.get_running_tasks()} <= before

    anyio.run(main, backend=backend)


@pytest.mark.parametrize("door", [by_aiter, by_send_to])
@pytest.mark.parametrize("item", [TICK, []], ids=["events", "nothing"])
def test_a_source_that_never_waits_starves_no_other_task(door, item):
    async def produce():
        other = asyncio.create_task(turns(3))
        yield STARTED
        for _ in range(640):
            yield item
        assert other.done()
        yield FINISHED

    assert door(EventStream(produce()))[-1] == SSE.encode(FINISHED)


@pytest.mark.parametrize("waits", [False, True])
def test_each_chunk_may_be_asked_for_by_another_task(waits):
    async def produce():
        user.set("agent")
        for item in (STARTED, TICK, FINISHED):
            await turns(waits)
            yield item

    async def ask(chunks, name):
        user.set(name)
        return await anext(chunks, None), user.get()

    async def main():
        chunks = aiter(EventStream(produce()))
        return [await asyncio.create_task(ask(chunks, name)) for name in "abcd"]

    expected = [*map(SSE.encode, [STARTED, TICK, FINISHED]), None]
    assert asyncio.run(main()) == list(zip(expected, "abcd", strict=True))


def test_async_for_sends_keep_alives_while_the_source_spins():
    async def produce():
        yield STARTED
        while KEEP_ALIVE not in chunks:
            await asyncio.sleep(0)
        yield FINISHED

    chunks = []
    take(by_aiter, EventStream(produce(), keep_alive=0.001), chunks.append)
    assert chunks[-1] == SSE.encode(FINISHED)


@pytest.mark.parametrize("delay", range(4))
@pytest.mark.parametrize("wait", ["future", "turn", "none"])
@pytest.mark.parametrize("canceller", ["consumer", "source"])
def test_cancelling_the_task_of_a_source_reaches_it_and_spares_the_consumer(delay, wait, canceller):
    """This is how a timeout or a task group works that the source holds across a yield."""

    async def produce():
        tasks.append(asyncio.current_task())
        try:
            yield STARTED
            if canceller == "source":
                tasks[0].cancel()
            while True:
                if wait != "none":
                    await (futures[0] if wait == "future" else asyncio.sleep(0))
                yield TICK
        except asyncio.CancelledError:
            raise LookupError from None

    async def main():
        futures.append(asyncio.get_running_loop().create_future())
        chunks = aiter(EventStream(produce(), describe_error=repr))
        await anext(chunks)
        await turns(delay)
        if canceller == "consumer":
            tasks[0].cancel()
        return [chunk async for chunk in chunks]

    tasks, futures = [], []
    assert b"LookupError" in asyncio.run(asyncio.wait_for(main(), 30))[-1]


@pytest.mark.parametrize("delay", range(8))
def test_cleanup_survives_a_consumer_that_is_cancelled_at_any_moment(delay, caplog):
    async def produce():
        try:
            yield STARTED
            await asyncio.sleep(0)
            yield TICK
            await asyncio.Event().wait()
        finally:
            await turns(20)
            saved.append(True)

    async def pull():
        async for _ in EventStream(produce()):
            pass

    async def main():
        task = asyncio.create_task(pull())
        await turns(delay + 1)
        while task.cancel():
            await asyncio.sleep(0)
        await until(lambda: len(asyncio.all_tasks()) == 1)

    saved = []
    asyncio.run(main())
    assert (saved, caplog.records) == ([True], [])


def test_sources_may_wait_for_one_future_and_read_each_other():
    async def produce(shared):
        yield STARTED
        await shared
        yield FINISHED

    async def relay(shared):
        async for chunk in EventStream(produce(shared)):
            yield list(decode_events(chunk))

    async def read(source):
        return b"".join([chunk async for chunk in EventStream(source)])

    async def main():
        shared = asyncio.ensure_future(turns(10))
        return await asyncio.gather(read(produce(shared)), read(relay(shared)), shared)

    assert asyncio.run(main())[:2] == [SSE.body([STARTED, FINISHED])] * 2


class Endless:
    def __init__(self, item=TICK):
        self.item, self.count, self.closed = item, 0, False

    def sync(self):
        try:
            yield STARTED
            for self.count in count():
                yield self.item
        finally:
            self.closed = True

    async def awaiting(self):
        try:
            yield STARTED
            for self.count in count():
                yield self.item
        finally:
            await anyio.sleep(0.001)
            self.closed = True


endless = pytest.mark.parametrize("produce", [Endless.sync, Endless.awaiting])


@endless
@both_wires
@pytest.mark.parametrize("how", ["close", "drop"])
@either_thread
def test_sync_reader_that_stalls_and_leaves(produce, wire, how, own_thread):
    source = Endless()
    stream = EventStream(produce(source), wire.content_type, own_thread=own_thread)
    chunks = iter(stream)
    next(chunks)
    threading.Event().wait(0.03)
    assert source.count < 150
    if how == "close":
        stream.close()
    del chunks
    assert source.closed


@endless
@both_loops
@pytest.mark.parametrize("item", [TICK, []], ids=["events", "nothing"])
def test_async_reader_that_stalls_and_leaves(produce, backend, item):
    async def main():
        source = Endless(item)
        stream = EventStream(produce(source))
        chunks = aiter(stream)
        await anext(chunks)
        await anyio.sleep(0.03)
        assert not item or source.count < 150
        await stream.aclose()
        assert source.closed
        await chunks.aclose()

    anyio.run(main, backend=backend)


@endless
@both_loops
@pytest.mark.parametrize("error", [ConnectionResetError, ValueError])
def test_a_write_that_fails(produce, backend, error, caplog):
    source, raised = Endless(), []

    async def write(chunk):
        raise error

    async def main():
        try:
            await EventStream(produce(source)).send_to(write)
        except ValueError:
            raised.append(ValueError)

    anyio.run(main, backend=backend)
    assert (source.closed, caplog.records) == (True, [])
    assert raised == [ValueError] * (error is ValueError)


def test_a_keep_alive_finds_that_the_client_has_left():
    async def produce():
        yield STARTED
        await asyncio.Event().wait()

    async def write(chunk):
        if chunk == KEEP_ALIVE:
            raise ConnectionResetError

    asyncio.run(asyncio.wait_for(EventStream(produce(), keep_alive=0.001).send_to(write), 30))


def test_a_keep_alive_never_overlaps_a_write():
    writing, chunks = [], []

    async def produce():
        yield STARTED
        await until(lambda: writing == [KEEP_ALIVE])
        yield FINISHED

    async def write(chunk):
        assert not writing
        writing.append(chunk)
        await asyncio.sleep(0.02)
        chunks.append(writing.pop())

    asyncio.run(EventStream(produce(), keep_alive=0.001).send_to(write))
    assert SSE.encode(FINISHED) in chunks


def test_closing_a_sync_reader_cancels_an_async_source_that_waits():
    saved = []

    async def produce():
        try:
            yield STARTED
            await asyncio.Event().wait()
        finally:
            await asyncio.sleep(0.001)
            saved.append(True)

    chunks = iter(EventStream(produce()))
    next(chunks)
    chunks.close()
    assert saved == [True]


@pytest.mark.parametrize("is_stalled", [False, True])
@pytest.mark.parametrize("delay", range(12))
def test_cleanup_survives_cancellation_at_any_moment(delay, is_stalled, caplog):
    saved = []

    async def produce():
        saved.append("begun")
        try:
            yield STARTED
            await asyncio.sleep(0)
            yield TICK
            yield FINISHED
        finally:
            await turns(20)
            saved.append("saved")

    async def write(chunk):
        await (asyncio.Event().wait() if is_stalled else asyncio.sleep(0))

    async def main():
        task = asyncio.create_task(EventStream(produce()).send_to(write))
        await turns(delay + 1)
        while task.cancel():
            await asyncio.sleep(0)
        await until(lambda: len(asyncio.all_tasks()) == 1)

    asyncio.run(main())
    assert saved == (["begun", "saved"] if delay or saved else [])
    assert caplog.records == []


@both_loops
def test_what_follows_the_last_yield_is_done_though_the_client_left(backend):
    saved = []

    async def produce():
        yield [STARTED, FINISHED]
        await turns()
        saved.append(True)
        yield STARTED
        saved.append(False)

    async def write(chunk):
        leaving.cancel()
        await anyio.sleep_forever()

    async def main():
        nonlocal leaving
        stream = EventStream(produce())
        with anyio.CancelScope() as leaving:
            await stream.send_to(write)
        await stream.aclose()

    leaving = None
    anyio.run(main, backend=backend)
    assert saved == [True]


@either_thread
def test_so_it_is_in_a_sync_source(own_thread):
    saved = []

    def produce():
        yield [STARTED, FINISHED]
        saved.append(True)

    chunks = iter(EventStream(produce(), own_thread=own_thread))
    next(chunks)
    chunks.close()
    assert saved == [True]


@both_loops
def test_a_source_cannot_linger_for_ever(backend, monkeypatch, caplog):
    monkeypatch.setattr(drivers, "CLEANUP_SECONDS", 0.01)

    async def produce():
        yield [STARTED, FINISHED]
        await anyio.sleep_forever()

    async def write(chunk):
        raise ConnectionResetError

    async def main():
        with anyio.fail_after(30):
            await EventStream(produce()).send_to(write)

    anyio.run(main, backend=backend)
    assert "long after its run had ended" in caplog.text


@pytest.mark.parametrize("door", [by_aiter, by_send_to])
def test_a_source_that_awaits_a_cancelled_task_fails_the_run(door):
    async def produce():
        yield STARTED
        task = asyncio.create_task(asyncio.sleep(3600))
        task.cancel()
        await task

    assert b"RUN_ERROR" in door(EventStream(produce()))[-1]


@both_loops
@pytest.mark.parametrize("cause", ["timeout", "child"])
def test_a_source_that_cancels_itself_during_a_write_says_why(backend, cause):
    chunks, errors = [], []

    async def child():
        await until(lambda: chunks)
        raise LookupError

    async def produce():
        with anyio.fail_after(0.001 if cause == "timeout" else 30):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(child if cause == "child" else anyio.sleep_forever)
                yield STARTED

    async def write(chunk):
        chunks.append(chunk)
        if len(chunks) == 1:
            await anyio.sleep_forever()

    stream = EventStream(produce(), describe_error=lambda error: errors.append(error) or "")
    anyio.run(stream.send_to, write, backend=backend)
    assert b"RUN_ERROR" in chunks[-1]
    assert ("TimeoutError" if cause == "timeout" else "LookupError") in repr(errors)


@both_loops
@pytest.mark.parametrize("is_writing", [False, True])
def test_a_child_task_that_fails_as_the_client_leaves_is_logged(backend, is_writing, caplog):
    async def child():
        try:
            await turns(5)
            leaving.cancel()
            await anyio.sleep_forever()
        finally:
            raise LookupError

    async def produce():
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(child)
            yield STARTED
            await anyio.sleep_forever()

    async def write(chunk):
        if is_writing:
            await anyio.sleep_forever()

    async def main():
        nonlocal leaving
        stream = EventStream(produce())
        with anyio.CancelScope() as leaving:
            await stream.send_to(write)
        await stream.aclose()

    leaving = None
    anyio.run(main, backend=backend)
    assert "LookupError" in caplog.text


@pytest.mark.parametrize("delay", [1, 2, 50])
@pytest.mark.parametrize("keep_alive", [None, 1e-9])
@pytest.mark.parametrize("door", [by_aiter, by_send_to])
def test_a_loop_that_shuts_down_is_not_held_up(door, keep_alive, delay):
    async def produce():
        yield STARTED
        await anyio.sleep_forever()

    async def main():
        stream = EventStream(produce(), keep_alive=keep_alive)
        chunks = aiter(stream)
        reading = anext(chunks) if door is by_aiter else stream.send_to(lambda _: turns(1))
        reader = asyncio.ensure_future(reading)
        await turns(delay)
        # As asyncio.run does at its end.
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await turns()
        assert all(task.done() for task in {reader, *others})

    loop = asyncio.new_event_loop()
    try:
        loop.run_until_complete(main())
        loop.run_until_complete(loop.shutdown_asyncgens())
    finally:
        loop.close()


@pytest.mark.skipif(not hasattr(asyncio, "eager_task_factory"), reason="new in Python 3.12")
@pytest.mark.parametrize("source", [list, async_source])
def test_a_loop_that_starts_its_tasks_eagerly(source):
    async def write(chunk):
        chunks.append(chunk)

    async def main():
        asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
        await EventStream(source([STARTED, FINISHED])).send_to(write)
        return [chunk async for chunk in EventStream(source([STARTED, FINISHED]))]

    chunks = []
    assert b"".join(asyncio.run(main())) == b"".join(chunks) == SSE.body([STARTED, FINISHED])


def test_two_thousand_runs_at_once():
    async def run(number, everyone):
        async def produce():
            yield STARTED
            begun.append(number)
            if len(begun) == 2000:
                everyone.set()
            await everyone.wait()
            yield [TICK | {"value": number}, FINISHED]

        return b"".join([chunk async for chunk in EventStream(produce())])

    async def main():
        everyone = asyncio.Event()
        return await asyncio.gather(*(run(number, everyone) for number in range(2000)))

    begun = []
    for number, body in enumerate(asyncio.run(main())):
        whole = SSE.body([STARTED, TICK | {"value": number}, FINISHED])
        assert body.replace(KEEP_ALIVE, b"") == whole


def test_a_source_that_was_never_started_is_closed():
    closed = []

    class Rows:
        def __iter__(self):
            raise AssertionError

        def close(self):
            closed.append("sync")

    class AsyncRows:
        def __aiter__(self):
            raise AssertionError

        async def aclose(self):
            closed.append("async")

    EventStream(Rows()).close()
    asyncio.run(EventStream(Rows()).aclose())
    asyncio.run(EventStream(AsyncRows()).aclose())
    asyncio.run(aiter(EventStream(AsyncRows())).aclose())
    assert closed == ["sync", "sync", "async", "async"]


def test_an_abandoned_stream_does_not_keep_the_program_alive():
    result = run_python("""
from itertools import repeat
from agui_codec.server import EventStream
chunks = iter(EventStream(repeat({"type": "A"}), check=False, own_thread=True))
next(chunks)""")
    assert (result.returncode, result.stderr) == (0, "")
