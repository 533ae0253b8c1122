"""A `Rewriter` changes a transport's runs, and leaves them as easy to stop as they were."""

from concurrent.futures import ThreadPoolExecutor
from concurrent.futures import TimeoutError as FutureTimeoutError

import anyio
import pytest

from agui_codec import InvalidEventError, TransportError
from agui_codec.client import (
    AsyncHttpTransport,
    AsyncSession,
    HttpTransport,
    ReplayTransport,
    Session,
)
from agui_codec.client.transport import Rewriter
from tests.support import sse
from tests.support.runs import FINISHED, STARTED, chunk
from tests.support.server import eventually

SAID = chunk("text", "m", delta="hi")


class Framed(Rewriter):
    """Puts a run around bare chunks, says each twice, and notes what it was asked to do."""

    def __init__(self, input, log):
        super().__init__(input | {"forwardedProps": "framed"})
        self.log, self.count = log, 0

    def start(self):
        self.log.append("start")
        yield STARTED

    def rewrite(self, event):
        self.count += 1
        return [event | {"delta": f"{event['delta']}{self.count} "}] * 2

    def finish(self):
        self.log.append("finish")
        yield FINISHED


def test_each_run_has_a_rewriter_of_its_own(style):
    agent, log = ReplayTransport.with_runs([[SAID, SAID], [SAID | {"messageId": "n"}]]), []
    session = style.session(Framed.wrap(agent, log))
    runs = [style.wait(session.send(line)) for line in "ab"]
    assert [(run.status, run.text) for run in runs] == [
        ("success", "hi1 hi1 hi2 hi2 "),
        ("success", "hi1 hi1 "),
    ]
    assert (agent.requests[0]["forwardedProps"], log) == ("framed", ["start", "finish"] * 2)


def test_by_default_nothing_changes(style):
    session = style.session(Rewriter.wrap(ReplayTransport([STARTED, SAID, FINISHED])))
    assert style.wait(session.send("Hi")).text == "hi"


@pytest.mark.parametrize(
    ("runs", "error", "status", "done"),
    [
        ([], TransportError, "unsent", []),
        ([[SAID, OSError()]], OSError, "truncated", ["start"]),
        ([[InvalidEventError("no event", payload="?")]], InvalidEventError, "rejected", ["start"]),
    ],
)
def test_a_failed_response_is_not_finished(style, runs, error, status, done):
    log = []
    run = style.session(Framed.wrap(ReplayTransport.with_runs(runs), log)).send("Hi")
    with pytest.raises(error):
        style.wait(run)
    assert (run.status, log) == (status, done)


@pytest.mark.parametrize("method", ["start", "rewrite"])
def test_a_method_that_raises_closes_the_connection(style, server, method):
    broken = type("Broken", (Rewriter,), {method: lambda *_: 1 / 0})
    transport = broken.wrap(style.transport(server.script([sse(STARTED), 3600])))
    with pytest.raises(ZeroDivisionError):
        style.wait(style.session(transport).send("Hi"))
    eventually(lambda: server.connection_count == 0)


def test_a_silent_run_is_stopped_from_another_thread(server):
    log = []
    run = Session(Framed.wrap(HttpTransport(server.script([sse(SAID), 3600])), log)).send("Hi")
    updates = run.updates()
    assert [next(updates).delta for _ in range(2)] == ["hi1 "] * 2
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(list, updates)
        with pytest.raises(FutureTimeoutError):
            reading.result(0.05)
        run.close()
        assert [each.status for each in reading.result(10)] == ["truncated"]
    assert log == ["start"]
    eventually(lambda: server.connection_count == 0)


@pytest.mark.parametrize("backend", ["asyncio", "trio"])
@pytest.mark.parametrize("how", ["aclose", "cancel"])
def test_a_silent_run_is_stopped_from_another_task(server, backend, how):
    async def main():
        run = AsyncSession(Framed.wrap(AsyncHttpTransport(url), log)).send("Hi")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run.wait)
            while not run.text:
                await anyio.sleep(0.005)
            await run.aclose() if how == "aclose" else tasks.cancel_scope.cancel()
        return run.status

    url, log = server.script([sse(SAID), 3600]), []
    assert (anyio.run(main, backend=backend), log) == ("truncated", ["start"])
    eventually(lambda: server.connection_count == 0)
